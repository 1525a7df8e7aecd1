import { isNode } from '../cluster/settings.js';
import type { Machine } from '../components/machine.js';
import { marksChange, taintsOf, taintText } from '../components/node-marks.js';
import { awaitCalicoOn } from '../procedures/calico-health.js';
import { awaitKubeProxyOn, awaitNode, isWorking } from '../procedures/health.js';
import { markNode } from '../procedures/nodes.js';
import type { After } from './draft.js';
import { uncordonStep } from './node-update.js';
import { isJoined, type World } from './world.js';

function planNodeFinish(world: World, machine: Machine, after: After, released: boolean): string | undefined {
  const { draft, observed, settings } = world;
  const { name } = machine;
  const node = isJoined(world, machine) ? observed.cluster?.nodes.get(name) : undefined;
  const marks = node ? marksChange(machine, node) : { lines: [] as string[] };
  const evicting = taintsOf(machine).filter(
    (taint) => taint.effect === 'NoExecute' && marks?.lines.some((line) => line === `+taint ${taintText(taint)}`),
  );
  if (evicting.length > 0) draft.evictingTaints.set(name, evicting);
  if (marks) {
    const diff = marks.lines.length > 0 ? `--- node/${name}\n+++ node/${name}\n${marks.lines.join('\n')}\n` : '';
    draft.chain(name, {
      name: 'marks',
      title: 'Set labels and taints',
      reason: node ? 'they differ from the file' : 'a new node',
      phase: 'nodes',
      diff,
      run: (context) => markNode(context, machine),
    });
  }
  const proxied = settings.kubernetes.kubeProxy.mode !== 'none';
  const calico = settings.network.plugin === 'calico';
  const unwell =
    !node || !isWorking(node, settings.network.plugin)
      ? (node?.reason ?? 'a new node')
      : (proxied && !observed.cluster?.kubeProxy?.readyOn.has(name) && 'kube-proxy is not ready on it') ||
        (calico && !observed.cluster?.calico?.readyOn.has(name) && 'Calico is not ready on it');
  const ready =
    unwell === false
      ? undefined
      : draft.chain(name, {
          name: 'ready',
          title: 'Wait until the node is Ready',
          reason: unwell,
          phase: 'ready',
          after,
          async run(context) {
            await awaitNode(context, name);
            if (proxied) await awaitKubeProxyOn(context, name);
            if (calico) await awaitCalicoOn(context, name);
          },
        });
  if (ready !== undefined) draft.touched.add(name);
  if (node?.cordonedByUs && !released) uncordonStep(world, name, 'uncordon', 'an earlier run left it cordoned');
  return ready;
}

/** Labels, taints, leftover cordons, and the wait until each node works. Gives that wait for each node that has one. */
export function planFinish(world: World, after: After): Map<Machine, string> {
  const released = new Set(world.draft.steps.filter(({ id }) => id.includes('/uncordon')).map(({ host }) => host));
  const nodes = world.machines.filter((machine) => world.inLimit(machine.name) && isNode(machine));
  return new Map(
    nodes.flatMap((machine) =>
      [planNodeFinish(world, machine, after, released.has(machine.name)) ?? []]
        .flat()
        .map((id) => [machine, id] as const),
    ),
  );
}
