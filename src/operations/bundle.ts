import { access, constants } from 'node:fs/promises';
import { statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import pLimit from 'p-limit';
import type { Arch } from '../artifacts/catalog.js';
import { ArtifactStore } from '../artifacts/store.js';
import { Failure, Refusal, type Problem } from '../base/errors.js';
import { cacheDirectory } from '../base/paths.js';
import { Bundle } from '../bundle/bundle.js';
import { BUNDLE_FORMAT, keyOf, type BundleIndex } from '../bundle/format.js';
import { pullImage } from '../bundle/pull.js';
import { Registries } from '../bundle/registries.js';
import { unwritable, writeBundle } from '../bundle/write.js';
import type { Cluster } from '../cluster/cluster.js';
import { milliseconds } from '../cluster/fields.js';
import { settingsOf, type Settings } from '../cluster/settings.js';
import { contentsOf, type Contents } from '../plan/bundle-contents.js';
import { retrying } from '../runner/retry.js';

const AT_ONCE = 4;

export interface BundleOptions {
  to: string;
  architectures: Arch[];
  /** The Kubernetes version to upgrade from. */
  from?: string;
  signal: AbortSignal;
  /** Told of each thing once it has been fetched, and of each retry. */
  onProgress: (text: string) => void;
}

export interface BundleSummary extends Pick<BundleIndex, 'format' | 'kubernetes' | 'architectures'> {
  file: string;
  bytes: number;
  checksum: string;
  artifacts: string[];
  images: string[];
  warnings: Problem[];
}

function refusalOf(error: unknown): unknown {
  return error instanceof Failure ? new Refusal([error.problem]) : error;
}

/** Opens a bundle and checks all of it. Throws a Refusal for one that cannot be used. */
export async function openBundle(path: string, signal?: AbortSignal): Promise<Bundle> {
  return Bundle.open(path, signal).catch((error: unknown) => {
    throw refusalOf(error);
  });
}

export async function verifyBundle(path: string, signal?: AbortSignal): Promise<BundleSummary> {
  const { index, checksum, path: file } = await openBundle(resolve(path), signal);
  const { format, kubernetes, architectures } = index;
  return {
    ...{ file, bytes: statSync(file).size, checksum, format, kubernetes, architectures },
    artifacts: Object.keys(index.artifacts),
    images: [...new Set(index.images.map(({ name }) => name))],
    warnings: [],
  };
}

/** Fetches everything into the cache, and from there into the archive. */
async function gather(
  settings: Settings,
  contents: Contents,
  registries: Registries,
  options: BundleOptions,
): Promise<Problem[]> {
  const { architectures, onProgress } = options;
  const stop = new AbortController();
  const signal = AbortSignal.any([options.signal, stop.signal]);
  const store = new ArtifactStore(settings);
  const limit = pLimit(AT_ONCE);
  const jobs: Promise<unknown>[] = [];
  const fetching = <T>(what: string, work: () => Promise<T>): Promise<T> => {
    const onRetry = ({ message }: Failure): void => onProgress(`Trying ${what} again: ${message}`);
    const job = limit(async () => {
      signal.throwIfAborted();
      const result = await retrying(work, { deadlineMs: milliseconds(settings.timeouts.retry), signal, onRetry });
      onProgress(`Fetched ${what}`);
      return result;
    });
    jobs.push(job);
    return job;
  };
  const sources = new Map<string, string>();
  try {
    const artifacts = await Promise.all(
      contents.artifacts.map(async (artifact) => {
        const files = await fetching(keyOf(artifact), () =>
          store.files(artifact, { signal, onProgress: () => undefined }),
        );
        for (const { sha256, path } of files) sources.set(sha256, path);
        return [keyOf(artifact), files.map(({ name, sha256, size }) => ({ name, sha256, size }))] as const;
      }),
    );
    const pull = { directory: join(cacheDirectory(), 'images'), sources, signal };
    const images = await Promise.all(
      contents.images.map((name) => fetching(name, () => pullImage(registries, name, architectures, pull))),
    );
    const index: BundleIndex = {
      ...{ format: BUNDLE_FORMAT, kubernetes: contents.kubernetes, architectures },
      artifacts: Object.fromEntries(artifacts),
      images: images.flat(),
      addons: {},
    };
    await writeBundle(options.to, index, sources, signal);
    return [];
  } finally {
    // The first failure is on its way to the caller; the other jobs only have to clean up.
    stop.abort();
    await Promise.allSettled(jobs);
    await Promise.all([store.close(), registries.close()]);
  }
}

/** Makes a bundle for a cluster file, and reads it back. It connects to no host. */
export async function createBundle(cluster: Cluster, options: BundleOptions): Promise<BundleSummary> {
  const to = resolve(options.to);
  const settings = settingsOf(cluster);
  let contents: Contents;
  let registries: Registries;
  try {
    contents = contentsOf(cluster, options.architectures, options.from);
    await access(dirname(to), constants.W_OK).catch((error: unknown) => {
      throw unwritable(to, error);
    });
    // The archive is renamed into place, which would replace a device or a pipe.
    if (statSync(to, { throwIfNoEntry: false })?.isFile() === false) throw unwritable(to, 'it is not a regular file');
    registries = new Registries(settings);
  } catch (error) {
    throw refusalOf(error);
  }
  const warnings = await gather(settings, contents, registries, { ...options, to }).catch((error: unknown) => {
    throw error instanceof Error && 'syscall' in error ? unwritable(to, error) : error;
  });
  return { ...(await verifyBundle(to, options.signal)), warnings };
}
