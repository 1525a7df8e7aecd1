import type { Kube } from '../kube/client.js';
import * as objects from '../kube/objects.js';

export interface Requirement {
  key: string;
  operator: string;
  values?: string[];
}

/** A node fits when it meets every requirement of one term. */
export interface NodeTerm {
  matchExpressions?: Requirement[];
  matchFields?: Requirement[];
}

/** What would not survive the emptying or the removal of some nodes. */
export interface Holdings {
  pods: { name: string; node: string; bare: boolean; emptyDirs: string[]; tolerations?: objects.Toleration[] }[];
  /** The volumes that have held data and that only some nodes can mount. */
  volumes: { name: string; claim: string; terms: NodeTerm[] }[];
}

interface Volume extends objects.KubeObject {
  spec: {
    hostPath?: unknown;
    claimRef?: { namespace: string; name: string };
    nodeAffinity?: { required?: { nodeSelectorTerms: NodeTerm[] } };
  };
}

/** For more nodes than this, one list of all pods is cheaper than one for each. */
const MOST_SINGLE_LISTS = 10;

function claimsOf({ metadata, spec }: objects.Pod): [claim: string, node: string][] {
  return (spec.volumes ?? [])
    .flatMap((volume) => volume.persistentVolumeClaim?.claimName ?? [])
    .map((name) => [`${metadata.namespace ?? ''}/${name}`, spec.nodeName ?? '']);
}

/** Gives the pods that have something to lose, and the nodes on which each claim is in use. */
async function podsOn(kube: Kube, nodes: string[]): Promise<[Holdings['pods'], Map<string, string[]>]> {
  const users = new Map<string, string[]>();
  const wanted = new Set(nodes);
  const selectors = nodes.length > MOST_SINGLE_LISTS ? [undefined] : nodes.map((node) => `spec.nodeName=${node}`);
  const held: Holdings['pods'] = [];
  for (const fieldSelector of selectors) {
    for await (const page of kube.pages<objects.Pod>(objects.PODS, { fieldSelector })) {
      for (const [claim, node] of page.filter((pod) => wanted.has(pod.spec.nodeName ?? '')).flatMap(claimsOf))
        users.set(claim, [...(users.get(claim) ?? []), node]);
      const pods = page
        .filter((pod) => wanted.has(pod.spec.nodeName ?? '') && objects.isEvictable(pod) && objects.isRunning(pod))
        .filter(({ metadata }) => metadata.deletionTimestamp === undefined)
        .map((pod) => ({
          name: objects.qualifiedName(pod),
          node: pod.spec.nodeName ?? '',
          bare: objects.controllerOf(pod) === undefined,
          tolerations: pod.spec.tolerations,
          emptyDirs: (pod.spec.volumes ?? []).filter(({ emptyDir }) => emptyDir).map(({ name }) => name),
        }));
      held.push(...pods.filter(({ bare, emptyDirs }) => bare || emptyDirs.length > 0));
    }
  }
  return [held, users];
}

/** A hostPath volume need not say where it is. Its data is then where a pod uses it. */
function pinnedVolumes(volumes: Volume[], users: Map<string, string[]>): Holdings['volumes'] {
  return volumes.flatMap(({ metadata: { name }, spec: { claimRef, nodeAffinity, hostPath } }) => {
    const claim = `${claimRef?.namespace ?? ''}/${claimRef?.name ?? ''}`;
    const values = hostPath ? users.get(claim) : undefined;
    const used = values && [{ matchFields: [{ key: 'metadata.name', operator: 'In', values }] }];
    const terms = nodeAffinity?.required?.nodeSelectorTerms ?? used;
    return terms && claimRef ? { name, claim, terms } : [];
  });
}

export async function observeHoldings(kube: Kube, nodes: string[]): Promise<Holdings> {
  const [[pods, users], volumes] = await Promise.all([
    podsOn(kube, nodes),
    kube.list<Volume>('/api/v1/persistentvolumes'),
  ]);
  return { pods, volumes: pinnedVolumes(volumes, users) };
}
