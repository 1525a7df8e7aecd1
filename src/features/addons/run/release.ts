import { Failure } from '../../../base/errors.js';
import {
  lastRevision,
  locateAll,
  objectsOf,
  readRelease,
  writeRelease,
  type Revision,
} from '../../../kube/releases.js';
import { pathOf, type Reference } from '../../../kube/resources.js';
import { isWorkload } from '../../../kube/workloads.js';
import type { Context } from '../../../procedures/context.js';
import { helmUninstall, type HelmHost, type Named } from './helm.js';
import { claimOwners, holdsData, refuseOwnedClaims } from './objects.js';

const KEEP = { metadata: { annotations: { 'helm.sh/resource-policy': 'keep' } } };

const isInFlight = ({ status }: Revision): boolean => status.startsWith('pending-') || status === 'uninstalling';

/** For a release that no run of ours left unfinished: it is taken over only if it is at rest and of the same chart. */
export async function checkRelease({ kube }: Context, named: Named, chart: string | undefined): Promise<void> {
  const { name, namespace } = named;
  const revision = await lastRevision(kube, namespace, name);
  if (!revision) return;
  const conflict = (what: string, next: string): Failure =>
    new Failure({ code: 'addon-conflict', message: `The Helm release ${namespace}/${name} ${what}.`, next });
  if (isInFlight(revision))
    throw conflict(
      `is ${revision.status} by someone else's command`,
      'Let it end or roll it back, then run the same command.',
    );
  const found = (await readRelease(kube, revision)).chart.metadata.name;
  if (chart !== undefined && found !== chart)
    throw conflict(`is someone else's, of the chart ${found}`, 'Give the add-on another name or namespace.');
}

/** Helm deletes whatever its stored manifest lists, so what stays is taken out of that first. */
export async function uninstallRelease(context: Context, place: HelmHost, named: Named, heir?: Named): Promise<void> {
  const revision = await lastRevision(context.kube, named.namespace, named.name);
  if (!revision) return;
  const release = await readRelease(context.kube, revision);
  const objects = objectsOf(named.name, release);
  const staying = objects.filter((object) => holdsData(object) || (heir && object.kind === 'Secret'));
  const rest = objects.filter((object) => !staying.includes(object));
  await refuseOwnedClaims(context, named.name, await locateAll(context.kube, named.namespace, rest));
  // Helm takes over an object that bears the name of its release.
  const annotations = { 'meta.helm.sh/release-name': heir?.name, 'meta.helm.sh/release-namespace': heir?.namespace };
  for (const reference of heir ? await locateAll(context.kube, named.namespace, staying) : [])
    await context.kube.patch(pathOf(reference), { metadata: { annotations } });
  const manifest = rest.map((object) => `---\n${JSON.stringify(object)}\n`).join('');
  await writeRelease(context.kube, revision, { ...release, manifest });
  await helmUninstall(context, place, named);
}

/**
 * Readies a release for an upgrade. The hosts' locks say that no Helm of ours still runs, so a revision in flight was
 * cut off. Marked as failed, it keeps its history, and Helm goes on from it.
 */
export async function settleRelease(context: Context, place: HelmHost, named: Named): Promise<void> {
  const revision = await lastRevision(context.kube, named.namespace, named.name);
  if (!revision) return;
  if (revision.status === 'uninstalling') return uninstallRelease(context, place, named);
  const release = await readRelease(context.kube, revision);
  if (isInFlight(revision)) {
    const info = { ...release.info, status: 'failed', description: 'Interrupted' };
    await writeRelease(context.kube, revision, { ...release, info });
  }
  // An upgrade deletes what the chart no longer has, unless the object itself says otherwise.
  const objects = await locateAll(context.kube, named.namespace, objectsOf(named.name, release));
  const owners = (await claimOwners(context, objects)).map(({ owner }) => owner);
  for (const reference of new Set([...objects.filter(holdsData), ...owners]))
    await context.kube.patch(pathOf(reference), KEEP);
}

/** The number of a release's newest revision, and the workloads in it. */
export async function deployedRelease(
  context: Context,
  named: Named,
): Promise<{ revision?: number; workloads: Reference[] }> {
  const revision = await lastRevision(context.kube, named.namespace, named.name);
  const objects = revision ? objectsOf(named.name, await readRelease(context.kube, revision)) : [];
  const builtIn = objects.filter(({ apiVersion }) => /^(apps|batch)\//.test(apiVersion));
  return {
    revision: revision?.number,
    workloads: (await locateAll(context.kube, named.namespace, builtIn)).filter(isWorkload),
  };
}
