import { randomBytes } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { open, rename, rm, writeFile } from 'node:fs/promises';
import { sha256, stableJson } from '../base/digest.js';
import { Failure, messageOf } from '../base/errors.js';
import { blobPath, blobsOf, CHECKSUM_ENTRY, INDEX_ENTRY, type Blob, type BundleIndex } from './format.js';
import { checked, CHUNK_BYTES, tarOf, textEntry, type Entry } from './tar.js';

export function unwritable(path: string, cause: unknown): Failure {
  return new Failure(
    {
      code: 'bundle-unwritable',
      message: `The bundle ${path} cannot be written.`,
      evidence: [messageOf(cause)],
      next: 'Check the space and permissions of its folder and of the cache, then run the same command.',
    },
    { cause },
  );
}

/** Writes the archive whole or not at all. `sources` has each blob's local file, by its checksum. */
export async function writeBundle(
  path: string,
  index: BundleIndex,
  sources: ReadonlyMap<string, string>,
  signal: AbortSignal,
): Promise<void> {
  const entryOf = (blob: Blob): Entry => {
    const source = sources.get(blob.sha256);
    if (source === undefined) throw new Error(`No file was gathered for ${blob.sha256}`);
    const changed = (): Error => unwritable(path, `${source} changed while it was read`);
    const content = (): AsyncIterable<Buffer> =>
      checked(createReadStream(source, { highWaterMark: CHUNK_BYTES }), blob, changed);
    return { path: blobPath(blob), size: blob.size, content };
  };
  const text = `${stableJson(index, 2)}\n`;
  const entries = [
    textEntry(INDEX_ENTRY, text),
    textEntry(CHECKSUM_ENTRY, `${sha256(text)}  ${INDEX_ENTRY}\n`),
    ...blobsOf(index)
      .sort((left, right) => (left.sha256 < right.sha256 ? -1 : 1))
      .map(entryOf),
  ];
  const partial = `${path}.partial-${randomBytes(4).toString('hex')}`;
  try {
    const file = await open(partial, 'wx');
    try {
      await writeFile(file, tarOf(entries), { signal });
      await file.sync();
    } finally {
      await file.close();
    }
    await rename(partial, path);
  } finally {
    await rm(partial, { force: true });
  }
}
