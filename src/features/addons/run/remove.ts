import { Failure } from '../../../base/errors.js';
import { REPLICATED } from '../../../cluster/addons/presets.js';
import { lastRevision } from '../../../kube/releases.js';
import type { Context } from '../../../procedures/context.js';
import { recordPath, type AddonRecord } from '../observe.js';
import { saveRecord, type Deployment } from './deploy.js';
import type { HelmHost } from './helm.js';
import { deleteObjects, handOver } from './objects.js';
import { uninstallRelease } from './release.js';
import { manifestsOf } from './sources.js';

/** OLM makes this at run time. Without its pods, it would keep every namespace from being deleted. */
const PACKAGE_API = '/apis/apiregistration.k8s.io/v1/apiservices/v1.packages.operators.coreos.com';

/** An add-on that the same run installs for the first time. */
export type Heir = Omit<Deployment, 'helm'>;

/** A renamed add-on keeps its Secrets, since its volumes may need the passwords that its chart once made. */
export function renamedTo({ chart }: AddonRecord, heirs: Heir[]): Heir | undefined {
  return chart && heirs.find(({ description }) => description.chart?.name === chart.name);
}

/** Takes an add-on away, except its CRDs, namespaces and volumes. The record goes last. */
export async function removeAddon(context: Context, helm: HelmHost, record: AddonRecord, heirs: Heir[]): Promise<void> {
  const { name, namespace, chart, preset } = record;
  if (preset?.variant === REPLICATED && (await lastRevision(context.kube, namespace, name))) {
    throw new Failure({
      code: 'addon-holds-data',
      message: "Longhorn's own removal deletes every volume, so Kubewright does not start it.",
      next: `Move the data, uninstall the Helm release ${namespace}/${name} as Longhorn documents, then run the same command.`,
    });
  }
  // If the add-on is enabled again after a crash here, all of it is applied again.
  await saveRecord(context, { ...record, inputs: {}, finished: false });
  for (const { addon, contents } of heirs)
    await handOver(context, name, addon, await manifestsOf(context, addon, contents));
  await deleteObjects(context, name, record.objects);
  if (chart) await uninstallRelease(context, helm, record, renamedTo(record, heirs)?.addon);
  if (preset && name === 'catalog') await context.kube.delete(PACKAGE_API);
  await context.kube.delete(recordPath(name));
}
