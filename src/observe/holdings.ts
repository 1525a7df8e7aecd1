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
  pods: { name: string; node: string; bare: boolean; emptyDirs: string[] }[];
  /** The volumes that have held data and that only some nodes can mount. */
  volumes: { name: string; claim: string; terms: NodeTerm[] }[];
}

interface Volume extends objects.KubeObject {
  spec: {
    claimRef?: { namespace: string; name: string };
    nodeAffinity?: { required?: { nodeSelectorTerms: NodeTerm[] } };
  };
}

/** For more nodes than this, one list of all pods is cheaper than one for each. */
const MOST_SINGLE_LISTS = 10;

async function podsOn(kube: Kube, nodes: string[]): Promise<Holdings['pods']> {
  const wanted = new Set(nodes);
  const selectors = nodes.length > MOST_SINGLE_LISTS ? [undefined] : nodes.map((node) => `spec.nodeName=${node}`);
  const held: Holdings['pods'] = [];
  for (const fieldSelector of selectors) {
    for await (const page of kube.pages<objects.Pod>(objects.PODS, { fieldSelector })) {
      const pods = page
        .filter((pod) => wanted.has(pod.spec.nodeName ?? '') && objects.isEvictable(pod) && objects.isRunning(pod))
        .filter(({ metadata }) => metadata.deletionTimestamp === undefined)
        .map((pod) => ({
          name: objects.qualifiedName(pod),
          node: pod.spec.nodeName ?? '',
          bare: objects.controllerOf(pod) === undefined,
          emptyDirs: (pod.spec.volumes ?? []).filter(({ emptyDir }) => emptyDir).map(({ name }) => name),
        }));
      held.push(...pods.filter(({ bare, emptyDirs }) => bare || emptyDirs.length > 0));
    }
  }
  return held;
}

async function pinnedVolumes(kube: Kube): Promise<Holdings['volumes']> {
  return (await kube.list<Volume>('/api/v1/persistentvolumes')).flatMap(({ metadata: { name }, spec }) => {
    const terms = spec.nodeAffinity?.required?.nodeSelectorTerms;
    return terms && spec.claimRef ? { name, claim: `${spec.claimRef.namespace}/${spec.claimRef.name}`, terms } : [];
  });
}

export async function observeHoldings(kube: Kube, nodes: string[]): Promise<Holdings> {
  const [pods, volumes] = await Promise.all([podsOn(kube, nodes), pinnedVolumes(kube)]);
  return { pods, volumes };
}
