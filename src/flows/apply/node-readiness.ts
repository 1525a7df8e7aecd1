import { isNode } from '../../cluster/settings.js';
import { labelsAndTaintsChange, taintsOf, taintText } from '../../components/labels-and-taints.js';
import type { Machine } from '../../components/machine.js';
import { podNetworkOf } from '../../features/network/index.js';
import type { NodeState } from '../../observe/observed.js';
import type { After, Planning, StepRef } from '../../planning/builder.js';
import type { PlanInputs } from '../../planning/inputs.js';
import { isJoined } from '../../planning/members.js';
import { uncordonStep } from '../../planning/steps/drain.js';
import { awaitKubeProxyOn, awaitNode, isWorking } from '../../procedures/health.js';
import { setLabelsAndTaints } from '../../procedures/nodes.js';

function planLabelsAndTaints({ builder }: Planning, machine: Machine, node: NodeState | undefined): void {
  const { name } = machine;
  const lines = node ? labelsAndTaintsChange(machine, node)?.lines : [];
  if (!lines) return;
  const evicting = taintsOf(machine).filter(
    (taint) => taint.effect === 'NoExecute' && lines.includes(`+taint ${taintText(taint)}`),
  );
  if (evicting.length > 0) builder.evictingTaints.set(name, evicting);
  builder.chain(name, {
    name: 'marks',
    title: 'Set labels and taints',
    reason: node ? 'they differ from the file' : 'a new node',
    phase: 'nodes',
    diff: lines.length > 0 ? `--- node/${name}\n+++ node/${name}\n${lines.join('\n')}\n` : '',
    run: (context) => setLabelsAndTaints(context, machine),
  });
}

function reasonToWait(
  { observed: { cluster }, settings }: PlanInputs,
  node: NodeState | undefined,
): string | undefined {
  if (!node || !isWorking(node, settings.network.plugin)) return node?.reason ?? 'a new node';
  if (settings.kubernetes.kubeProxy.mode !== 'none' && !cluster?.kubeProxy?.readyOn.has(node.name))
    return 'kube-proxy is not ready on it';
  return podNetworkOf(settings).readiness?.lack(cluster, node.name);
}

function readyStep({ builder, settings }: Planning, name: string, reason: string, after: After): StepRef {
  builder.touched.add(name);
  return builder.chain(name, {
    name: 'ready',
    title: 'Wait until the node is Ready',
    reason,
    phase: 'ready',
    reaches: 'ready',
    after,
    async run(context) {
      await awaitNode(context, name);
      if (settings.kubernetes.kubeProxy.mode !== 'none') await awaitKubeProxyOn(context, name);
      await podNetworkOf(settings).readiness?.wait(context, name);
    },
  });
}

/** Plans labels, taints, the wait until each node works, and leftover cordons. Gives each node's wait, if it has one. */
export function planReadiness(planning: Planning, after: After): Map<Machine, StepRef> {
  const { builder, observed, machines, inLimit } = planning;
  const waits = new Map<Machine, StepRef>();
  for (const machine of machines.filter((each) => inLimit(each.name) && isNode(each))) {
    const { name } = machine;
    const node = isJoined(planning, machine) ? observed.cluster?.nodes.get(name) : undefined;
    planLabelsAndTaints(planning, machine, node);
    const reason = reasonToWait(planning, node);
    if (reason !== undefined) waits.set(machine, readyStep(planning, name, reason, after));
    if (node?.cordonedByUs && builder.reaching('uncordoned', name).length === 0)
      uncordonStep(planning, name, 'uncordon', 'an earlier run left it cordoned');
  }
  return waits;
}
