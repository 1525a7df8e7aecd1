import { Failure } from '../../../../base/errors.js';
import { ANNOTATIONS } from '../../../../cluster/layout.js';
import { isReady, NODES, SYSTEM_APPS, type Node, type Pod, type Workload } from '../../../../kube/objects.js';
import { nodeState } from '../../../../observe/api.js';
import type { NodeState } from '../../../../observe/observed.js';
import { until, type Context } from '../../../../procedures/context.js';
import { podFailure, systemPods } from '../../../../procedures/health.js';
import { CALICO_NODE } from '../observe.js';
import { isUp } from '../sessions.js';
import { TYPHA } from '../typha.js';

export async function readNodes({ kube }: Context): Promise<NodeState[]> {
  return (await kube.list<Node>(NODES)).map(nodeState);
}

/** A node is Ready as soon as the CNI configuration is written, which is before Calico routes anything. */
export async function awaitCalicoOn(context: Context, node: string): Promise<void> {
  let pods: Pod[] = [];
  await until(context, {
    what: 'Calico',
    check: async () => (pods = await systemPods(context, 'calico-node', node)).some(isReady),
    async explain() {
      const typhas = await systemPods(context, TYPHA);
      const isCause = typhas.length > 0 && !typhas.some(isReady);
      return isCause ? podFailure(context, TYPHA, typhas) : podFailure(context, `Calico on ${node}`, pods);
    },
  });
}

/** Waits until no pod of an earlier template is left, and one serves. Replicas that lack a node hold nothing up. */
async function awaitDeployment(context: Context, name: string): Promise<void> {
  await until(context, {
    what: name,
    async check() {
      const deployment = await context.kube.get<Workload>(`${SYSTEM_APPS}/deployments/${name}`);
      if (!deployment) return false;
      const { observedGeneration, replicas, updatedReplicas, availableReplicas = 0 } = deployment.status;
      return (
        observedGeneration === deployment.metadata.generation && updatedReplicas === replicas && availableReplicas > 0
      );
    },
    explain: async () => podFailure(context, name, await systemPods(context, name)),
  });
}

export function awaitControllers(context: Context): Promise<void> {
  return awaitDeployment(context, 'calico-kube-controllers');
}

export function awaitTypha(context: Context): Promise<void> {
  return awaitDeployment(context, TYPHA);
}

interface Lag {
  /** The nodes that are up and lack a ready pod of the present template. */
  behind: string[];
  down: string[];
  unready: Pod[];
}

async function readLag(context: Context): Promise<Lag> {
  const [set, pods, nodes] = await Promise.all([
    context.kube.get<Workload>(CALICO_NODE),
    systemPods(context, 'calico-node'),
    readNodes(context),
  ]);
  const mark = set?.spec.template.metadata?.annotations?.[ANNOTATIONS.inputs];
  const current = pods.filter((pod) => pod.metadata.annotations?.[ANNOTATIONS.inputs] === mark && isReady(pod));
  const served = new Set(current.map(({ spec }) => spec.nodeName));
  const behind = nodes.filter((node) => isUp(node) && !served.has(node.name)).map(({ name }) => name);
  return {
    behind,
    down: nodes.filter((node) => !isUp(node)).map(({ name }) => name),
    unready: pods.filter((pod) => !isReady(pod) && behind.includes(pod.spec.nodeName ?? '')),
  };
}

function stalled({ behind, down }: Lag): Failure {
  return new Failure({
    code: 'calico-rollout',
    message: `Calico's rollout has not reached ${behind.slice(0, 5).join(', ')}.`,
    evidence: down.slice(0, 5).map((name) => `${name} is down, and the rollout takes one node at a time`),
    next: `${down.length > 0 ? 'Bring back or remove the nodes that are down' : 'Check the controller manager'}, then run the same command.`,
  });
}

/** Nodes take turns, so the time-out counts from the last progress. */
export async function awaitCalicoRollout(context: Context): Promise<void> {
  let lag = await readLag(context);
  while (lag.behind.length > 0) {
    const left = lag.behind.length;
    await until(context, {
      what: `Calico to roll out (${left} left)`,
      check: async () => (lag = await readLag(context)).behind.length < left,
      explain: () => (lag.unready.length > 0 ? podFailure(context, 'Calico', lag.unready) : stalled(lag)),
    });
  }
}
