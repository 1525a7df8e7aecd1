import { calicoImages } from '../components/calico/release.js';
import type { World } from './world.js';

/** Those of the target, and of each release that the plan rolls out on the way. */
function networkImages({ settings, draft }: World): string[] {
  const rolled = draft.downloads.filter(({ name }) => name === 'calico');
  return [settings.versions.calico, ...rolled.map(({ version }) => version)].flatMap((calico) =>
    calicoImages({ ...settings, versions: { ...settings.versions, calico } }),
  );
}

/** The images that any node may be asked to run. */
export function workloadImages(world: World): string[] {
  return [...networkImages(world), ...(world.settings.artifacts?.images ?? [])];
}
