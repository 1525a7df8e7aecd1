import { createHash } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { z } from 'zod';
import { cached } from '../artifacts/cache.js';
import type { Arch } from '../artifacts/catalog.js';
import { attempt, Failure } from '../base/errors.js';
import { jsonIn } from '../base/json.js';
import type { Blob, BundledImage } from './format.js';
import { parseReference, type Reference } from './reference.js';
import type { Registries } from './registries.js';
import type { Registry } from './registry.js';
import { checked } from './tar.js';

const OCI_MANIFEST = 'application/vnd.oci.image.manifest.v1+json';
const ACCEPTED = [
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
  OCI_MANIFEST,
  'application/vnd.docker.distribution.manifest.v2+json',
].join(', ');
const MOST_JSON_BYTES = 2 ** 22;

const platform = z.object({ os: z.string(), architecture: z.string(), variant: z.string().optional() });
const descriptor = z.object({ digest: z.string().regex(/^sha256:[0-9a-f]{64}$/), size: z.int().min(0) });
const imageIndex = z.object({ manifests: z.array(descriptor.extend({ platform: platform.optional() })) });
const imageManifest = z.object({
  mediaType: z.string().default(OCI_MANIFEST),
  config: descriptor.extend({ size: z.int().min(0).max(MOST_JSON_BYTES) }),
  layers: z.array(descriptor),
});

export interface PullOptions {
  /** The cache of blobs. */
  directory: string;
  /** Gains each blob's local file, by its checksum. */
  sources: Map<string, string>;
  signal: AbortSignal;
}

const blobOf = ({ digest, size }: z.output<typeof descriptor>): Blob => ({ sha256: digest.slice(7), size });
const hashOf = (bytes: Buffer): string => createHash('sha256').update(bytes).digest('hex');

/** Later variants, such as amd64/v3, do not run on every processor. */
function runsOn(arch: Arch, given: z.output<typeof platform> | undefined): boolean {
  return given?.os === 'linux' && given.architecture === arch && ['', 'v1', 'v8'].includes(given.variant ?? '');
}

/** One image from one server. */
class Pull {
  constructor(
    private readonly server: Registry,
    private readonly reference: Reference,
    private readonly options: PullOptions,
  ) {}

  /** The tag is resolved once, so that all architectures are of one release. */
  async images(arches: Arch[]): Promise<BundledImage[]> {
    const top = await this.manifest(this.reference.version);
    const { manifests } = imageIndex.safeParse(jsonIn(top.toString())).data ?? {};
    const images: BundledImage[] = [];
    for (const arch of arches) {
      const entry = manifests?.find((each) => runsOn(arch, each.platform));
      if (manifests && !entry) throw this.unusable(`is not built for linux/${arch}`);
      images.push(await this.image(arch, entry ? await this.manifest(entry.digest) : top));
    }
    return images;
  }

  private async image(arch: Arch, bytes: Buffer): Promise<BundledImage> {
    const { data } = imageManifest.safeParse(jsonIn(bytes.toString()));
    if (!data) throw this.unusable('has no OCI or Docker version 2 manifest with SHA-256 digests');
    const config = await buffer(this.blob(blobOf(data.config)));
    const built = platform.safeParse(jsonIn(config.toString())).data;
    if (built?.os !== 'linux' || built.architecture !== arch) throw this.unusable(`is not built for linux/${arch}`);
    const manifest = { sha256: hashOf(bytes), size: bytes.length, mediaType: data.mediaType };
    await this.keep(manifest, () => bytes);
    await this.keep(blobOf(data.config), () => config);
    for (const layer of data.layers.map(blobOf)) await this.keep(layer, () => this.blob(layer));
    return { name: this.reference.name, arch, manifest, blobs: [data.config, ...data.layers].map(blobOf) };
  }

  private async manifest(version: string): Promise<Buffer> {
    const options = { signal: this.options.signal, maxBytes: MOST_JSON_BYTES, accept: ACCEPTED };
    const bytes = await buffer(this.server.read(this.reference.repository, `manifests/${version}`, options));
    if (version.startsWith('sha256:') && version !== `sha256:${hashOf(bytes)}`) throw this.mismatch(version);
    return bytes;
  }

  private blob(blob: Blob): AsyncIterable<Buffer> {
    const digest = `sha256:${blob.sha256}`;
    const options = { signal: this.options.signal, maxBytes: blob.size };
    const chunks = this.server.read(this.reference.repository, `blobs/${digest}`, options);
    return checked(chunks, blob, () => this.mismatch(digest));
  }

  private async keep({ sha256 }: Blob, content: () => Buffer | AsyncIterable<Buffer>): Promise<void> {
    const { directory, signal, sources } = this.options;
    if (sources.has(sha256)) return;
    const entry = join(directory, sha256);
    await cached(entry, signal, (folder) => writeFile(join(folder, 'blob'), content()));
    sources.set(sha256, join(entry, 'blob'));
  }

  private mismatch(digest: string): Failure {
    return new Failure({
      code: 'checksum-mismatch',
      message: `A part of ${this.reference.name} does not match its digest.`,
      evidence: [`${this.server.base.host} sent something else for ${digest}`],
      next: 'It was discarded. Fix it in the registry, or check what lies between this machine and the server.',
    });
  }

  private unusable(why: string): Failure {
    const next = 'Choose another image, or other architectures with --arch.';
    return new Failure({ code: 'image-invalid', message: `The image ${this.reference.name} ${why}.`, next });
  }
}

/** Fetches an image into the cache, from the first of its registry's servers that has it. */
export async function pullImage(
  registries: Registries,
  image: string,
  arches: Arch[],
  options: PullOptions,
): Promise<BundledImage[]> {
  const reference = parseReference(image);
  const failures: Failure[] = [];
  for (const server of registries.serversOf(reference.registry)) {
    const result = await attempt(new Pull(server, reference, options).images(arches));
    if (!(result instanceof Failure)) return result;
    failures.push(result);
  }
  // A server that is only busy may yet have it.
  const failure = failures.find(({ transient }) => transient) ?? failures[0];
  if (!failure) throw new Error(`${reference.registry} has no server`);
  const evidence = [`needed for ${reference.name}`, ...failures.flatMap(({ problem }) => problem.evidence ?? [])];
  throw new Failure({ ...failure.problem, evidence }, { transient: failure.transient, cause: failure });
}
