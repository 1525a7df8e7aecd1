import { join } from 'node:path';
import { pathIn, type LabRecord, type Source } from '../record.js';
import { together } from '../system.js';
import { helmRelease, traefikImage } from './addons.js';
import type { BuildCache } from './cache.js';
import { copy, merge, share } from './files.js';
import { hostImage } from './host-image.js';
import { ownImages, upstreamImages } from './images.js';
import { tools } from './packages.js';
import { kubernetesReleases, runtimeReleases } from './releases.js';

/** All that a lab needs from the cache, as folders. */
export interface Artifacts {
  hostImage: string;
  tools: string;
  releases: string[];
  images: string[];
}

export async function buildArtifacts(
  cache: BuildCache,
  source: Source,
  versions: readonly string[],
): Promise<Artifacts> {
  const packaged = source === 'packages';
  const [image, toolsFolder, releases, images] = await together([
    hostImage(cache),
    tools(cache),
    together(
      packaged
        ? [runtimeReleases(cache), helmRelease(cache), ...versions.map((version) => kubernetesReleases(cache, version))]
        : [],
    ),
    together(packaged ? [ownImages(cache), upstreamImages(cache, versions), traefikImage(cache)] : [ownImages(cache)]),
  ]);
  return { hostImage: image, tools: toolsFolder, releases: releases.flat(), images: images.flat() };
}

/** Fills a lab's mirror and registry. The mirror gets copies, so that a test may damage them. */
export async function stock(lab: LabRecord, artifacts: Artifacts): Promise<void> {
  for (const folder of artifacts.images) await merge(folder, pathIn(lab, 'services', 'registry'), share);
  for (const folder of [join(lab.hostImage, 'mirror'), ...artifacts.releases]) {
    await merge(folder, pathIn(lab, 'mirror'), copy);
  }
}
