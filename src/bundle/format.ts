import { z } from 'zod';
import type { Fetchable } from '../artifacts/catalog.js';
import { Failure } from '../base/errors.js';

export const BUNDLE_FORMAT = 1;
export const INDEX_ENTRY = 'bundle.json';
export const CHECKSUM_ENTRY = 'bundle.json.sha256';
export const ARCHITECTURES = ['amd64', 'arm64'] as const;

const blob = z.object({ sha256: z.string().regex(/^[0-9a-f]{64}$/), size: z.int().min(0) });

const image = z.object({
  name: z.string(),
  arch: z.enum(ARCHITECTURES),
  manifest: blob.extend({ mediaType: z.string() }),
  /** Its configuration and layers. */
  blobs: z.array(blob),
});

export const indexSchema = z.object({
  format: z.literal(BUNDLE_FORMAT),
  kubernetes: z.array(z.string()),
  architectures: z.array(z.enum(ARCHITECTURES)),
  /** By `keyOf`. A name becomes a file's name on this machine, so it can be no path. */
  artifacts: z.record(z.string(), z.array(blob.extend({ name: z.string().regex(/^\w[\w.+-]*$/) })).min(1)),
  images: z.array(image),
  /** The images that each add-on's chart and downloads name, and a digest of what decided them. */
  addons: z.record(z.string(), z.object({ inputs: z.string(), images: z.array(z.string()) })),
});

export type BundleIndex = z.output<typeof indexSchema>;
export type BundledImage = z.output<typeof image>;
export type Blob = z.output<typeof blob>;

/** Without the URL, which may hold a password, and which differs from one mirror to the next. */
export function keyOf(artifact: Fetchable): string {
  return `${artifact.name} ${artifact.version} ${'sha256' in artifact ? artifact.sha256 : artifact.arch}`;
}

export function blobPath({ sha256 }: Blob): string {
  return `blobs/sha256/${sha256}`;
}

/** Each once, since images share layers. */
export function blobsOf({ artifacts, images }: Pick<BundleIndex, 'artifacts' | 'images'>): Blob[] {
  const all = [...Object.values(artifacts).flat(), ...images.flatMap(({ manifest, blobs }) => [manifest, ...blobs])];
  return [...new Map(all.map(({ sha256, size }) => [sha256, { sha256, size }])).values()];
}

/** What a blob belongs to, in a person's words. */
export function ownerOf({ artifacts, images }: BundleIndex, { sha256 }: Blob): string {
  const holds = (blobs: Blob[]): boolean => blobs.some((each) => each.sha256 === sha256);
  const artifact = Object.entries(artifacts).find(([, files]) => holds(files));
  return artifact?.[0] ?? images.find(({ manifest, blobs }) => holds([manifest, ...blobs]))?.name ?? sha256;
}

export function damaged(path: string, cause: string): Failure {
  return new Failure({
    code: 'bundle-damaged',
    message: `The bundle ${path} is damaged: ${cause}.`,
    next: 'Copy it again, or make it anew with kubewright bundle create.',
  });
}
