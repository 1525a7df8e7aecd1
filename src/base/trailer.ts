import { createHash } from 'node:crypto';

/** Follows a stream that ends in the SHA-256 of all before it. */
export class Trailer {
  private readonly hash = createHash('sha256');
  private tail: Buffer = Buffer.alloc(0);

  /** As 32 bytes, or as a line of hexadecimal. */
  constructor(private readonly form: 'bytes' | 'line') {}

  async *watch(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    const size = this.form === 'bytes' ? 32 : 65;
    for await (const chunk of chunks) {
      const held = Buffer.concat([this.tail, chunk]);
      this.hash.update(held.subarray(0, Math.max(0, held.length - size)));
      this.tail = held.subarray(-size);
      yield chunk;
    }
  }

  /** The checksum, once the stream has ended with the right one. */
  verified(): string | undefined {
    const digest = this.hash.copy().digest();
    const expected = this.form === 'bytes' ? digest : Buffer.from(`${digest.toString('hex')}\n`);
    return expected.equals(this.tail) ? digest.toString('hex') : undefined;
  }
}
