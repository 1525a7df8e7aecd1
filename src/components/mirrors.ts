import type { Settings } from '../cluster/settings.js';

export const upstreamOf = (registry: string): string => (registry === 'docker.io' ? 'registry-1.docker.io' : registry);

/**
 * Whether a failed pull got as far as a registry that has mirrors. containerd reports the first error other than
 * "not found", so every mirror has then answered that it lacks the image.
 */
export function isNotMirrored({ artifacts }: Settings, error: string): boolean {
  return Object.entries(artifacts?.registries ?? {}).some(
    ([registry, { mirrors = [] }]) =>
      mirrors.length > 0 && error.includes(`https://${upstreamOf(registry)}/v2/`) && /dial tcp|lookup /.test(error),
  );
}
