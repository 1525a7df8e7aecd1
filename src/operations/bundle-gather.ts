import { join } from 'node:path';
import pLimit from 'p-limit';
import { NEW_GLIBC, staticBuildOf, type Arch, type Fetchable } from '../artifacts/catalog.js';
import { ArtifactStore } from '../artifacts/store.js';
import { hasCode, type Failure, type Problem } from '../base/errors.js';
import { cacheDirectory } from '../base/paths.js';
import { BUNDLE_FORMAT, keyOf, type BundleIndex } from '../bundle/format.js';
import { pullImage } from '../bundle/pull.js';
import { fullNames } from '../bundle/reference.js';
import { Registries } from '../bundle/registries.js';
import { milliseconds } from '../cluster/fields.js';
import type { Settings } from '../cluster/settings.js';
import { addonImageUses, localAddons, type LocalAddon } from '../features/addons/render.js';
import { imageInputs } from '../features/addons/workload-images.js';
import type { Contents } from '../features/images/bundle/contents.js';
import { retrying } from '../runner/retry.js';

const AT_ONCE = 4;
/** Progress is told by the thing, not by the byte. */
const ignoreBytes = (): void => undefined;

export interface GatherOptions {
  architectures: Arch[];
  signal: AbortSignal;
  /** Told of each thing once it has been fetched, and of each retry. */
  onProgress: (text: string) => void;
}

/** Fetches all that a bundle holds into the cache. */
export class Gatherer {
  /** Each blob's local file, by its checksum. */
  readonly sources = new Map<string, string>();
  readonly warnings: Problem[] = [];
  private readonly addons: LocalAddon[];
  private readonly registries: Registries;
  private readonly store: ArtifactStore;
  private readonly limit = pLimit(AT_ONCE);
  private readonly jobs: Promise<unknown>[] = [];
  private readonly stop = new AbortController();

  /** Reads the local files and secrets that the settings name, and connects to nothing yet. */
  constructor(
    private readonly settings: Settings,
    private readonly options: GatherOptions,
  ) {
    this.addons = localAddons(settings);
    this.registries = new Registries(settings);
    this.store = new ArtifactStore(settings);
  }

  async gather({ kubernetes, ...contents }: Contents): Promise<BundleIndex> {
    const { architectures } = this.options;
    const artifacts = await Promise.all(contents.artifacts.map((artifact) => this.artifact(artifact)));
    const builds = contents.artifacts.flatMap((artifact) => staticBuildOf(artifact) ?? []);
    artifacts.push(...(await Promise.all(builds.map((build) => this.staticBuild(build)))).flat());
    const addons = await Promise.all(this.addons.map((local) => this.addon(local)));
    const names = fullNames([...contents.images, ...addons.flatMap(([, { images }]) => images)]);
    const cache = { directory: join(cacheDirectory(), 'images'), sources: this.sources };
    const images = await Promise.all(
      names.map((name) =>
        this.fetch(name, (signal) => pullImage(this.registries, name, architectures, { ...cache, signal })),
      ),
    );
    return {
      ...{ format: BUNDLE_FORMAT, kubernetes, architectures },
      artifacts: Object.fromEntries(artifacts),
      images: images.flat(),
      addons: Object.fromEntries(addons),
    };
  }

  async close(): Promise<void> {
    this.stop.abort();
    // The first failure has gone to the caller; the other jobs only have to clean up.
    await Promise.allSettled(this.jobs);
    await Promise.all([this.store.close(), this.registries.close()]);
  }

  private async artifact(artifact: Fetchable): Promise<[string, BundleIndex['artifacts'][string]]> {
    const key = keyOf(artifact);
    const files = await this.fetch(key, (signal) => this.store.files(artifact, { signal, onProgress: ignoreBytes }));
    for (const { sha256, path } of files) this.sources.set(sha256, path);
    return [key, files.map(({ name, sha256, size }) => ({ name, sha256, size }))];
  }

  /** A bundle is made without knowing the hosts, and a mirror for newer ones need not hold this build. */
  private async staticBuild(build: Fetchable): Promise<[string, BundleIndex['artifacts'][string]][]> {
    try {
      return [await this.artifact(build)];
    } catch (error) {
      if (!hasCode(error, 'artifact-not-found')) throw error;
      this.warnings.push({
        code: 'static-build-missing',
        message: `${keyOf(build)} was not found, so the bundle does not serve hosts with a glibc before ${NEW_GLIBC}.`,
        next: 'If you have RHEL 8, Debian 11 or Ubuntu 20.04, add that file to the mirror and make the bundle again.',
      });
      return [];
    }
  }

  private async addon(local: LocalAddon): Promise<[string, BundleIndex['addons'][string]]> {
    const { name } = local.addon;
    const renderer = { store: this.store, progress: ignoreBytes, kubernetes: this.settings.kubernetes.version };
    const uses = await this.fetch(`the add-on ${name}`, (signal) => addonImageUses({ ...renderer, signal }, local));
    for (const image of new Set(uses.filter(({ alwaysPulled }) => alwaysPulled).map((use) => use.image))) {
      this.warnings.push({
        code: 'image-always-pulled',
        message: `Pods of ${name} ask the registry for ${image}, even when their node has it.`,
        next: 'Set their imagePullPolicy to IfNotPresent.',
      });
    }
    const images = fullNames(uses.map(({ image }) => image));
    return [name, { inputs: imageInputs(local.addon, local.contents), images }];
  }

  private fetch<T>(what: string, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const { onProgress } = this.options;
    const signal = AbortSignal.any([this.options.signal, this.stop.signal]);
    const deadlineMs = milliseconds(this.settings.timeouts.retry);
    const onRetry = ({ message }: Failure): void => onProgress(`Trying ${what} again: ${message}`);
    const job = this.limit(async () => {
      signal.throwIfAborted();
      const result = await retrying(() => work(signal), { deadlineMs, signal, onRetry });
      onProgress(`Fetched ${what}`);
      return result;
    });
    this.jobs.push(job);
    return job;
  }
}
