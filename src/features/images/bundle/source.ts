import { Bundle } from '../../../bundle/bundle.js';
import { BundleStore } from '../../../bundle/store.js';
import { missingImages, type ImageSource } from '../image-source.js';
import { planBundle } from './plan.js';
import { bundleStock } from './versions.js';

/** Everything comes from one archive on this machine. */
export function bundleSource(bundle: Bundle): ImageSource {
  return {
    stock: bundleStock(bundle.index),
    openStore: () => new BundleStore(bundle),
    // The images are only noted here, and go to the node together with those of the workloads.
    imagesStep({ builder }, machine, records) {
      const images = missingImages(machine, records);
      if (images.length > 0) builder.images.set(machine.name, images);
      return undefined;
    },
    complete(planning) {
      planBundle(planning, bundle);
    },
  };
}
