import { chmod, mkdir, readdir, rename, rm, stat, symlink, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { create as createTar } from 'tar';
import { makeReadable, put } from '../system.js';
import type { BuildCache } from './cache.js';
import { copy, fileDigest } from './files.js';
import { librariesFor } from './libraries.js';
import { tools } from './packages.js';
import { blobFile, linkBlob, linkTag } from './registry-storage.js';
import { PLATFORM } from './versions.js';

/** A container image of one uncompressed layer. Paths in the image have no leading slash. */
export interface ImageRecipe {
  /** The name without its registry. */
  repository: string;
  tags: string[];
  /** Executables and plugins, by path in the image. The libraries that they need come with them. */
  programs: Record<string, string>;
  /** The Debian tree that those libraries come from, if not the lab's tools. */
  libraries?: string;
  /** Files to copy as they are, by path in the image. */
  files?: Record<string, string>;
  /** Scripts and other small files, by path in the image. */
  texts?: Record<string, string>;
  links?: Record<string, string>;
  entrypoint?: string[];
  command?: string[];
  user?: string;
}

interface Descriptor {
  mediaType: string;
  digest: string;
  size: number;
}

const MEDIA = 'application/vnd.oci.image';

/** Builds an image, as a folder in the registry's storage layout. Such folders can be merged. */
export async function buildImage(cache: BuildCache, recipe: ImageRecipe): Promise<string> {
  const libraries = recipe.libraries ?? (await tools(cache));
  const name = `image-${basename(recipe.repository)}-${recipe.tags.join('-')}`;
  return cache.folder(name, [recipe, libraries], async (folder) => {
    const draft = join(folder, 'blob');
    const store = async (type: string, kind: 'layer' | 'manifest'): Promise<Descriptor> => {
      const [hex, { size }] = await Promise.all([fileDigest(draft), stat(draft)]);
      const digest = `sha256:${hex}`;
      await mkdir(dirname(blobFile(folder, digest)), { recursive: true });
      await rename(draft, blobFile(folder, digest));
      await linkBlob(folder, recipe.repository, kind, digest);
      return { mediaType: `${MEDIA}.${type}`, digest, size };
    };

    await writeLayer(draft, recipe, libraries);
    const layer = await store('layer.v1.tar', 'layer');
    await writeFile(draft, JSON.stringify(imageConfig(recipe, layer)));
    const config = await store('config.v1+json', 'layer');
    const mediaType = `${MEDIA}.manifest.v1+json`;
    await writeFile(draft, JSON.stringify({ schemaVersion: 2, mediaType, config, layers: [layer] }));
    const manifest = await store('manifest.v1+json', 'manifest');
    for (const tag of recipe.tags) await linkTag(folder, recipe.repository, tag, manifest.digest);
  });
}

function imageConfig(recipe: ImageRecipe, layer: Descriptor): object {
  return {
    architecture: PLATFORM.architecture,
    os: 'linux',
    config: {
      Env: ['PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin'],
      Entrypoint: recipe.entrypoint,
      Cmd: recipe.command,
      User: recipe.user,
      WorkingDir: '/',
    },
    rootfs: { type: 'layers', diff_ids: [layer.digest] },
  };
}

async function writeLayer(file: string, recipe: ImageRecipe, libraries: string): Promise<void> {
  const root = `${file}.root`;
  await mkdir(join(root, 'tmp'), { recursive: true });
  await chmod(join(root, 'tmp'), 0o1777);
  const files = { ...recipe.programs, ...(await librariesFor(Object.values(recipe.programs), libraries)) };
  for (const [path, source] of Object.entries({ ...files, ...recipe.files })) await copy(source, join(root, path));
  for (const [path, text] of Object.entries(recipe.texts ?? {})) {
    await put(join(root, path), text, text.startsWith('#!') ? 0o755 : 0o644);
  }
  for (const [path, target] of Object.entries(recipe.links ?? {})) {
    await mkdir(dirname(join(root, path)), { recursive: true });
    await symlink(target, join(root, path));
  }
  await makeReadable(root);
  await createTar({ file, cwd: root, mtime: new Date(0) }, await readdir(root));
  await rm(root, { recursive: true });
}
