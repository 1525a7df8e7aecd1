import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Failure, messageOf } from '../base/errors.js';
import { cacheDirectory } from '../base/paths.js';
import type { Settings } from '../cluster/settings.js';
import { cached, entryName, type ArtifactFile } from './cache.js';
import type { Fetchable, PinnedFile } from './catalog.js';
import { download, type Download } from './download.js';
import type { Http } from './http.js';
import { shown, sourceOf } from './sources.js';

export type { ArtifactFile } from './cache.js';

export interface FilesOptions {
  signal: AbortSignal;
  /** Called only during a download. `total` is 0 when the server does not say. */
  onProgress: (done: number, total: number) => void;
}

export interface StoreOptions {
  directory?: string;
  /** How long a server may stay silent. */
  stallMs?: number;
}

/** One look-up or download, shared by everyone who asks for the artifact. */
interface Job {
  result: Promise<ArtifactFile[]>;
  callers: Set<FilesOptions>;
  controller: AbortController;
}

/** Gives release files as local executables, from the cache or else from their source. */
export class ArtifactStore {
  private readonly jobs = new Map<string, Job>();
  private readonly directory: string;
  private readonly stallMs: number;
  private http?: Promise<Http>;

  constructor(
    private readonly settings: Pick<Settings, 'artifacts' | 'proxy'>,
    options: StoreOptions = {},
  ) {
    this.directory = options.directory ?? join(cacheDirectory(), 'artifacts');
    this.stallMs = options.stallMs ?? 30_000;
  }

  async files(artifact: Fetchable, options: FilesOptions): Promise<ArtifactFile[]> {
    options.signal.throwIfAborted();
    const job = this.jobFor(artifact);
    const caller = { ...options };
    job.callers.add(caller);
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        job.callers.delete(caller);
        if (job.callers.size === 0) job.controller.abort();
        reject(caller.signal.reason as Error);
      };
      caller.signal.addEventListener('abort', leave, { once: true });
      void job.result
        .finally(() => {
          caller.signal.removeEventListener('abort', leave);
          job.callers.delete(caller);
        })
        .then(resolve, reject);
    });
  }

  async text(pinned: PinnedFile, options: FilesOptions): Promise<string> {
    const [file] = await this.files(pinned, options);
    if (!file) throw new Error(`The cache entry of ${pinned.name} is empty`);
    return readFile(file.path, 'utf8');
  }

  async close(): Promise<void> {
    const jobs = [...this.jobs.values()];
    for (const job of jobs) job.controller.abort();
    // Callers have been given these errors already.
    const [http] = await Promise.allSettled([this.http, ...jobs.map((job) => job.result)]);
    this.http = undefined;
    if (http.status === 'fulfilled') await http.value?.close();
  }

  private jobFor(artifact: Fetchable): Job {
    const source = sourceOf(artifact, this.settings.artifacts);
    const name = entryName(artifact, source.url);
    const known = this.jobs.get(name);
    if (known && !known.controller.signal.aborted) return known;

    const controller = new AbortController();
    const callers = new Set<FilesOptions>();
    const onProgress = (done: number, total: number): void => {
      for (const caller of callers) caller.onProgress(done, total);
    };
    const sources = this.settings.artifacts;
    const result = this.obtain(name, { artifact, source, sources, signal: controller.signal, onProgress }).catch(
      (error: unknown) => {
        // Marks the job as spent, so that a retry starts a new one.
        controller.abort();
        throw error;
      },
    );
    const job = { result, callers, controller };
    this.jobs.set(name, job);
    return job;
  }

  private async obtain(name: string, job: Download): Promise<ArtifactFile[]> {
    try {
      return await cached(join(this.directory, name), job.signal, async (folder) => {
        this.http ??= import('./http.js').then(({ Http }) => new Http(this.settings.proxy, this.stallMs));
        await download(await this.http, job, folder);
      });
    } catch (error) {
      if (!(error instanceof Error && 'syscall' in error)) throw error;
      throw new Failure(
        {
          code: 'download-failed',
          message: `Could not keep ${shown(job.source.url)} in the cache.`,
          evidence: [messageOf(error)],
          next: `Check the space and permissions of ${this.directory}, or set KUBEWRIGHT_CACHE_DIR.`,
        },
        { cause: error },
      );
    }
  }
}
