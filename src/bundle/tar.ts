import { createHash } from 'node:crypto';
import { Header, Pax } from 'tar';
import type { Blob } from './format.js';

export const BLOCK = 512;
export const CHUNK_BYTES = 1 << 18;

export interface Entry {
  path: string;
  size: number;
  content: () => AsyncIterable<Buffer> | Iterable<Buffer>;
}

export function paddingOf(size: number): number {
  return (BLOCK - (size % BLOCK)) % BLOCK;
}

export function textEntry(path: string, text: string): Entry {
  return { path, size: Buffer.byteLength(text), content: () => [Buffer.from(text)] };
}

/** A path that is too long for the header goes into an extended one before it. */
function headerOf({ path, size }: Entry, mode = 0o644): Buffer {
  const block = Buffer.alloc(BLOCK);
  const tooLong = new Header({ path, size, type: 'File', mode, uid: 0, gid: 0, mtime: new Date(0) }).encode(block);
  return tooLong ? Buffer.concat([new Pax({ path }).encode(), block]) : block;
}

export function tarSize(entries: Entry[]): number {
  return entries.reduce((sum, entry) => sum + headerOf(entry).length + entry.size + paddingOf(entry.size), 2 * BLOCK);
}

/** A tar archive that holds one chunk in memory at a time. The same entries always give the same bytes. */
export async function* tarOf(entries: Entry[], mode?: number): AsyncGenerator<Buffer> {
  for (const entry of entries) {
    const { size, content } = entry;
    yield headerOf(entry, mode);
    yield* content();
    if (paddingOf(size) > 0) yield Buffer.alloc(paddingOf(size));
  }
  yield Buffer.alloc(2 * BLOCK);
}

/** Passes chunks on, and throws at their end unless they were that blob. */
export async function* checked(
  chunks: AsyncIterable<Buffer>,
  blob: Blob,
  mismatch: () => Error,
): AsyncGenerator<Buffer> {
  const hash = createHash('sha256');
  let size = 0;
  for await (const chunk of chunks) {
    hash.update(chunk);
    size += chunk.length;
    yield chunk;
  }
  if (size !== blob.size || hash.digest('hex') !== blob.sha256) throw mismatch();
}
