import type { Bundle } from './bundle.js';
import { blobPath, blobsOf, type BundledImage } from './format.js';
import { textEntry, type Entry } from './tar.js';

/** Some of a bundle's images as the entries of an OCI image layout, under the names that pods ask for. */
export function imageLayout(bundle: Bundle, images: BundledImage[]): Entry[] {
  const manifests = images.map(({ name, manifest: { mediaType, sha256, size } }) => ({
    mediaType,
    digest: `sha256:${sha256}`,
    size,
    annotations: { 'io.containerd.image.name': name },
  }));
  return [
    textEntry('oci-layout', JSON.stringify({ imageLayoutVersion: '1.0.0' })),
    ...blobsOf({ artifacts: {}, images }).map((blob) => ({
      path: blobPath(blob),
      size: blob.size,
      content: () => bundle.read(blob),
    })),
    // Last, so that a transfer that is cut off names no image.
    textEntry('index.json', JSON.stringify({ schemaVersion: 2, manifests })),
  ];
}
