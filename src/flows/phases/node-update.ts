import { KUBELET_CONFIG } from '../../cluster/layout.js';
import type { Component, Unit } from '../../components/component.js';
import { containerdComponent } from '../../components/containerd.js';
import { kubeletComponent, OWN_RESOLVER } from '../../components/kubelet.js';
import type { Machine } from '../../components/machine.js';
import { disturbances, textDiff } from '../../components/reconcile.js';
import { podNetworkOf } from '../../features/network/index.js';
import { summarise, type After, type Planning, type StepRef } from '../../planning/builder.js';
import type { PlanInputs } from '../../planning/inputs.js';
import { installedVersion } from '../../planning/installed.js';
import { fixedSettingProblems, settingChanges, staleCheckpoints } from '../../planning/safety/blast-radius.js';
import { drainStep, uncordonStep } from '../../planning/steps/drain.js';
import type { Stage } from '../../planning/upgrade-path.js';
import { updateNode, type NodeWork } from '../../procedures/node-update.js';
import { releasingOnFailure } from '../../procedures/nodes.js';
import { intermediateChanges } from './intermediate-node.js';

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

export function nodeComponents({ settings, localFiles, observed }: PlanInputs, machine: Machine): Component[] {
  const kubelet = kubeletComponent(machine, settings, true);
  // A kubelet registers only when it starts.
  const gone = observed.cluster && !observed.cluster.nodes.has(machine.name) ? 'its Node is gone' : undefined;
  const edited = machine.facts.editedKubeletConfig ? `${KUBELET_CONFIG} was changed by hand` : gone;
  const outrun = ({ name }: Unit): string | undefined => {
    const found = machine.facts.evidence?.findings.find(
      ({ kind, details }) => (kind === 'stale-unit' || kind === 'socket-missing') && details[0] === name,
    );
    return (
      found &&
      `${found.details[1] ?? ''} ${found.kind === 'stale-unit' ? 'changed' : 'was deleted'} after ${name} started`
    );
  };
  const withStale = (component: Component, reason?: string): Component => ({
    ...component,
    units: component.units.map((unit) => ({ ...unit, stale: reason ?? outrun(unit) })),
  });
  return [
    withStale(containerdComponent(machine, settings, localFiles)),
    withStale(kubelet, edited),
    podNetworkOf(settings).component(machine, settings, true),
  ];
}

export function nodeUpdateOf(planning: Planning, machine: Machine, intermediate?: Stage): NodeUpdate | undefined {
  const { builder, settings } = planning;
  const before = builder.installedOn(machine);
  const candidates =
    intermediate === undefined
      ? nodeComponents(planning, machine).map((component) => builder.recordChange(machine, component))
      : intermediateChanges(planning, machine, intermediate);
  const changes = candidates.filter((change) => change !== undefined);
  if (changes.length === 0) return undefined;
  const edited = intermediate === undefined ? machine.facts.editedKubeletConfig : undefined;
  const kubelet = changes.find(({ component }) => component.name === 'kubelet');
  if (edited && kubelet) kubelet.diff += textDiff(KUBELET_CONFIG, edited.actual, edited.generated);
  const after = builder.installedOn(machine);
  const moves = (program: 'kubelet' | 'containerd'): boolean =>
    (installedVersion(before, program) ?? installedVersion(after, program)) !== installedVersion(after, program);
  const upgrades = moves('kubelet') || moves('containerd');
  const altered = settingChanges(
    machine,
    before,
    changes.map(({ component }) => component),
  );
  builder.problems.push(...fixedSettingProblems(machine, altered));
  const changesResolver =
    planning.observed.cluster?.dns !== undefined &&
    (altered.some(({ name }) => name === 'resolvConf') ||
      before.files[OWN_RESOLVER]?.content !== after.files[OWN_RESOLVER]?.content);
  builder.changesResolver ||= changesResolver;
  const risky = altered.filter(({ radius }) => radius !== 'live').map(({ of, name }) => `${of}'s ${name} changes`);
  return {
    machine,
    changes,
    upgrades,
    changesResolver,
    drainReason: upgrades ? 'its kubelet or runtime is upgraded' : summarise(risky) || undefined,
    checkpoints: staleCheckpoints(altered),
    wasReady: planning.observed.cluster?.nodes.get(machine.name)?.ready,
    newKubelet: moves('kubelet'),
    restoresConfig: edited !== undefined,
    version: installedVersion(after, 'kubelet') ?? settings.kubernetes.version,
    disturbs: upgrades || changes.some((change) => change.resumed || disturbances(change).length > 0),
  };
}

/** Drains the node if the update needs it, adds the step that `work` plans, and releases the node. Gives the last step. */
export function aroundDrain(
  planning: Planning,
  { machine: { name: host }, drainReason: reason }: NodeUpdate,
  { suffix, after }: Turn,
  work: () => StepRef | undefined,
): StepRef | undefined {
  const drained =
    reason === undefined ? undefined : drainStep(planning, host, { name: `drain${suffix}`, reason, after });
  const updated = work();
  const node = planning.observed.cluster?.nodes.get(host);
  const ours = node?.cordonedByUs === true || (drained !== undefined && node?.cordoned === false);
  return ours ? uncordonStep(planning, host, `uncordon${suffix}`, 'the node is Ready again') : updated;
}

export function planNodeUpdate(planning: Planning, update: NodeUpdate, turn: Turn): StepRef | undefined {
  const { machine, changes, version, upgrades } = update;
  const { name: host } = machine;
  const restarts = changes.flatMap(disturbances);
  const runtime = installedVersion(planning.builder.installedOn(machine), 'containerd') ?? '';
  planning.builder.touched.add(host);
  return aroundDrain(planning, update, turn, () =>
    planning.builder.chain(host, {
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
        ...planning.builder.fetches(
          machine,
          changes.flatMap(({ programs }) => programs),
        ),
      ],
      run: (context) => releasingOnFailure(context, host, () => updateNode(context, host, update)),
    }),
  );
}
