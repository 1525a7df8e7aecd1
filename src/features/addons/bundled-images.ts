import type { BundleIndex } from '../../bundle/format.js';
import { IMAGE_NAME } from '../../cluster/fields.js';
import type { Planning } from '../../planning/builder.js';
import { waivable } from '../../planning/preflight/waivers.js';
import { downloadsOf } from './artifacts.js';
import { reviewAddons } from './review.js';
import { imageInputs, imageUsesIn } from './workload-images.js';

/** A plan cannot run Helm, so a chart's images are those that the bundle noted when it was made. */
export function addonImages(planning: Planning, { addons }: BundleIndex, missing: Set<string>): string[] {
  const { builder, settings } = planning;
  return reviewAddons(planning).wanted.flatMap(({ addon, contents }) => {
    const { name } = addon;
    const noted = Object.hasOwn(addons, name) ? addons[name] : undefined;
    const isApplied = builder.addons.has(name);
    if (!noted && (addon.chart || downloadsOf(addon).length > 0)) missing.add(`the images of the add-on ${name}`);
    if (noted && isApplied && noted.inputs !== imageInputs(addon, contents)) {
      const message = `The bundle was made for another chart or other values of ${name}, so it may lack its images.`;
      const problem = { code: 'bundle-outdated', message, next: 'Make it again with kubewright bundle create.' };
      builder.problems.push(...waivable([{ ...planning.cluster.locate(['addons', name]), ...problem }], settings));
    }
    // A name that no registry could have is left to the rollout, which says whose it is.
    const local = imageUsesIn(Object.values(contents.manifests)).filter(({ image }) => IMAGE_NAME.test(image));
    return [...(noted?.images ?? []), ...local.map(({ image }) => image)];
  });
}
