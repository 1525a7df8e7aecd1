import { randomBytes } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { mkdir, rename, rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { Failure, messageOf } from './errors.js';

/** Writes a file that only its owner can read, whole or not at all. */
export async function writePrivately(path: string, chunks: AsyncIterable<Buffer> | Iterable<Buffer>): Promise<void> {
  const partial = `${path}.${randomBytes(4).toString('hex')}.part`;
  try {
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    try {
      await pipeline(chunks, createWriteStream(partial, { flags: 'wx', mode: 0o600, flush: true }));
      await rename(partial, path);
    } finally {
      await rm(partial, { force: true });
    }
  } catch (error) {
    if (!(error instanceof Error && 'syscall' in error)) throw error;
    throw new Failure(
      {
        code: 'file-unwritable',
        message: `${path} cannot be written.`,
        evidence: [messageOf(error)],
        next: 'Check its folder and the free space on this machine, then run the same command.',
      },
      { cause: error },
    );
  }
}
