import type { BundleIndex } from '../bundle/format.js';
import type { World } from './world.js';

/** The images that any node may be asked to run. */
export function workloadImages({ settings }: World, _index: BundleIndex, _missing: Set<string>): string[] {
  return settings.artifacts?.images ?? [];
}
