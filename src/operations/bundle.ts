import { statSync } from 'node:fs';
import { access, constants } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { Failure, Refusal, type Problem } from '../base/errors.js';
import { Bundle } from '../bundle/bundle.js';
import type { BundleIndex } from '../bundle/format.js';
import { unwritable, writeBundle } from '../bundle/write.js';
import type { Cluster } from '../cluster/cluster.js';
import { settingsOf } from '../cluster/settings.js';
import { contentsOf, type Contents } from '../features/images/bundle/contents.js';
import { Gatherer, type GatherOptions } from './bundle-gather.js';

export interface BundleOptions extends GatherOptions {
  to: string;
  /** The Kubernetes version to upgrade from. */
  from?: string;
  /** The versions of containerd to upgrade from, if they are not the default. */
  fromContainerd?: string[];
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

/** Makes a bundle for a cluster file, and reads it back. It connects to no host. */
export async function createBundle(cluster: Cluster, options: BundleOptions): Promise<BundleSummary> {
  const to = resolve(options.to);
  let contents: Contents;
  let gatherer: Gatherer;
  try {
    contents = contentsOf(cluster, options.architectures, options.from, options.fromContainerd);
    await access(dirname(to), constants.W_OK).catch((error: unknown) => {
      throw unwritable(to, error);
    });
    // The archive is renamed into place, which would replace a device or a pipe.
    if (statSync(to, { throwIfNoEntry: false })?.isFile() === false) throw unwritable(to, 'it is not a regular file');
    gatherer = new Gatherer(settingsOf(cluster), options);
  } catch (error) {
    throw refusalOf(error);
  }
  try {
    await writeBundle(to, await gatherer.gather(contents), gatherer.sources, options.signal);
  } catch (error) {
    throw error instanceof Error && 'syscall' in error ? unwritable(to, error) : error;
  } finally {
    await gatherer.close();
  }
  return { ...(await verifyBundle(to, options.signal)), warnings: gatherer.warnings };
}
