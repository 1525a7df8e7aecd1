import { stableJson } from '../base/digest.js';
import { Failure } from '../base/errors.js';
import { felixSpec } from '../components/calico/felix.js';
import { collectionOf, parseManifest, patchManifest, type ManifestObject } from '../components/calico/manifest.js';
import { differingPools, missingPools, modesOf, poolsOf } from '../components/calico/pools.js';
import { manifestOf, runsBgp } from '../components/calico/release.js';
import { conditionOf, SYSTEM, type Condition } from '../kube/objects.js';
import {
  CALICO_API,
  CALICO_NODE,
  CALICO_RECORD,
  FELIX_CONFIGURATIONS,
  POOLS,
  type CalicoRecord,
  type Pool,
} from '../observe/calico.js';
import { awaitCalicoRollout, awaitControllers, awaitTypha } from './calico-health.js';
import { awaitAllSessions } from './calico-sessions.js';
import { ensureTyphaCertificates, isTypha, removeTypha } from './calico-typha.js';
import { until, type Context } from './context.js';

const isDefinition = ({ kind }: ManifestObject): boolean => kind === 'CustomResourceDefinition';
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

async function applyAll(context: Context, objects: ManifestObject[]): Promise<void> {
  for (const object of objects) {
    context.signal.throwIfAborted();
    context.activity(`applying ${object.kind} ${object.metadata.name}`);
    await context.kube.apply(collectionOf(object), object);
  }
}

async function awaitDefinition(context: Context, definition: ManifestObject): Promise<void> {
  const { name } = definition.metadata;
  let present: { status: { conditions?: Condition[] } } | undefined;
  await until(context, {
    what: `the definition ${name}`,
    async check() {
      present = await context.kube.get(`${collectionOf(definition)}/${name}`);
      return present !== undefined && conditionOf(present, 'Established')?.status === 'True';
    },
    explain: () =>
      new Failure({
        code: 'calico-manifest',
        message: `The API server does not serve ${name}.`,
        evidence: present?.status.conditions?.flatMap(({ message }) => message ?? []),
        next: 'Remove the definition that conflicts with it, then run the same command.',
      }),
  });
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
  await applyAll(
    context,
    objects.filter((object) => !isWorkload(object) && !isTypha(object)),
  );
  for (const definition of objects.filter(isDefinition)) await awaitDefinition(context, definition);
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
