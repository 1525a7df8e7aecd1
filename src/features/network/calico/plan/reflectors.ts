import type { NodeState } from '../../../../observe/observed.js';
import type { After, NewStep, Planning } from '../../../../planning/builder.js';
import type { PlanInputs } from '../../../../planning/inputs.js';
import { joiningHostsOf } from '../../../../planning/members.js';
import { drainStep, uncordonStep } from '../../../../planning/steps/drain.js';
import { calicoNode, REFLECTOR_PEERING } from '../observe.js';
import { DEFAULT_CLUSTER_ID } from '../peers.js';
import { addPeering, demote, promote, removePeering, turnMeshOff, turnMeshOn } from '../run/routing.js';
import { isReflector, isUnconfirmed } from '../sessions.js';

export interface Goal {
  /** Node names; none for a mesh. */
  reflectors: string[];
  /** Whether routes depend on BGP while this is done. */
  usesBgp: boolean;
  leaving: ReadonlySet<string>;
}

/** The nodes whose labels and annotations will last; a host that joins again gets a new Node. */
export function standingNodes(inputs: PlanInputs): NodeState[] {
  const joining = new Set(joiningHostsOf(inputs).map(({ name }) => name));
  return [...(inputs.observed.cluster?.nodes.values() ?? [])].filter(({ name }) => !joining.has(name));
}

export function hasPeering({ observed }: PlanInputs): boolean {
  return observed.cluster?.calico?.peers.some(({ metadata }) => metadata.name === REFLECTOR_PEERING) ?? false;
}

/** A node loses its routes for a moment when its role changes, so it is empty until it has its new sessions. */
function planRole(planning: Planning, goal: Goal, host: string, step: NewStep & { after: After }): After {
  const { builder, observed } = planning;
  const node = standingNodes(planning).find(({ name }) => name === host);
  const drained =
    goal.usesBgp && node && observed.cluster?.calico
      ? drainStep(planning, host, { name: 'drain-reflector', reason: 'its BGP sessions start anew', after: step.after })
      : undefined;
  const changed = builder.chain(host, step);
  const ours = node?.cordonedByUs === true || (drained !== undefined && node?.cordoned === false);
  return [
    ours && !goal.leaving.has(host) ? uncordonStep(planning, host, 'uncordon-reflector', 'it has its routes') : changed,
  ];
}

function rolesToChange(inputs: PlanInputs, { reflectors }: Goal): { rising: string[]; falling: string[]; id: string } {
  const nodes = standingNodes(inputs);
  const id =
    inputs.settings.network.calico?.clusterId ??
    nodes.filter(isReflector).map(calicoNode)[0]?.clusterId ??
    DEFAULT_CLUSTER_ID;
  const serves = (node: NodeState): boolean => {
    const { clusterId, labelled } = calicoNode(node);
    return clusterId === id && labelled && !isUnconfirmed(node);
  };
  const isMarked = (node: NodeState): boolean => isReflector(node) || isUnconfirmed(node);
  return {
    id,
    rising: reflectors.filter((name) => !nodes.some((node) => node.name === name && serves(node))),
    falling: nodes.filter((node) => isMarked(node) && !reflectors.includes(node.name)).map(({ name }) => name),
  };
}

/** New routes are always up before old ones go, and one node changes at a time. Gives the last step. */
export function planReflectors(planning: Planning, goal: Goal, first: After): After {
  const { builder, observed } = planning;
  const { reflectors, usesBgp, leaving } = goal;
  const { rising, falling, id } = rolesToChange(planning, goal);
  const mayChange = (name: string): boolean =>
    leaving.has(name) ||
    (planning.inLimit(name) && (observed.hosts.get(name)?.facts !== undefined || falling.includes(name)));
  const held = [...rising, ...falling].filter((name) => !mayChange(name));
  if (held.length > 0) {
    builder.warnings.push({
      code: 'calico-deferred',
      message: `The route reflectors do not match the file yet, because this run may not change ${held.join(', ')}.`,
      next: 'Run apply without a limit once all hosts answer, and with --prune for a host that is not in the file.',
    });
    if (held.length === rising.length + falling.length) return [];
  }
  let after = first;
  const phase = 'network';
  const then = (step: Omit<NewStep, 'phase'>): void =>
    void (after = [builder.add(null, { ...step, phase, after: [...after, ...(step.after ?? [])] })]);

  if (reflectors.length > 0 && !hasPeering(planning))
    then({
      name: 'bgp-peering',
      title: 'Peer every node with the route reflectors',
      reason: 'the file names reflectors',
      run: addPeering,
    });
  // The peering goes last, so it is what shows a later run that the way back is unfinished.
  const toMesh = reflectors.length === 0 && (falling.length > 0 || hasPeering(planning));
  if (toMesh)
    then({
      name: 'bgp-mesh-on',
      title: 'Turn the BGP mesh on',
      reason: 'no route reflector is to remain',
      run: (context) => turnMeshOn(context, usesBgp),
    });
  for (const host of rising.filter(mayChange)) {
    after = planRole(planning, goal, host, {
      ...{ name: 'reflector', title: 'Make it a route reflector', reason: 'the file names it', phase, after },
      run: (context) => promote(context, host, id),
    });
  }
  const complete = rising.every(mayChange);
  for (const host of complete ? falling.filter(mayChange) : []) {
    after = planRole(planning, goal, host, {
      ...{
        name: 'reflector-off',
        title: 'Make it an ordinary BGP node',
        reason: 'it is no longer a route reflector',
        phase,
        after,
      },
      run: (context) => demote(context, host, usesBgp),
    });
  }
  if (reflectors.length > 0 && complete && (observed.cluster?.calico?.mesh ?? true)) {
    const joins = joiningHostsOf(planning).flatMap(({ name }) => builder.tail(name));
    then({
      name: 'bgp-mesh-off',
      title: 'Turn the BGP mesh off',
      reason: 'once the reflectors have all their sessions',
      after: joins,
      run: turnMeshOff,
    });
  }
  if (toMesh && held.length === 0)
    then({
      name: 'bgp-peering-off',
      title: 'Remove the peering with route reflectors',
      reason: 'there are none',
      run: removePeering,
    });
  return after === first ? [] : after;
}
