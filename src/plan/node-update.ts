import { KUBELET_CONFIG } from '../cluster/layout.js';
import type { Component, Unit } from '../components/component.js';
import { containerdComponent } from '../components/containerd.js';
import { kubeletComponent } from '../components/kubelet.js';
import type { Machine } from '../components/machine.js';
import { podNetworkComponent } from '../components/pod-network.js';
import { disturbances, textDiff } from '../components/reconcile.js';
import { drain } from '../procedures/drain.js';
import { isWorking } from '../procedures/health.js';
import { updateNode, type NodeWork } from '../procedures/node-update.js';
import { releasingOnFailure, uncordon } from '../procedures/nodes.js';
import { fixedSettingProblems, settingChanges, staleCheckpoints } from './blast-radius.js';
import { summarise, type After } from './draft.js';
import { installedVersion } from './installed.js';
import type { Stage } from './stages.js';
import { stopoverChanges } from './stopover-node.js';
import { type World } from './world.js';

export { installedVersion };

export interface NodeUpdate extends NodeWork {
  machine: Machine;
  /** Whether the kubelet's or the runtime's version changes, which needs an empty node. */
  upgrades: boolean;
  /** Why the node must be empty, if it must. */
  drainReason?: string;
  /** Whether it must wait its turn. */
  disturbs: boolean;
}

/** A node's place in a rollout. */
export interface Turn {
  /** Tells the steps of one stage from those of another. */
  suffix: string;
  after: After;
}

export function nodeComponents({ settings, materials, observed }: World, machine: Machine): Component[] {
  const kubelet = kubeletComponent(machine, settings, true);
  // A kubelet registers only when it starts.
  const gone = observed.cluster && !observed.cluster.nodes.has(machine.name) ? 'its Node is gone' : undefined;
  const edited = machine.facts.editedKubeletConfig ? `${KUBELET_CONFIG} was changed by hand` : gone;
  const outrun = ({ name }: Unit): string | undefined => {
    const found = machine.facts.evidence?.findings.find(
      ({ kind, details }) => kind === 'stale-unit' && details[0] === name,
    );
    return found && `${found.details[1] ?? ''} changed after ${name} started`;
  };
  const withStale = (component: Component, reason?: string): Component => ({
    ...component,
    units: component.units.map((unit) => ({ ...unit, stale: reason ?? outrun(unit) })),
  });
  return [
    withStale(containerdComponent(machine, settings, materials)),
    withStale(kubelet, edited),
    podNetworkComponent(machine, settings, true),
  ];
}

export function nodeUpdateOf(world: World, machine: Machine, stopover?: Stage): NodeUpdate | undefined {
  const { draft, settings } = world;
  const before = draft.installedOn(machine);
  const candidates =
    stopover === undefined
      ? nodeComponents(world, machine).map((component) => draft.change(machine, component))
      : stopoverChanges(world, machine, stopover);
  const changes = candidates.filter((change) => change !== undefined);
  if (changes.length === 0) return undefined;
  const edited = stopover === undefined ? machine.facts.editedKubeletConfig : undefined;
  const kubelet = changes.find(({ component }) => component.name === 'kubelet');
  if (edited && kubelet) kubelet.diff += textDiff(KUBELET_CONFIG, edited.actual, edited.generated);
  const after = draft.installedOn(machine);
  const moves = (program: 'kubelet' | 'containerd'): boolean =>
    (installedVersion(before, program) ?? installedVersion(after, program)) !== installedVersion(after, program);
  const upgrades = moves('kubelet') || moves('containerd');
  const altered = settingChanges(
    machine,
    before,
    changes.map(({ component }) => component),
  );
  draft.problems.push(...fixedSettingProblems(machine, altered));
  const risky = altered.filter(({ radius }) => radius !== 'live').map(({ of, name }) => `${of}'s ${name} changes`);
  return {
    machine,
    changes,
    upgrades,
    drainReason: upgrades ? 'its kubelet or runtime is upgraded' : summarise(risky) || undefined,
    checkpoints: staleCheckpoints(altered),
    wasReady: world.observed.cluster?.nodes.get(machine.name)?.ready,
    newKubelet: moves('kubelet'),
    restoresConfig: edited !== undefined,
    version: installedVersion(after, 'kubelet') ?? settings.kubernetes.version,
    disturbs: upgrades || changes.some((change) => change.resumed || disturbances(change).length > 0),
  };
}

/** Refuses early to drain a node whose pods can never be evicted. */
export function drainStep(
  { draft, observed, settings, mayLoseData = false }: World,
  host: string,
  options: { name: string; reason: string; after: After },
): string | undefined {
  const { enabled, whenBlocked } = settings.upgrade.drain;
  const node = observed.cluster?.nodes.get(host);
  // Pods have nowhere to go from the only node, and cannot stop on one that is down.
  if (!enabled || !node || !isWorking(node, 'none') || observed.cluster?.nodes.size === 1) return undefined;
  for (const { name } of whenBlocked === 'fail'
    ? (observed.cluster?.budgets ?? []).filter(({ nodes }) => nodes.includes(host))
    : []) {
    const message = `The PodDisruptionBudget ${name} allows no eviction although all its pods are healthy, so ${host} cannot be drained.`;
    if (draft.problems.some((problem) => problem.message === message)) continue;
    draft.problems.push({
      code: 'drain-blocked',
      host,
      message,
      next: 'Add replicas or relax the budget. To bypass it, set upgrade.drain.whenBlocked to delete.',
    });
  }
  if (!draft.vacated.has(host)) draft.vacated.set(host, 'drained');
  return draft.chain(host, {
    ...options,
    title: 'Cordon and drain the node',
    phase: 'drain',
    run: (context) => drain(context, host, mayLoseData),
  });
}

export function uncordonStep({ draft }: World, host: string, name: string, reason: string): string {
  return draft.chain(host, {
    name,
    title: "Release Kubewright's cordon",
    reason,
    phase: 'drain',
    run: (context) => uncordon(context, host),
  });
}

/** Drains the node if the update needs it, adds the step that `work` plans, and releases the node. Gives the last step. */
export function aroundDrain(
  world: World,
  { machine: { name: host }, drainReason: reason }: NodeUpdate,
  { suffix, after }: Turn,
  work: () => string | undefined,
): string | undefined {
  const drained = reason === undefined ? undefined : drainStep(world, host, { name: `drain${suffix}`, reason, after });
  const updated = work();
  const node = world.observed.cluster?.nodes.get(host);
  const ours = node?.cordonedByUs === true || (drained !== undefined && node?.cordoned === false);
  return ours ? uncordonStep(world, host, `uncordon${suffix}`, 'the node is Ready again') : updated;
}

export function planNodeUpdate(world: World, update: NodeUpdate, turn: Turn): string | undefined {
  const { machine, changes, version, upgrades } = update;
  const { name: host } = machine;
  const restarts = changes.flatMap(disturbances);
  const runtime = installedVersion(world.draft.installedOn(machine), 'containerd') ?? '';
  world.draft.touched.add(host);
  return aroundDrain(world, update, turn, () =>
    world.draft.chain(host, {
      name: `update${turn.suffix}`,
      title: upgrades
        ? `Upgrade ${update.newKubelet ? `the node to ${version}` : `containerd to ${runtime}`}`
        : `Update ${changes.map(({ component }) => component.title).join(' and ')}`,
      reason: summarise(changes.flatMap(({ reasons }) => reasons)),
      phase: 'nodes',
      diff: changes.map(({ diff }) => diff).join(''),
      ...(restarts.length > 0 && { restarts }),
      after: [
        ...turn.after,
        ...world.draft.fetches(
          machine,
          changes.flatMap(({ programs }) => programs),
        ),
      ],
      run: (context) => releasingOnFailure(context, host, () => updateNode(context, host, update)),
    }),
  );
}
