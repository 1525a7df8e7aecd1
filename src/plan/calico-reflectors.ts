import { DEFAULT_CLUSTER_ID } from '../components/calico/peers.js';
import { isReflector } from '../components/calico/sessions.js';
import { REFLECTOR_PEERING } from '../observe/calico.js';
import type { NodeState } from '../observe/observed.js';
import { addPeering, demote, promote, removePeering, turnMeshOff, turnMeshOn } from '../procedures/calico-routing.js';
import type { After, StepDraft } from './draft.js';
import { drainStep, uncordonStep } from './node-update.js';
import { newcomersOf, type World } from './world.js';

export interface Goal {
  /** Node names; none for a mesh. */
  reflectors: string[];
  /** Whether routes depend on BGP while this is done. */
  usesBgp: boolean;
  leaving: ReadonlySet<string>;
}

/** The nodes whose marks will last; a host that joins again gets a new Node. */
export function standingNodes(world: World): NodeState[] {
  const joining = new Set(newcomersOf(world).map(({ name }) => name));
  return [...(world.observed.cluster?.nodes.values() ?? [])].filter(({ name }) => !joining.has(name));
}

export function hasPeering({ observed }: World): boolean {
  return observed.cluster?.calico?.peers.some(({ metadata }) => metadata.name === REFLECTOR_PEERING) ?? false;
}

/** A node loses its routes for a moment when its role changes, so it is empty until it has its new sessions. */
function planRole(world: World, goal: Goal, host: string, step: StepDraft & { after: After }): After {
  const { draft, observed } = world;
  const node = standingNodes(world).find(({ name }) => name === host);
  const drained =
    goal.usesBgp && node && observed.cluster?.calico
      ? drainStep(world, host, { name: 'drain-reflector', reason: 'its BGP sessions start anew', after: step.after })
      : undefined;
  const changed = draft.chain(host, step);
  const ours = node?.cordonedByUs === true || (drained !== undefined && node?.cordoned === false);
  return [
    ours && !goal.leaving.has(host) ? uncordonStep(world, host, 'uncordon-reflector', 'it has its routes') : changed,
  ];
}

function rolesToChange(world: World, { reflectors }: Goal): { rising: string[]; falling: string[]; id: string } {
  const nodes = standingNodes(world);
  const id =
    world.settings.network.calico?.clusterId ?? nodes.find(isReflector)?.calico?.clusterId ?? DEFAULT_CLUSTER_ID;
  const serves = ({ calico }: NodeState): boolean => calico?.clusterId === id && calico.labelled && !calico.unconfirmed;
  const isMarked = (node: NodeState): boolean => isReflector(node) || node.calico?.unconfirmed === true;
  return {
    id,
    rising: reflectors.filter((name) => !nodes.some((node) => node.name === name && serves(node))),
    falling: nodes.filter((node) => isMarked(node) && !reflectors.includes(node.name)).map(({ name }) => name),
  };
}

/** New routes are always up before old ones go, and one node changes at a time. Gives the last step. */
export function planReflectors(world: World, goal: Goal, first: After): After {
  const { draft, observed } = world;
  const { reflectors, usesBgp, leaving } = goal;
  const { rising, falling, id } = rolesToChange(world, goal);
  const mayChange = (name: string): boolean =>
    leaving.has(name) ||
    (world.inLimit(name) && (observed.hosts.get(name)?.facts !== undefined || falling.includes(name)));
  const held = [...rising, ...falling].filter((name) => !mayChange(name));
  if (held.length > 0) {
    draft.warnings.push({
      code: 'calico-deferred',
      message: `The route reflectors do not match the file yet, because this run may not change ${held.join(', ')}.`,
      next: 'Run apply without a limit once all hosts answer, and with --prune for a host that is not in the file.',
    });
    if (held.length === rising.length + falling.length) return [];
  }
  let after = first;
  const phase = 'network';
  const then = (step: Omit<StepDraft, 'phase'>): void =>
    void (after = [draft.add(null, { ...step, phase, after: [...after, ...(step.after ?? [])] })]);

  if (reflectors.length > 0 && !hasPeering(world))
    then({
      name: 'bgp-peering',
      title: 'Peer every node with the route reflectors',
      reason: 'the file names reflectors',
      run: addPeering,
    });
  // The peering goes last, so it is what shows a later run that the way back is unfinished.
  const toMesh = reflectors.length === 0 && (falling.length > 0 || hasPeering(world));
  if (toMesh)
    then({
      name: 'bgp-mesh-on',
      title: 'Turn the BGP mesh on',
      reason: 'no route reflector is to remain',
      run: (context) => turnMeshOn(context, usesBgp),
    });
  for (const host of rising.filter(mayChange)) {
    after = planRole(world, goal, host, {
      ...{ name: 'reflector', title: 'Make it a route reflector', reason: 'the file names it', phase, after },
      run: (context) => promote(context, host, id),
    });
  }
  const complete = rising.every(mayChange);
  for (const host of complete ? falling.filter(mayChange) : []) {
    after = planRole(world, goal, host, {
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
    const joins = newcomersOf(world).flatMap(({ name }) => draft.tail(name));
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
