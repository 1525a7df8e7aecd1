import { join } from 'node:path';
import { pathIn, type LabRecord } from '../record.js';
import { together } from '../system.js';
import { helmRelease, traefikImage } from './addons.js';
import { backports } from './backports.js';
import type { BuildCache } from './cache.js';
import { containerd2 } from './containerd.js';
import { copy, merge, share } from './files.js';
import { hostImage, vmImage } from './host-image.js';
import { ownImages, upstreamImages } from './images.js';
import { tools } from './packages.js';
import { kubernetesReleases, runtimeReleases } from './releases.js';

/** All that a lab needs from the cache, as folders. */
export interface Artifacts {
  hostImage: string;
  tools: string;
  backports: string;
  /** The version of the containerd 2 among the releases, if there is one. */
  containerd2?: string;
  releases: string[];
  images: string[];
}

export async function buildArtifacts(
  cache: BuildCache,
  { source, vm }: Pick<LabRecord, 'source' | 'vm'>,
  versions: readonly string[],
): Promise<Artifacts> {
  const packaged = source === 'packages';
  const [image, toolsFolder, backportsFolder, containerd, releases, images] = await together([
    vm ? vmImage(cache) : hostImage(cache),
    tools(cache),
    backports(cache),
    packaged ? containerd2(cache) : undefined,
    together(
      packaged
        ? [runtimeReleases(cache), helmRelease(cache), ...versions.map((version) => kubernetesReleases(cache, version))]
        : [],
    ),
    together(packaged ? [ownImages(cache), upstreamImages(cache, versions), traefikImage(cache)] : [ownImages(cache)]),
  ]);
  return {
    hostImage: image,
    tools: toolsFolder,
    backports: backportsFolder,
    containerd2: containerd?.version,
    releases: [...releases.flat(), ...(containerd ? [containerd.release] : [])],
    images: images.flat(),
  };
}

/** Fills a lab's mirror and registry. The mirror gets copies, so that a test may damage them. */
export async function stock(lab: LabRecord, artifacts: Artifacts): Promise<void> {
  for (const folder of artifacts.images) await merge(folder, pathIn(lab, 'services', 'registry'), share);
  const repositories = [lab.hostImage, lab.backports ?? []].flat().map((folder) => join(folder, 'mirror'));
  for (const folder of [...repositories, ...artifacts.releases]) {
    await merge(folder, pathIn(lab, 'mirror'), copy);
  }
}
