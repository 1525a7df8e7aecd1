import { Readable } from 'node:stream';
import { Failure } from '../../../base/errors.js';
import { sh } from '../../../base/shell.js';
import type { Bundle } from '../../../bundle/bundle.js';
import type { BundledImage } from '../../../bundle/format.js';
import { imageLayout } from '../../../bundle/layout.js';
import { tarOf, tarSize } from '../../../bundle/tar.js';
import { inspect, TRANSFER_TIMEOUT_MS, write, type Context } from '../../../procedures/context.js';

/** The kubelet's garbage collection passes over images with this label. Nothing could pull them again. */
const PINNED = 'io.cri-containerd.pinned';
/** Tells our pins from those of containerd and of the host's users. */
const OURS = 'kubewright.io/bundled';

export interface Import {
  /** All of one architecture. */
  images: BundledImage[];
  /** Images of earlier bundles lose their pin unless they are among these. */
  keep: string[];
}

/** Labelled only once unpacked, so the label marks an import that was whole. */
function importScript({ images, keep }: Import): string {
  return sh`ctr -n k8s.io images import --local --platform ${`linux/${images[0]?.arch ?? ''}`} -
    for image in ${images.map(({ name }) => name)}; do
      ctr -n k8s.io images label "$image" ${PINNED}=pinned ${OURS}=true >/dev/null
    done
    for image in $(ctr -n k8s.io images ls -q ${`labels."${OURS}"==true`}); do
      grep -qFx "$image" <<<${keep.join('\n')} || ctr -n k8s.io images label "$image" ${PINNED}= ${OURS}= >/dev/null
    done`;
}

/** Streams images from the bundle into a host's containerd. No archive is stored on either side. */
export async function importImages(context: Context, host: string, bundle: Bundle, wanted: Import): Promise<void> {
  const whole = (await inspect(context, host, sh`ctr -n k8s.io images ls -q ${`labels."${OURS}"==true`}`)).split('\n');
  const images = wanted.images.filter(({ name }) => !whole.includes(name));
  if (images.length === 0) return;
  const entries = imageLayout(bundle, images);
  const total = tarSize(entries);
  const input = Readable.from(tarOf(entries), { objectMode: false }).pause();
  let sent = 0;
  let fault: Error | undefined;
  input.on('data', (chunk: Buffer) => context.progress((sent += chunk.length), total));
  input.on('error', (error) => (fault = error));
  context.activity('sending images');
  const options = { input, timeoutMs: TRANSFER_TIMEOUT_MS, signal: context.signal };
  try {
    await write(context, host, importScript({ ...wanted, images }), options);
  } catch (error) {
    // To the host, a bundle that has changed under us looks like a lost connection, which would be retried.
    throw fault instanceof Failure ? fault : error;
  } finally {
    input.destroy();
  }
}
