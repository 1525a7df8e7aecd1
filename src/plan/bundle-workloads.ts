import type { BundleIndex } from '../bundle/format.js';
import { IMAGE_NAME } from '../cluster/fields.js';
import { downloadsOf } from '../components/addons/artifacts.js';
import { calicoImages } from '../components/calico/release.js';
import { imageInputs, imageUsesIn } from '../components/workload-images.js';
import { reviewAddons } from './addon-review.js';
import { waivable } from './preflight-host.js';
import type { World } from './world.js';

/** Those of the target, and of each release that the plan rolls out on the way. */
function networkImages({ settings, draft }: World): string[] {
  const rolled = draft.downloads.filter(({ name }) => name === 'calico');
  return [settings.versions.calico, ...rolled.map(({ version }) => version)].flatMap((calico) =>
    calicoImages({ ...settings, versions: { ...settings.versions, calico } }),
  );
}

/** A plan cannot run Helm, so a chart's images are those that the bundle noted when it was made. */
function addonImages(world: World, { addons }: BundleIndex, missing: Set<string>): string[] {
  const { draft, settings } = world;
  return reviewAddons(world).wanted.flatMap(({ addon, contents }) => {
    const { name } = addon;
    const noted = Object.hasOwn(addons, name) ? addons[name] : undefined;
    const isApplied = draft.steps.some(({ id }) => id === `addon-${name}`);
    if (!noted && (addon.chart || downloadsOf(addon).length > 0)) missing.add(`the images of the add-on ${name}`);
    if (noted && isApplied && noted.inputs !== imageInputs(addon, contents)) {
      const message = `The bundle was made for another chart or other values of ${name}, so it may lack its images.`;
      const problem = { code: 'bundle-outdated', message, next: 'Make it again with kubewright bundle create.' };
      draft.problems.push(...waivable([{ ...world.cluster.locate(['addons', name]), ...problem }], settings));
    }
    // A name that no registry could have is left to the rollout, which says whose it is.
    const local = imageUsesIn(Object.values(contents.manifests)).filter(({ image }) => IMAGE_NAME.test(image));
    return [...(noted?.images ?? []), ...local.map(({ image }) => image)];
  });
}

/** The images that any node may be asked to run. What the bundle knows nothing of is added to `missing`. */
export function workloadImages(world: World, index: BundleIndex, missing: Set<string>): string[] {
  return [...networkImages(world), ...addonImages(world, index, missing), ...(world.settings.artifacts?.images ?? [])];
}
