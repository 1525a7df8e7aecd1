import { join } from 'node:path';
import { helmVersionFor } from '../../features/addons/artifacts.js';
import type { BuildCache } from './cache.js';
import { buildImage } from './oci.js';
import { condaPrograms } from './packages.js';
import { publish } from './releases.js';
import { PLATFORM } from './versions.js';

/** One Helm serves every version of Kubernetes that has been packaged. */
export const HELM_VERSION = helmVersionFor('1.34');
const TRAEFIK_VERSION = '3.7.1';

export async function helmProgram(cache: BuildCache): Promise<string> {
  const recipe = { packages: ['kubernetes-helm'], version: HELM_VERSION, programs: ['helm'] };
  return join(await condaPrograms(cache, 'helm', recipe), 'helm');
}

/** A folder in the mirror's layout. */
export async function helmRelease(cache: BuildCache): Promise<string[]> {
  const platform = `linux-${PLATFORM.architecture}`;
  const file = `helm-v${HELM_VERSION}-${platform}.tar.gz`;
  const content = { [`${platform}/helm`]: await helmProgram(cache) };
  return [await publish(cache, 'helm', { path: `get.helm.sh/${file}`, content, checksums: `${file}.sha256sum` })];
}

/** A real Traefik, under upstream's name, as a folder in the registry's layout. */
export async function traefikImage(cache: BuildCache): Promise<string[]> {
  const recipe = { packages: ['traefik'], version: TRAEFIK_VERSION, programs: ['traefik'], strip: true };
  const programs = { 'usr/local/bin/traefik': join(await condaPrograms(cache, 'traefik', recipe), 'traefik') };
  const tags = [`v${TRAEFIK_VERSION}`];
  return [await buildImage(cache, { repository: 'library/traefik', tags, programs, entrypoint: ['traefik'] })];
}
