/** Takes exact numbers of bytes from a stream of chunks. */
export class Bytes {
  private readonly source: AsyncIterator<Buffer>;
  private held: Buffer = Buffer.alloc(0);

  constructor(chunks: AsyncIterable<Buffer>) {
    this.source = chunks[Symbol.asyncIterator]();
  }

  /** Gives fewer where the stream ends first. */
  async *take(count: number): AsyncGenerator<Buffer> {
    for (let left = count; left > 0;) {
      if (this.held.length === 0) {
        const next = await this.source.next();
        if (next.done) return;
        this.held = next.value;
      }
      const part = this.held.subarray(0, Math.min(left, this.held.length));
      this.held = this.held.subarray(part.length);
      left -= part.length;
      yield part;
    }
  }

  async read(count: number): Promise<Buffer> {
    const parts: Buffer[] = [];
    for await (const part of this.take(count)) parts.push(part);
    return Buffer.concat(parts);
  }

  /** Gives how many there were. */
  async skip(count: number): Promise<number> {
    let skipped = 0;
    for await (const part of this.take(count)) skipped += part.length;
    return skipped;
  }

  async close(): Promise<void> {
    await this.source.return?.();
  }
}
