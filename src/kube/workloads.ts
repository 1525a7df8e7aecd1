import type { Kube } from './client.js';
import { conditionOf, selectorText, type Condition, type KubeObject, type Pod, type Selector } from './objects.js';
import type { Reference } from './resources.js';

export interface Requirement {
  key: string;
  operator: string;
  values?: string[];
}

/** The parts of a pod's spec that say where it may run. */
export interface Placement {
  nodeSelector?: Record<string, string>;
  affinity?: {
    nodeAffinity?: {
      requiredDuringSchedulingIgnoredDuringExecution?: {
        nodeSelectorTerms: { matchExpressions?: Requirement[]; matchFields?: Requirement[] }[];
      };
    };
  };
  tolerations?: { key?: string; operator?: string; value?: string; effect?: string }[];
}

type Count =
  | 'observedGeneration'
  | 'replicas'
  | 'updatedReplicas'
  | 'readyReplicas'
  | 'availableReplicas'
  | 'desiredNumberScheduled'
  | 'updatedNumberScheduled'
  | 'numberAvailable';

/** A Deployment, DaemonSet, StatefulSet or Job. */
export interface Controller extends KubeObject {
  kind: string;
  spec: {
    replicas?: number;
    suspend?: boolean;
    selector: Selector;
    updateStrategy?: { type?: string; rollingUpdate?: { partition?: number } };
    template: { spec: Placement };
  };
  status: Partial<Record<Count, number>> & { updateRevision?: string; conditions?: Condition[] };
}

const REVISION = 'deployment.kubernetes.io/revision';

export function isWorkload({ collection }: Reference): boolean {
  return /^\/apis\/(apps|batch)\/.*\/(deployments|daemonsets|statefulsets|jobs)$/.test(collection);
}

export function isObserved({ kind, metadata, status }: Controller): boolean {
  return kind === 'Job' || (status.observedGeneration ?? 0) >= (metadata.generation ?? 0);
}

/** How many pods it should have, and how many serve. */
export function countsOf({ kind, spec, status }: Controller): { wanted: number; ready: number } {
  if (kind === 'DaemonSet') return { wanted: status.desiredNumberScheduled ?? 0, ready: status.numberAvailable ?? 0 };
  return { wanted: spec.replicas ?? 1, ready: status.availableReplicas ?? 0 };
}

export function isRolledOut(controller: Controller): boolean {
  const { kind, spec, status } = controller;
  if (kind === 'Job') return spec.suspend === true || conditionOf(controller, 'Complete')?.status === 'True';
  const { wanted, ready } = countsOf(controller);
  const updated = status.updatedNumberScheduled ?? status.updatedReplicas ?? 0;
  const held = spec.updateStrategy?.type === 'OnDelete' ? wanted : (spec.updateStrategy?.rollingUpdate?.partition ?? 0);
  // While a Deployment still has old pods, they may be the ones that count as available.
  const noneOld = kind !== 'Deployment' || (status.replicas ?? 0) <= updated;
  return isObserved(controller) && ready >= wanted && updated >= wanted - held && noneOld;
}

/** The pods that it controls and that are not on their way out, with the test for those of its newest template. */
export async function podsOf(kube: Kube, controller: Controller): Promise<{ all: Pod[]; current: Pod[] }> {
  const { kind, metadata, spec, status } = controller;
  const within = `namespaces/${metadata.namespace ?? ''}`;
  const query = { labelSelector: selectorText(spec.selector) };
  const isOwn = (object: KubeObject): boolean =>
    object.metadata.ownerReferences?.some((owner) => owner.kind === kind && owner.name === metadata.name) ?? false;
  const pods = (await kube.list<Pod>(`/api/v1/${within}/pods`, query)).filter((pod) => !pod.metadata.deletionTimestamp);
  if (kind === 'Deployment') {
    const sets = (await kube.list<KubeObject>(`/apis/apps/v1/${within}/replicasets`, query)).filter(isOwn);
    const newest = sets.filter((set) => set.metadata.annotations?.[REVISION] === metadata.annotations?.[REVISION]);
    const from = (owners: KubeObject[]): Pod[] =>
      pods.filter((pod) => owners.some((set) => pod.metadata.ownerReferences?.[0]?.name === set.metadata.name));
    return { all: from(sets), current: from(newest) };
  }
  const all = pods.filter(isOwn);
  if (kind === 'Job') return { all, current: all };
  const [label, value] =
    kind === 'DaemonSet'
      ? ['pod-template-generation', metadata.annotations?.['deprecated.daemonset.template.generation']]
      : ['controller-revision-hash', status.updateRevision];
  return { all, current: all.filter((pod) => pod.metadata.labels?.[label] === value) };
}
