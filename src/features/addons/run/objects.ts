import { attempt, Failure } from '../../../base/errors.js';
import { waitFor } from '../../../base/wait.js';
import { ApiFailure } from '../../../kube/client.js';
import type { Manifest } from '../../../kube/manifests.js';
import { qualifiedName, type KubeObject } from '../../../kube/objects.js';
import { locateAll } from '../../../kube/releases.js';
import { pathOf, Resources, titleOf, type Reference } from '../../../kube/resources.js';
import { readyTimeoutMs, type Context } from '../../../procedures/context.js';
import { awaitEstablished } from '../../../procedures/definitions.js';
import { ADDON_KEY } from '../observe.js';
import type { Named } from './helm.js';
import { scrubberFor } from './scrub.js';

const CRD = 'CustomResourceDefinition';
const REJECTED = { code: 'addon-rejected', next: 'Correct the manifest, then run the same command.' };
const NAMESPACES = '/api/v1/namespaces';
/** Time for an operator that is already running to register its kinds. */
const NEW_KIND_MS = 30_000;

/** What others depend on comes first, and webhooks last, so that they do not block their own pods. */
const WAVES = [
  ['Namespace', CRD],
  ['ServiceAccount', 'Secret', 'ConfigMap', 'PriorityClass', 'StorageClass', 'Role', 'ClusterRole'],
  ['RoleBinding', 'ClusterRoleBinding', 'PersistentVolume', 'PersistentVolumeClaim', 'Service'],
  ['Deployment', 'DaemonSet', 'StatefulSet'],
  [],
  ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'],
];
const OTHERS = WAVES.findIndex((kinds) => kinds.length === 0);

function waveOf({ kind }: Manifest): number {
  const index = WAVES.findIndex((kinds) => kinds.includes(kind));
  return index < 0 ? OTHERS : index;
}

function isCustom({ apiVersion }: Manifest): boolean {
  return apiVersion.includes('.') && !/^[\w.]+\.k8s\.io\//.test(apiVersion);
}

/** Deleting one of these deletes someone's data, so Kubewright never does. */
export function holdsData({ kind }: { kind: string }): boolean {
  return [CRD, 'Namespace', 'PersistentVolume', 'PersistentVolumeClaim'].includes(kind);
}

function ownerOf(object: KubeObject | undefined): string | undefined {
  return object?.metadata.annotations?.[ADDON_KEY];
}

function locate(context: Context, resources: Resources, addon: Named, object: Manifest): Promise<Reference> {
  return waitFor(() => resources.locate(object, addon.namespace), {
    timeoutMs: Math.min(NEW_KIND_MS, readyTimeoutMs(context)),
    signal: context.signal,
    explain: () =>
      new Failure({
        code: 'addon-rejected',
        message: `${addon.name} has a ${object.kind} of ${object.apiVersion}, and the cluster has no such kind.`,
        next: `Correct the manifest, or list the add-on that has its CRD in addons.${addon.name}.after.`,
      }),
  });
}

async function applyObject({ kube }: Context, addon: Named, object: Manifest, reference: Reference): Promise<void> {
  const { apiVersion, kind, metadata, status, ...content } = object;
  const present = await kube.get<KubeObject>(pathOf(reference));
  // An object that was there before is changed as asked, but not marked, and so never deleted.
  const mark = !present || ownerOf(present) !== undefined ? { [ADDON_KEY]: addon.name } : {};
  const annotations = { ...metadata.annotations, ...mark } as Record<string, string>;
  const body = { apiVersion, kind, ...content, metadata: { ...metadata, namespace: reference.namespace, annotations } };
  const failure = await attempt(kube.apply(reference.collection, body, { fieldManager: `kubewright-${addon.name}` }));
  if (!(failure instanceof Failure)) return;
  if (!(failure instanceof ApiFailure)) throw failure;
  // Server-side apply reports an object that does not fit its schema as an error of the server.
  const transient = failure.transient && !/failed to create typed patch/.test(failure.message);
  const message = `${titleOf(reference)} of ${addon.name} was not applied. ${scrubberFor(content)(failure.message)}`;
  const problem = { ...REJECTED, message };
  throw new Failure(transient ? { ...failure.problem, message } : problem, { transient });
}

export interface Stages {
  /** Hears of each wave before it is sent, so that none is lost to a crash. */
  note: (references: Reference[]) => Promise<void>;
  /** Runs before custom resources, which may need a webhook or an operator of the add-on's chart. */
  settle: () => Promise<void>;
}

/** Applies objects server-side, in waves. */
export async function applyObjects(
  context: Context,
  addon: Named,
  objects: Manifest[],
  stages?: Stages,
): Promise<Reference[]> {
  const resources = new Resources(context.kube);
  const applied: Reference[] = [];
  for (const wave of WAVES.keys()) {
    if (wave === OTHERS && objects.some(isCustom)) await stages?.settle();
    const placed = new Map<Manifest, Reference>();
    for (const object of objects.filter((each) => waveOf(each) === wave))
      placed.set(object, await locate(context, resources, addon, object));
    const references = [...placed.values()];
    if (references.length > 0) await stages?.note(references);
    if (references.some(({ namespace }) => namespace === addon.namespace))
      await context.kube.create(NAMESPACES, { metadata: { name: addon.namespace } });
    for (const [object, reference] of placed) {
      context.signal.throwIfAborted();
      await applyObject(context, addon, object, reference);
    }
    for (const crd of references.filter(({ kind }) => kind === CRD)) await awaitEstablished(context, crd, REJECTED);
    applied.push(...references);
  }
  return applied;
}

/** Helm never upgrades what is in a chart's crds folder. These are kept up to date, unless they are someone else's. */
export async function applyChartCrds(context: Context, addon: Named, objects: Manifest[]): Promise<void> {
  const own: Manifest[] = [];
  for (const crd of objects.filter(({ kind }) => kind === CRD)) {
    const path = `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${crd.metadata.name}`;
    const present = await context.kube.get<KubeObject>(path);
    if (!present || ownerOf(present) === addon.name) own.push(crd);
  }
  await applyObjects(context, addon, own);
}

/** Those of the objects that own a claim, which Kubernetes deletes along with them. */
export async function claimOwners(
  { kube }: Context,
  objects: Reference[],
): Promise<{ owner: Reference; claim: KubeObject }[]> {
  if (objects.length === 0) return [];
  return (await kube.list<KubeObject>('/api/v1/persistentvolumeclaims')).flatMap((claim) => {
    const { ownerReferences = [], namespace } = claim.metadata;
    return objects
      .filter(
        (each) =>
          (each.namespace ?? namespace) === namespace &&
          ownerReferences.some(({ kind, name }) => kind === each.kind && name === each.name),
      )
      .map((owner) => ({ owner, claim }));
  });
}

export async function refuseOwnedClaims(context: Context, addon: string, doomed: Reference[]): Promise<void> {
  const [first] = await claimOwners(context, doomed);
  if (!first) return;
  throw new Failure({
    code: 'addon-holds-data',
    message: `Deleting the ${titleOf(first.owner)} of ${addon} would delete the claim ${qualifiedName(first.claim)}, which it owns.`,
    next: 'Delete the claim, or take its ownerReferences away to keep it. Then run the same command.',
  });
}

/** Marks those of an add-on's objects that another add-on also has as the other's, so that they are not deleted. */
export async function handOver({ kube }: Context, name: string, heir: Named, objects: Manifest[]): Promise<void> {
  for (const reference of await locateAll(kube, heir.namespace, objects)) {
    if (ownerOf(await kube.get<KubeObject>(pathOf(reference))) !== name) continue;
    await kube.patch(pathOf(reference), { metadata: { annotations: { [ADDON_KEY]: heir.name } } });
  }
}

/** Deletes those of the objects that the add-on made and that hold no data, the last applied first. */
export async function deleteObjects(context: Context, name: string, references: Reference[]): Promise<void> {
  const doomed: Reference[] = [];
  for (const reference of references.toReversed().filter((each) => !holdsData(each)))
    if (ownerOf(await context.kube.get<KubeObject>(pathOf(reference))) === name) doomed.push(reference);
  await refuseOwnedClaims(context, name, doomed);
  for (const reference of doomed) await context.kube.delete(pathOf(reference), { propagationPolicy: 'Background' });
}
