import { Failure } from '../base/errors.js';
import { Trailer } from '../base/trailer.js';
import type { Etcd } from './client.js';

const DIGEST_BYTES = 32;

export interface Snapshot {
  size: number;
  /** Throws at its end unless the snapshot matches its own checksum. */
  content: () => AsyncIterable<Buffer>;
}

/** Starts a snapshot, as `etcdctl snapshot save` would write it. */
export async function takeSnapshot(etcd: Etcd, onProgress: (done: number, total: number) => void): Promise<Snapshot> {
  const messages = etcd.snapshot();
  const first = await messages.next();
  const { blob, remaining } = first.done ? { blob: Buffer.alloc(0), remaining: '0' } : first.value;
  const size = blob.length + Number(remaining) + DIGEST_BYTES;
  async function* blobs(): AsyncGenerator<Buffer> {
    yield blob;
    for await (const message of messages) yield message.blob;
  }
  async function* content(): AsyncGenerator<Buffer> {
    const trailer = new Trailer('bytes');
    let done = 0;
    for await (const chunk of trailer.watch(blobs())) {
      onProgress((done += chunk.length), size);
      yield chunk;
    }
    if (done === size && trailer.verified() !== undefined) return;
    throw new Failure(
      { code: 'snapshot-damaged', message: 'The etcd snapshot does not match its own checksum.' },
      { transient: true },
    );
  }
  return { size, content };
}
