import { createHash, randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { createReadStream, existsSync } from 'node:fs';
import { mkdir, open, rename, rm, stat, type FileHandle } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { unlessGone } from '../system.js';

const CHUNK_BYTES = 1 << 18;

export interface Upstream {
  /** `onSize` hears the announced size, or 0, before the first chunk. */
  read: (onSize: (size: number) => void) => AsyncIterable<Buffer>;
  /** The SHA-256 that the content must have. */
  sha256?: string;
}

/** Takes a file's size, if it is known, and its chunks. They end in an error unless the file is whole. */
export type Sink = (size: number | undefined, chunks: AsyncIterable<Buffer>) => Promise<void>;

/** One transfer from upstream into a draft file, which any number of readers follow as it grows. */
class Download {
  private readonly progress = new EventEmitter().setMaxListeners(0);
  private size: number | undefined;
  private written = 0;
  private outcome: 'whole' | Error | undefined;
  /** The transfer itself is one, so it goes on when its clients give up, and their next try joins it. */
  private users = 1;
  private handle: FileHandle | undefined;

  async run(upstream: Upstream, draft: string, file: string, onEnd: () => void): Promise<void> {
    let outcome: 'whole' | Error = 'whole';
    try {
      await this.receive(upstream, draft);
      // With neither a size nor a digest, the end of a file looks like a cut, so it is fetched anew each time.
      if (this.size !== undefined || upstream.sha256 !== undefined) {
        await mkdir(dirname(file), { recursive: true });
        await rename(draft, file);
      }
    } catch (error) {
      outcome = error instanceof Error ? error : new Error(String(error));
    }
    onEnd();
    this.outcome = outcome;
    this.progress.emit('change');
    await Promise.all([rm(draft, { force: true }), this.leave()]);
  }

  async follow(sink: Sink): Promise<void> {
    this.users += 1;
    try {
      while (this.written === 0 && this.outcome === undefined) await once(this.progress, 'change');
      if (this.outcome instanceof Error) throw this.outcome;
      await sink(this.size, this.chunks());
    } finally {
      await this.leave();
    }
  }

  private async receive(upstream: Upstream, draft: string): Promise<void> {
    this.handle = await open(draft, 'w+');
    const hash = createHash('sha256');
    for await (const chunk of upstream.read((size) => (this.size = size || undefined))) {
      await this.handle.appendFile(chunk);
      hash.update(chunk);
      this.written += chunk.length;
      this.progress.emit('change');
    }
    if (this.written !== (this.size ?? this.written)) throw new Error('Upstream sent only a part of the file.');
    if (upstream.sha256 !== undefined && upstream.sha256 !== hash.digest('hex')) {
      throw new Error('What upstream sent does not match its digest.');
    }
  }

  private async *chunks(): AsyncGenerator<Buffer> {
    for (let position = 0; this.outcome !== 'whole' || position < this.written;) {
      if (this.outcome instanceof Error) throw this.outcome;
      // The last byte waits for the checks, so that no client has the whole of a bad file.
      const ready = this.written - position - (this.outcome === 'whole' ? 0 : 1);
      if (ready <= 0 || !this.handle) {
        await once(this.progress, 'change');
        continue;
      }
      const { buffer, bytesRead } = await this.handle.read(Buffer.alloc(Math.min(ready, CHUNK_BYTES)), { position });
      position += bytesRead;
      yield buffer.subarray(0, bytesRead);
    }
  }

  private async leave(): Promise<void> {
    this.users -= 1;
    if (this.users === 0) await this.handle?.close();
  }
}

/** Files on disk, of which the missing are fetched once, however many clients ask. */
export class Downloads {
  private readonly running = new Map<string, Download>();

  /** `drafts` is a folder on the files' disk that nothing serves. */
  constructor(
    private readonly drafts: string,
    private readonly report: (error: unknown) => void,
  ) {}

  /** Gives false if the file is missing and has no upstream. */
  async send(file: string, upstream: Upstream | undefined, sink: Sink): Promise<boolean> {
    let download = this.running.get(file);
    // Nothing is awaited between these looks, so a download cannot end unseen.
    if (!download && upstream && !existsSync(file)) {
      download = new Download();
      this.running.set(file, download);
      download.run(upstream, join(this.drafts, randomUUID()), file, () => this.running.delete(file)).catch(this.report);
    }
    if (download) return download.follow(sink).then(() => true);
    const found = await unlessGone(stat(file));
    if (!found?.isFile()) return false;
    await sink(found.size, contentOf(file));
    return true;
  }
}

/** The file is opened only if its content is read. */
async function* contentOf(file: string): AsyncGenerator<Buffer> {
  yield* createReadStream(file, { highWaterMark: CHUNK_BYTES }) as AsyncIterable<Buffer>;
}
