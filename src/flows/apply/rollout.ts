import { isSame } from '../../base/digest.js';
import { hasRole, isNode } from '../../cluster/settings.js';
import { isBehind } from '../../cluster/versions.js';
import type { Machine } from '../../components/machine.js';
import type { After, Planning, StepRef } from '../../planning/builder.js';
import { installedVersion } from '../../planning/installed.js';
import { controlPlanesOf, membersOf } from '../../planning/members.js';
import { batchesOf, type Stage } from '../../planning/upgrade-path.js';
import type { KubeadmHost } from '../../procedures/cluster-config.js';
import { awaitNode } from '../../procedures/health.js';
import { nodeCheckStep, rolloutProof } from '../phases/checks.js';
import { planEtcdUpdate } from '../phases/etcd-update.js';
import { aroundDrain, nodeUpdateOf, planNodeUpdate, type NodeUpdate } from '../phases/node-update.js';
import { recordAt, withoutDropped } from './intermediate-settings.js';
import type { Rollout } from './rollout-state.js';
import { planUpgradeStart } from './upgrade-start.js';

/** Each batch is proved before the next starts. A step between them keeps the edges from growing with the square of their size. */
function planWorkers(planning: Planning, updates: NodeUpdate[], suffix: string, first: After): After {
  const { builder, settings } = planning;
  const workers = settings.hosts.filter((host) => isNode(host) && !hasRole(host, 'control-plane')).length;
  let after = first;
  // The batch at which an earlier run stopped may be the first sign of a bad change.
  const updated = new Set(updates.map(({ machine }) => machine.name));
  const owed = membersOf(planning).nodes.filter(
    ({ name, facts }) => facts.unproven && !updated.has(name) && !builder.proved.has(name),
  );
  if (updates.length > 0 && owed.length > 0)
    after = [...after, ...owed.map(({ name }) => nodeCheckStep(planning, name, `-resumed${suffix}`, first))];
  // Nodes that an earlier run left in the middle come first, so that no more are out of service than a batch.
  const isUnderWay = ({ machine, changes }: NodeUpdate): number =>
    Number(
      changes.some(({ resumed }) => resumed) ||
        machine.facts.unproven === true ||
        planning.observed.cluster?.nodes.get(machine.name)?.cordonedByUs === true,
    );
  for (const [index, batch] of batchesOf(
    updates.toSorted((left, right) => isUnderWay(right) - isUnderWay(left)),
    settings.upgrade.batch,
    workers,
  ).entries()) {
    const done = batch.map((update) => planNodeUpdate(planning, update, { suffix, after }));
    const names = batch.map(({ machine }) => machine.name);
    const [alone] = names.length === 1 ? names : [];
    if (alone !== undefined) {
      after = [nodeCheckStep(planning, alone, suffix, done) ?? done[0]];
      continue;
    }
    const proof = rolloutProof(planning, names);
    after = [
      builder.add(null, {
        name: `batch-${index + 1}${suffix}`,
        title: `Check batch ${index + 1}`,
        reason: 'pods must work on its nodes',
        phase: 'check',
        after: done,
        async run(context) {
          for (const { machine, wasReady } of batch) await awaitNode(context, machine.name, { wasReady });
          await proof?.(context);
        },
      }),
    ];
  }
  return after;
}

/** A control plane that can run kubeadm for the cluster, once all of them have the same settings and one is in the limit. */
export function kubeadmHostOf({ planning, controlPlanes, fleet }: Rollout): KubeadmHost | undefined {
  const all = controlPlanesOf(planning).filter(({ name }) => !planning.observed.hosts.get(name)?.unlisted);
  const machine = all.find(({ name }) => planning.inLimit(name));
  if (!machine) return undefined;
  const record = controlPlanes.recordOf(machine);
  const agree = all.every((other) => isSame(controlPlanes.recordOf(other), record));
  return agree &&
    !fleet.some(({ changeable, apiServer }) => !changeable && isBehind(apiServer, record.kubernetes.version))
    ? { machine, record }
    : undefined;
}

/** Names as much of a stage as tells it from the others. */
function suffixOf(stage: Stage, stages: Stage[]): string {
  const peers = stages.filter(({ kubernetes }) => kubernetes === stage.kubernetes);
  const parts = (['etcd', 'containerd'] as const)
    .filter((name) => peers.some((other) => other[name] !== stage[name]))
    .map((name) => `-${name}-${stage[name]}`);
  return `-${stage.kubernetes}${parts.join('')}`;
}

function planStage(rollout: Rollout, stage: Stage, first: After): After {
  const { planning, stages, controlPlanes, wide, record } = rollout;
  const last = stage === stages.at(-1);
  const suffix = last ? '' : suffixOf(stage, stages);
  const { nodes, etcdHosts } = membersOf(planning);
  let after = first;
  const then = (step: StepRef | undefined): void => {
    if (step) after = [step];
  };
  const updateOf = (machine: Machine): NodeUpdate | undefined =>
    nodeUpdateOf(planning, machine, last ? undefined : stage);
  /** An update that disturbs nothing waits for nobody. */
  const queued = (update: NodeUpdate | undefined): NodeUpdate[] => {
    if (update?.disturbs === false) planNodeUpdate(planning, update, { suffix, after: stages.length > 1 ? after : [] });
    return update?.disturbs ? [update] : [];
  };

  const isBehindStage = (machine: Machine): boolean =>
    isBehind(installedVersion(planning.builder.installedOn(machine), 'kubelet'), stage.kubernetes);

  for (const machine of etcdHosts) {
    if (last || isBehind(installedVersion(planning.builder.installedOn(machine), 'etcd'), stage.etcd))
      then(planEtcdUpdate(planning, machine, stage.etcd, { name: `etcd${suffix}`, after }));
  }
  for (const machine of nodes.filter(({ facts }) => facts.controlPlane)) {
    const wanted = last ? record : recordAt(withoutDropped(controlPlanes.recordOf(machine), record), stage);
    const [node] = queued(updateOf(machine));
    const roll = (): StepRef | undefined =>
      controlPlanes.roll(machine, wanted, { name: `control-plane${suffix}`, after, node });
    then(node ? aroundDrain(planning, node, { suffix, after }, roll) : roll());
    const isOwed =
      machine.facts.unproven === true && !planning.builder.proved.has(machine.name) && nodes.some(isBehindStage);
    if (node ?? isOwed) then(nodeCheckStep(planning, machine.name, suffix, after));
  }
  const kubeadmHost = kubeadmHostOf(rollout);
  if (kubeadmHost) {
    then(wide.configStep(kubeadmHost, after, suffix));
    then(wide.kubeProxyStep(kubeadmHost, after, suffix));
    then(wide.network.upgrade?.(last ? undefined : stage.kubernetes, after, suffix));
  }
  return planWorkers(
    planning,
    nodes.filter(({ facts }) => !facts.controlPlane).flatMap((machine) => queued(updateOf(machine))),
    suffix,
    after,
  );
}

/** Brings the hosts that are already in the cluster to the file's versions and settings. Gives the steps that end it. */
export function planRollout(rollout: Rollout, first: After): After {
  const { planning, keys, controlPlanes } = rollout;
  let after = planUpgradeStart(rollout, [...first, ...(rollout.wide.network.fetch?.(rollout.stages) ?? [])]);
  for (const machine of keys.spreads ? controlPlanesOf(planning).filter(({ name }) => planning.inLimit(name)) : []) {
    const present = controlPlanes.recordOf(machine);
    const spread = controlPlanes.roll(
      machine,
      { ...present, keys: keys.reading(present.keys) },
      { name: 'read-key', after, createdKey: keys.created },
    );
    if (spread) after = [spread];
  }
  for (const stage of rollout.stages) after = planStage(rollout, stage, after);
  return after;
}
