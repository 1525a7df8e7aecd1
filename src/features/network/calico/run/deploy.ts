import { stableJson } from '../../../../base/digest.js';
import { SYSTEM } from '../../../../kube/objects.js';
import { Resources, type Reference } from '../../../../kube/resources.js';
import type { Context } from '../../../../procedures/context.js';
import { awaitEstablished } from '../../../../procedures/definitions.js';
import { felixSpec } from '../felix.js';
import { parseManifest, patchManifest, unusable } from '../manifest.js';
import type { ManifestObject } from '../objects.js';
import {
  CALICO_API,
  CALICO_NODE,
  CALICO_RECORD,
  FELIX_CONFIGURATIONS,
  POOLS,
  type CalicoRecord,
  type Pool,
} from '../observe.js';
import { differingPools, missingPools, modesOf, poolsOf } from '../pools.js';
import { manifestOf, runsBgp } from '../release.js';
import { awaitCalicoRollout, awaitControllers, awaitTypha } from './health.js';
import { awaitAllSessions } from './sessions.js';
import { ensureTyphaCertificates, isTypha, removeTypha } from './typha.js';

const CONFLICT = {
  code: 'calico-manifest',
  next: 'Remove the definition that conflicts with it, then run the same command.',
};

const isWorkload = (object: ManifestObject): boolean => object.spec?.template !== undefined && !isTypha(object);

export function fetchManifest({ store, signal, progress }: Context, record: CalicoRecord): Promise<string> {
  return store.text(manifestOf(record), { signal, onProgress: progress });
}

export async function noteCalico({ kube }: Context, record: CalicoRecord, finished: boolean): Promise<void> {
  await kube.apply(`${SYSTEM}/configmaps`, {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: CALICO_RECORD },
    data: { record: stableJson(record), finished: String(finished) },
  });
}

async function applyAll(context: Context, objects: ManifestObject[]): Promise<Reference[]> {
  const resources = new Resources(context.kube);
  const applied: Reference[] = [];
  for (const object of objects) {
    context.signal.throwIfAborted();
    context.activity(`applying ${object.kind} ${object.metadata.name}`);
    const reference = await resources.locate(object, 'kube-system');
    if (!reference) throw unusable(`the cluster has no ${object.kind} of ${object.apiVersion}`);
    await context.kube.apply(reference.collection, object);
    applied.push(reference);
  }
  return applied;
}

async function createPools({ kube }: Context, record: CalicoRecord): Promise<void> {
  for (const { name, modes, ...range } of missingPools(record, await kube.list<Pool>(POOLS))) {
    // The last two are defaults of Calico's own client, which the definitions do not all have.
    const spec = { ...range, ...modes, nodeSelector: 'all()', allowedUses: ['Workload', 'Tunnel'] };
    await kube.apply(POOLS, { apiVersion: CALICO_API, kind: 'IPPool', metadata: { name }, spec });
  }
}

async function updatePools({ kube }: Context, record: CalicoRecord): Promise<void> {
  for (const { name, modes } of differingPools(record, await kube.list<Pool>(POOLS)))
    await kube.patch(`${POOLS}/${name}`, { spec: modes });
}

/** Server-side apply takes out the options that the file no longer has, and leaves those of others. */
function configureFelix({ kube }: Context, record: CalicoRecord): Promise<void> {
  return kube.apply(FELIX_CONFIGURATIONS, {
    ...{ apiVersion: CALICO_API, kind: 'FelixConfiguration', metadata: { name: 'default' } },
    spec: felixSpec(record),
  });
}

async function leavesVxlan({ kube }: Context, record: CalicoRecord): Promise<boolean> {
  const ours = new Set(poolsOf(record).map(({ name }) => name));
  const pools = (await kube.list<Pool>(POOLS)).filter(({ metadata }) => ours.has(metadata.name));
  return runsBgp(record) && pools.some((pool) => modesOf(pool).vxlanMode !== 'Never');
}

/** Installs, upgrades or reconfigures Calico. Where it does not run yet, each node's own step waits for its pod. */
export async function deployCalico(context: Context, record: CalicoRecord): Promise<void> {
  const upstream = parseManifest(await fetchManifest(context, record));
  const objects = patchManifest(upstream, record);
  const running = (await context.kube.get(CALICO_NODE)) !== undefined;
  await noteCalico(context, record, false);
  const applied = await applyAll(
    context,
    objects.filter((object) => !isWorkload(object) && !isTypha(object)),
  );
  for (const definition of applied.filter(({ kind }) => kind === 'CustomResourceDefinition'))
    await awaitEstablished(context, definition, CONFLICT);
  await createPools(context, record);
  await configureFelix(context, record);
  if (record.options.typhaReplicas) {
    await ensureTyphaCertificates(context);
    await applyAll(context, objects.filter(isTypha));
    // Typha comes first, because a Felix must not be newer than the Typha that it reads from.
    if (running) await awaitTypha(context);
  }
  if (running && (await leavesVxlan(context, record))) {
    // VXLAN carries the traffic until BGP can. The first pod with BGP has no peer, so its probe would stop the rollout.
    await applyAll(context, patchManifest(upstream, record, false).filter(isWorkload));
    await awaitCalicoRollout(context);
    await awaitAllSessions(context);
  }
  // On the way to VXLAN this comes before the pods that no longer run BGP.
  await updatePools(context, record);
  await applyAll(context, objects.filter(isWorkload));
  if (running) {
    await awaitCalicoRollout(context);
    await awaitControllers(context);
  }
  if (!record.options.typhaReplicas) await removeTypha(context, record);
  await noteCalico(context, record, true);
}
