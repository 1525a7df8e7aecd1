import { createHash } from 'node:crypto';
import { constants, createReadStream } from 'node:fs';
import { copyFile, link, mkdir, readdir, rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { hasCode } from '../../base/errors.js';
import { exists } from '../system.js';

export async function fileDigest(file: string): Promise<string> {
  const hash = createHash('sha256');
  await pipeline(createReadStream(file), hash);
  return hash.digest('hex');
}

/** Copies a file, following links. The target is whole or absent. */
export async function copy(source: string, target: string): Promise<void> {
  await mkdir(dirname(target), { recursive: true });
  await copyFile(source, `${target}.partial`, constants.COPYFILE_FICLONE);
  await rename(`${target}.partial`, target);
}

/** For files that nobody edits: a hard link where the file system allows one. */
export async function share(source: string, target: string): Promise<void> {
  await mkdir(dirname(target), { recursive: true });
  try {
    await link(source, target);
  } catch (error) {
    if (!hasCode(error, 'EXDEV')) throw error;
    await copy(source, target);
  }
}

/** Adds the files of `source` to `target`. */
export async function merge(
  source: string,
  target: string,
  add: typeof copy,
  present: 'keep' | 'replace' = 'keep',
): Promise<void> {
  for (const entry of await readdir(source, { withFileTypes: true })) {
    const [from, to] = [join(source, entry.name), join(target, entry.name)];
    if (entry.isDirectory()) await merge(from, to, add, present);
    else {
      // The old file may be a hard link into the cache, so it is never written to.
      if (present === 'replace') await rm(to, { force: true });
      if (!(await exists(to))) await add(from, to);
    }
  }
}
