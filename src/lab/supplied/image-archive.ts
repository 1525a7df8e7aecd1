import { mkdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { extract } from 'tar';
import { z } from 'zod';
import { messageOf, type Refusal } from '../../base/errors.js';
import { jsonIn } from '../../base/json.js';
import { parseReference, type Reference } from '../../bundle/reference.js';
import { IMAGE_NAME } from '../../cluster/fields.js';
import type { BuildCache } from '../build/cache.js';
import { fileDigest } from '../build/files.js';
import { blobFile, linkBlob, linkTag } from '../build/registry-storage.js';
import { PLATFORM } from '../build/versions.js';
import { exists, unlessGone } from '../system.js';
import { badArtifacts } from './refusal.js';

const descriptorSchema = z.object({
  mediaType: z.string().default(''),
  digest: z.string().regex(/^sha256:[0-9a-f]{64}$/),
  annotations: z.record(z.string(), z.string()).nullish(),
  platform: z.object({ os: z.string(), architecture: z.string() }).nullish(),
});
const indexSchema = z.object({ manifests: z.array(descriptorSchema) });
const manifestSchema = z.union([
  indexSchema,
  z.object({ config: descriptorSchema, layers: z.array(descriptorSchema) }),
]);
const imagesSchema = z.array(z.object({ name: z.string(), digest: z.string() }));

type Descriptor = z.infer<typeof descriptorSchema>;

export interface ImageArchive {
  file: string;
  /** Its images, in the layout of the registry's storage. */
  storage: string;
  images: z.infer<typeof imagesSchema>;
}

const NAME_ANNOTATIONS = ['io.containerd.image.name', 'org.opencontainers.image.ref.name'];
const EXPORT_AGAIN = 'Export the image again as an OCI archive, for example with `ctr images export`.';

/** Checks an OCI archive and unpacks it into the cache, once for each state of the file. */
export async function readImageArchive(cache: BuildCache, file: string): Promise<ImageArchive> {
  const { size, mtimeMs, ctimeMs } = await stat(file);
  const folder = await cache.folder(`supplied-${basename(file)}`, [file, size, mtimeMs, ctimeMs], async (draft) => {
    const images = await new Unpacker(file, join(draft, 'layout'), join(draft, 'storage')).unpack();
    await writeFile(join(draft, 'images.json'), JSON.stringify(images));
  });
  const images = imagesSchema.parse(JSON.parse(await readFile(join(folder, 'images.json'), 'utf8')));
  return { file, storage: join(folder, 'storage'), images };
}

class Unpacker {
  constructor(
    private readonly file: string,
    private readonly layout: string,
    private readonly storage: string,
  ) {}

  async unpack(): Promise<ImageArchive['images']> {
    await this.extract();
    const text = await unlessGone(readFile(join(this.layout, 'index.json'), 'utf8'));
    if (text === undefined) throw this.fault('has no index.json, so it is not an OCI archive');
    const index = indexSchema.safeParse(jsonIn(text));
    if (!index.success) throw this.fault('has an index.json that is not an OCI index');
    const images = [];
    for (const [{ name, repository, version }, descriptor] of await this.namedIn(index.data.manifests)) {
      if (!(await this.store(repository, descriptor))) {
        throw this.fault(`has no image of ${name} for linux/${PLATFORM.architecture}`);
      }
      if (!version.startsWith('sha256:')) await linkTag(this.storage, repository, version, descriptor.digest);
      images.push({ name, digest: descriptor.digest });
    }
    if (images.length === 0)
      throw this.fault('names no image', `Give each image the annotation ${NAME_ANNOTATIONS[0]}.`);
    await rm(this.layout, { recursive: true });
    return images;
  }

  private async extract(): Promise<void> {
    await mkdir(this.layout);
    const filter = (path: string, entry: object): boolean =>
      'type' in entry && entry.type === 'File' && /^(\.\/)?(index\.json|blobs\/sha256\/[0-9a-f]{64})$/.test(path);
    try {
      await extract({ file: this.file, cwd: this.layout, filter, strict: true, preserveOwner: false });
    } catch (error) {
      throw this.fault(`cannot be unpacked as a tar archive: ${messageOf(error)}`);
    }
  }

  /** Some tools put the names in an index below the archive's own. */
  private async namedIn(descriptors: Descriptor[]): Promise<[Reference, Descriptor][]> {
    const found: [Reference, Descriptor][] = [];
    for (const descriptor of descriptors) {
      const name = NAME_ANNOTATIONS.map((key) => descriptor.annotations?.[key]).find(Boolean);
      if (name !== undefined) found.push([this.referenceOf(name), descriptor]);
      else if (/index|list/.test(descriptor.mediaType)) {
        const nested = await this.manifest(descriptor);
        if ('manifests' in nested) found.push(...(await this.namedIn(nested.manifests)));
      }
    }
    return found;
  }

  private referenceOf(name: string): Reference {
    if (IMAGE_NAME.test(name) && /[/:]/.test(name)) return parseReference(name);
    const next = 'Export the image under its full name, such as quay.io/calico/node:v3.32.1.';
    throw this.fault(`calls an image ${JSON.stringify(name)}, which is not a full reference`, next);
  }

  /** Adds a manifest and all below it to a repository, and says whether this machine can run any of that. */
  private async store(repository: string, descriptor: Descriptor): Promise<boolean> {
    const manifest = await this.manifest(descriptor);
    await linkBlob(this.storage, repository, 'manifest', descriptor.digest);
    if ('manifests' in manifest) {
      // An export for one platform keeps the whole index, without the other platforms' blobs.
      const ours = manifest.manifests.filter(({ platform }) => !platform || isOurs(platform));
      const stored = [];
      for (const child of ours) stored.push(await this.store(repository, child));
      return stored.includes(true);
    }
    for (const blob of [manifest.config, ...manifest.layers]) {
      await this.blob(blob);
      await linkBlob(this.storage, repository, 'layer', blob.digest);
    }
    const config = jsonIn(await readFile(await this.blob(manifest.config), 'utf8'));
    const platform = descriptorSchema.shape.platform.safeParse(config).data;
    return !platform || isOurs(platform);
  }

  private async manifest(descriptor: Descriptor): Promise<z.infer<typeof manifestSchema>> {
    const { data } = manifestSchema.safeParse(jsonIn(await readFile(await this.blob(descriptor), 'utf8')));
    if (data) return data;
    throw this.fault(`lists ${descriptor.digest} as a manifest, which it is not`);
  }

  /** Moves a blob to the storage once it has been checked, and gives its place there. */
  private async blob({ digest }: Descriptor): Promise<string> {
    const target = blobFile(this.storage, digest);
    if (await exists(target)) return target;
    const source = join(this.layout, 'blobs', digest.replace(':', '/'));
    if (!(await exists(source))) throw this.fault(`lacks the blob ${digest}`);
    if (`sha256:${await fileDigest(source)}` !== digest) throw this.fault(`has a damaged blob, ${digest}`);
    await mkdir(dirname(target), { recursive: true });
    await rename(source, target);
    return target;
  }

  private fault(fault: string, next = EXPORT_AGAIN): Refusal {
    return badArtifacts(this.file, fault, next);
  }
}

function isOurs({ os, architecture }: { os: string; architecture: string }): boolean {
  return os === 'linux' && architecture === PLATFORM.architecture;
}
