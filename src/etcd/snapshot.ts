import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { mkdir, rename, rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { Failure } from '../base/errors.js';
import type { Etcd } from './client.js';

const DIGEST_BYTES = 32;

/** Saves a snapshot as `etcdctl snapshot save` would, verified and readable only by its owner. */
export async function saveSnapshot(
  etcd: Etcd,
  path: string,
  onProgress: (done: number, total: number) => void,
): Promise<void> {
  const hash = createHash('sha256');
  let tail = Buffer.alloc(0);
  let done = 0;
  async function* blobs(): AsyncGenerator<Buffer> {
    for await (const { blob, remaining } of etcd.snapshot()) {
      const held = Buffer.concat([tail, blob]);
      hash.update(held.subarray(0, Math.max(0, held.length - DIGEST_BYTES)));
      tail = held.subarray(-DIGEST_BYTES);
      done += blob.length;
      onProgress(done, done + Number(remaining));
      yield blob;
    }
  }
  const partial = `${path}.part`;
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  try {
    await pipeline(blobs(), createWriteStream(partial, { mode: 0o600, flush: true }));
    if (!hash.digest().equals(tail)) {
      throw new Failure(
        { code: 'snapshot-damaged', message: 'The etcd snapshot does not match its own checksum.' },
        { transient: true },
      );
    }
    await rename(partial, path);
  } finally {
    await rm(partial, { force: true });
  }
}
