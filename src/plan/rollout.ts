import { isSame } from '../base/digest.js';
import { hasRole, isNode } from '../cluster/settings.js';
import { compareVersions, newest } from '../cluster/versions.js';
import { storePath } from '../components/component.js';
import { etcdComponent } from '../components/etcd.js';
import { kubernetesPrograms } from '../components/kubelet.js';
import type { Machine } from '../components/machine.js';
import type { ControlPlaneRecord } from '../observe/records.js';
import { noteInCluster, type Speaker } from '../procedures/cluster-config.js';
import { renewMember } from '../procedures/dedicated-etcd.js';
import { snapshot } from '../procedures/etcd-data.js';
import { awaitNode } from '../procedures/health.js';
import { stage as stagePrograms } from '../procedures/prepare.js';
import type { ClusterWide } from './cluster-wide.js';
import type { ControlPlanes } from './control-plane.js';
import type { After } from './draft.js';
import { planEtcdUpdate } from './etcd-update.js';
import type { KeyPlan } from './keys.js';
import {
  aroundDrain,
  installedVersion,
  nodeComponents,
  nodeUpdateOf,
  planNodeUpdate,
  type NodeUpdate,
} from './node-update.js';
import { imagesStep } from './prepare.js';
import type { Versions } from './skew.js';
import { batchesOf, type Stage } from './stages.js';
import { controlPlanesOf, isEtcdMember, isJoined, type World } from './world.js';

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

const GATHER_ABOVE = 20;

const isBehind = (version: string | undefined, target: string): boolean =>
  version !== undefined && compareVersions(version, target) < 0;

/** A control plane's settings at a stage on the way: as they are, but for the versions, which never go back. */
function recordAt(base: ControlPlaneRecord, { kubernetes, etcd }: Stage): ControlPlaneRecord {
  return {
    ...base,
    kubernetes: { ...base.kubernetes, version: newest(base.kubernetes.version, kubernetes) },
    versions: { ...base.versions, etcd: newest(base.versions.etcd, etcd) },
  };
}

/** Flags and gates that the file no longer has go at once, since a version on the way may refuse them. */
function withoutDropped(base: ControlPlaneRecord, { kubernetes: wanted }: ControlPlaneRecord): ControlPlaneRecord {
  const shared = <T>(present: Record<string, T> | undefined, kept: object = {}): Record<string, T> | undefined =>
    present && Object.fromEntries(Object.entries(present).filter(([name]) => name in kept));
  const kubernetes = { ...base.kubernetes, featureGates: shared(base.kubernetes.featureGates, wanted.featureGates) };
  for (const name of ['apiServer', 'controllerManager', 'scheduler'] as const) {
    kubernetes[name] &&= { ...kubernetes[name], args: shared(kubernetes[name].args, wanted[name]?.args) };
  }
  return { ...base, kubernetes };
}

function membersOf(world: World): { nodes: Machine[]; etcdHosts: Machine[] } {
  const changeable = world.machines.filter(({ name }) => world.inLimit(name));
  return {
    nodes: changeable.filter((machine) => isNode(machine) && isJoined(world, machine)),
    etcdHosts: changeable.filter((machine) => hasRole(machine, 'etcd') && isEtcdMember(world, machine)),
  };
}

/** Sends a host all that the upgrade needs, so that nothing is stopped while something is still missing. */
function planStaging({ world, stages, record }: Rollout, machine: Machine): After {
  const { draft, settings, running = record } = world;
  const { installed, staged, controlPlane } = machine.facts;
  const ahead = stages.filter(
    ({ kubernetes, etcd }) =>
      isBehind(installedVersion(installed, 'kubelet'), kubernetes) || isBehind(controlPlane?.versions.etcd, etcd),
  );
  const wanted = [
    ...(isJoined(world, machine)
      ? [
          ...ahead.flatMap(({ kubernetes }) => kubernetesPrograms(machine, settings, kubernetes)),
          ...nodeComponents(world, machine).flatMap(({ programs }) => programs),
        ]
      : []),
    ...stages
      .filter(({ etcd }) => isBehind(installedVersion(installed, 'etcd'), etcd))
      .flatMap(({ etcd }) => etcdComponent(machine, etcd, true).programs),
  ];
  const programs = wanted.filter((program) => !staged.includes(storePath(program)));
  if (programs.length > 0) {
    const reason = `lacks ${[...new Set(programs.map(({ artifact }) => `${artifact.name} ${artifact.version}`))].join(', ')}`;
    draft.chain(machine.name, {
      name: 'stage',
      title: 'Send the new programs',
      reason,
      phase: 'prepare',
      after: draft.fetches(machine, programs),
      run: (context) => stagePrograms(context, machine.name, programs),
    });
  }
  const records = ahead.map((stage) =>
    stage === stages.at(-1)
      ? record
      : recordAt({ ...running, kubernetes: { ...running.kubernetes, version: stage.kubernetes } }, stage),
  );
  // A runtime that is down is mended in the node's own turn, and its kubelet then pulls what it needs.
  if (installed.units['containerd.service']?.active && isJoined(world, machine))
    draft.gather(machine.name, [imagesStep(world, machine, records, [])]);
  return draft.tail(machine.name);
}

/** One step for the upgrade to wait for, so that the edges do not grow with the square of the hosts. */
function gate({ draft }: World, after: After): After {
  if (after.length <= GATHER_ABOVE) return after;
  const step = {
    name: 'staged',
    title: 'Check that the API answers',
    reason: 'every host has what the upgrade needs',
    phase: 'prepare',
    after,
  };
  return [
    draft.add(null, {
      ...step,
      run: async (context) => {
        await context.kube.get('/version');
      },
    }),
  ];
}

function planUpgradeStart(rollout: Rollout, after: After): After {
  const { world, fleet, record } = rollout;
  const { draft, observed, settings } = world;
  const { version } = record.kubernetes;
  const moving = fleet.filter(({ changeable }) => changeable);
  const coreMoves = moving.some(
    ({ apiServer, etcd }) => isBehind(apiServer, version) || isBehind(etcd, record.versions.etcd),
  );
  const { nodes, etcdHosts } = membersOf(world);
  const runtimeMoves = nodes.some(
    ({ facts }) =>
      (installedVersion(facts.installed, 'containerd') ?? record.versions.containerd) !== record.versions.containerd,
  );
  if (!coreMoves && !runtimeMoves && !moving.some(({ kubelet }) => isBehind(kubelet, version))) return after;
  const staged = [
    ...after,
    ...[...new Set([...nodes, ...etcdHosts])].flatMap((machine) => planStaging(rollout, machine)),
  ];
  const target = `${version} etcd ${record.versions.etcd}`;
  if (!coreMoves || observed.cluster?.snapshotFor === target) return gate(world, staged);
  // As kubeadm does for a stacked etcd, whether or not etcd's own version moves.
  const renewal = {
    name: 'etcd-certificate',
    title: 'Renew its etcd certificate',
    reason: 'an upgrade renews certificates',
    phase: 'etcd',
  };
  staged.push(
    ...etcdHosts.map((machine) =>
      draft.chain(machine.name, { ...renewal, run: (context) => renewMember(context, machine) }),
    ),
  );
  if (settings.preflight?.waive?.includes('snapshot')) return gate(world, staged);
  const saved = draft.add(null, {
    name: 'snapshot',
    title: 'Save an etcd snapshot',
    reason: 'a way back from the upgrade',
    phase: 'etcd',
    after: staged,
    async run(context) {
      await snapshot(context, `before-${version}`);
      await noteInCluster(context, { snapshotFor: target, snapshotTime: new Date().toISOString() });
    },
  });
  return [saved];
}

/** Each batch is Ready before the next starts. A step between them keeps the edges from growing with the square of their size. */
function planWorkers(world: World, updates: NodeUpdate[], suffix: string, first: After): After {
  const { draft, settings } = world;
  const workers = settings.hosts.filter((host) => isNode(host) && !hasRole(host, 'control-plane')).length;
  let after = first;
  // Nodes that an earlier run left in the middle come first, so that no more are out of service than a batch.
  const isUnderWay = ({ machine, changes }: NodeUpdate): number =>
    Number(
      changes.some(({ resumed }) => resumed) || world.observed.cluster?.nodes.get(machine.name)?.cordonedByUs === true,
    );
  for (const [index, batch] of batchesOf(
    updates.toSorted((left, right) => isUnderWay(right) - isUnderWay(left)),
    settings.upgrade.batch,
    workers,
  ).entries()) {
    const done = batch.map((update) => planNodeUpdate(world, update, { suffix, after }));
    const run: Parameters<typeof draft.add>[1]['run'] = async (context) => {
      for (const { machine } of batch) await awaitNode(context, machine.name);
    };
    after =
      done.length === 1
        ? done
        : [
            draft.add(null, {
              name: `batch-${index + 1}${suffix}`,
              title: `Check batch ${index + 1}`,
              reason: 'its nodes must still be Ready',
              phase: 'nodes',
              after: done,
              run,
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

function planStage(rollout: Rollout, stage: Stage, first: After): After {
  const { world, stages, controlPlanes, wide, record } = rollout;
  const last = stage === stages.at(-1);
  const repeats = stages.some((other) => other !== stage && other.kubernetes === stage.kubernetes);
  const suffix = last ? '' : `-${stage.kubernetes}${repeats ? `-etcd-${stage.etcd}` : ''}`;
  const { nodes, etcdHosts } = membersOf(world);
  let after = first;
  const then = (id: string | undefined): void => {
    if (id !== undefined) after = [id];
  };
  const updateOf = (machine: Machine): NodeUpdate | undefined => {
    if (last) return nodeUpdateOf(world, machine);
    return isBehind(installedVersion(world.draft.installedOn(machine), 'kubelet'), stage.kubernetes)
      ? nodeUpdateOf(world, machine, stage.kubernetes)
      : undefined;
  };
  /** An update that disturbs nothing waits for nobody. */
  const queued = (update: NodeUpdate | undefined): NodeUpdate[] => {
    if (update?.disturbs === false) planNodeUpdate(world, update, { suffix, after: stages.length > 1 ? after : [] });
    return update?.disturbs ? [update] : [];
  };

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
