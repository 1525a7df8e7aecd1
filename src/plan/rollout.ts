import { isSame } from '../base/digest.js';
import { hasRole, isNode } from '../cluster/settings.js';
import { isBehind } from '../cluster/versions.js';
import type { Machine } from '../components/machine.js';
import type { ControlPlaneRecord } from '../observe/records.js';
import { type Speaker } from '../procedures/cluster-config.js';
import { awaitNode } from '../procedures/health.js';
import type { ClusterWide } from './cluster-wide.js';
import type { ControlPlanes } from './control-plane.js';
import type { After } from './draft.js';
import { planEtcdUpdate } from './etcd-update.js';
import type { KeyPlan } from './keys.js';
import { aroundDrain, installedVersion, nodeUpdateOf, planNodeUpdate, type NodeUpdate } from './node-update.js';
import { nodeCheckStep, rolloutProof } from './proofs.js';
import type { Versions } from './skew.js';
import { batchesOf, type Stage } from './stages.js';
import { controlPlanesOf, membersOf, type World } from './world.js';
import { recordAt, withoutDropped } from './stopover-settings.js';
import { planUpgradeStart } from './upgrade-start.js';

export interface Rollout {
  world: World;
  fleet: Versions[];
  stages: Stage[];
  /** The control planes' settings at the end. */
  record: ControlPlaneRecord;
  keys: KeyPlan;
  controlPlanes: ControlPlanes;
  wide: ClusterWide;
}

/** Each batch is proved before the next starts. A step between them keeps the edges from growing with the square of their size. */
function planWorkers(world: World, updates: NodeUpdate[], suffix: string, first: After): After {
  const { draft, settings } = world;
  const workers = settings.hosts.filter((host) => isNode(host) && !hasRole(host, 'control-plane')).length;
  let after = first;
  // The batch at which an earlier run stopped may be the first sign of a bad change.
  const updated = new Set(updates.map(({ machine }) => machine.name));
  const owed = membersOf(world).nodes.filter(
    ({ name, facts }) => facts.unproven && !updated.has(name) && !draft.proved.has(name),
  );
  if (updates.length > 0 && owed.length > 0)
    after = [...after, ...owed.map(({ name }) => nodeCheckStep(world, name, `-resumed${suffix}`, first))];
  // Nodes that an earlier run left in the middle come first, so that no more are out of service than a batch.
  const isUnderWay = ({ machine, changes }: NodeUpdate): number =>
    Number(
      changes.some(({ resumed }) => resumed) ||
        machine.facts.unproven === true ||
        world.observed.cluster?.nodes.get(machine.name)?.cordonedByUs === true,
    );
  for (const [index, batch] of batchesOf(
    updates.toSorted((left, right) => isUnderWay(right) - isUnderWay(left)),
    settings.upgrade.batch,
    workers,
  ).entries()) {
    const done = batch.map((update) => planNodeUpdate(world, update, { suffix, after }));
    const names = batch.map(({ machine }) => machine.name);
    const [alone] = names.length === 1 ? names : [];
    if (alone !== undefined) {
      after = [nodeCheckStep(world, alone, suffix, done) ?? done[0]];
      continue;
    }
    const proof = rolloutProof(world, names);
    after = [
      draft.add(null, {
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

/** A control plane that can speak for the cluster, once all of them have the same settings and one is in the limit. */
export function speakerOf({ world, controlPlanes, fleet }: Rollout): Speaker | undefined {
  const all = controlPlanesOf(world).filter(({ name }) => !world.observed.hosts.get(name)?.stray);
  const machine = all.find(({ name }) => world.inLimit(name));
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
  const { world, stages, controlPlanes, wide, record } = rollout;
  const last = stage === stages.at(-1);
  const suffix = last ? '' : suffixOf(stage, stages);
  const { nodes, etcdHosts } = membersOf(world);
  let after = first;
  const then = (id: string | undefined): void => {
    if (id !== undefined) after = [id];
  };
  const updateOf = (machine: Machine): NodeUpdate | undefined => nodeUpdateOf(world, machine, last ? undefined : stage);
  /** An update that disturbs nothing waits for nobody. */
  const queued = (update: NodeUpdate | undefined): NodeUpdate[] => {
    if (update?.disturbs === false) planNodeUpdate(world, update, { suffix, after: stages.length > 1 ? after : [] });
    return update?.disturbs ? [update] : [];
  };

  const isBehindStage = (machine: Machine): boolean =>
    isBehind(installedVersion(world.draft.installedOn(machine), 'kubelet'), stage.kubernetes);

  for (const machine of etcdHosts) {
    if (last || isBehind(installedVersion(world.draft.installedOn(machine), 'etcd'), stage.etcd))
      then(planEtcdUpdate(world, machine, stage.etcd, { name: `etcd${suffix}`, after }));
  }
  for (const machine of nodes.filter(({ facts }) => facts.controlPlane)) {
    const wanted = last ? record : recordAt(withoutDropped(controlPlanes.recordOf(machine), record), stage);
    const [node] = queued(updateOf(machine));
    const roll = (): string | undefined =>
      controlPlanes.roll(machine, wanted, { name: `control-plane${suffix}`, after, node });
    then(node ? aroundDrain(world, node, { suffix, after }, roll) : roll());
    const isOwed =
      machine.facts.unproven === true && !world.draft.proved.has(machine.name) && nodes.some(isBehindStage);
    if (node ?? isOwed) then(nodeCheckStep(world, machine.name, suffix, after));
  }
  const speaker = speakerOf(rollout);
  if (speaker) {
    then(wide.configStep(speaker, after, suffix));
    then(wide.kubeProxyStep(speaker, after, suffix));
    then(wide.calico.stageStep(last ? undefined : stage.kubernetes, after, suffix));
  }
  return planWorkers(
    world,
    nodes.filter(({ facts }) => !facts.controlPlane).flatMap((machine) => queued(updateOf(machine))),
    suffix,
    after,
  );
}

/** Brings the hosts that are already in the cluster to the file's versions and settings. Gives the steps that end it. */
export function planRollout(rollout: Rollout, first: After): After {
  const { world, keys, controlPlanes } = rollout;
  let after = planUpgradeStart(rollout, [...first, ...rollout.wide.calico.fetches(rollout.stages)]);
  for (const machine of keys.spreads ? controlPlanesOf(world).filter(({ name }) => world.inLimit(name)) : []) {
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
