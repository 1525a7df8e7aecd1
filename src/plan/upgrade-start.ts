import { isBehind } from '../cluster/versions.js';
import { backupDirectory, backupPrefix } from '../components/backup.js';
import { storePath } from '../components/component.js';
import { etcdComponent } from '../components/etcd.js';
import { kubernetesPrograms } from '../components/kubelet.js';
import type { Machine } from '../components/machine.js';
import { noteInCluster } from '../procedures/cluster-config.js';
import { renewMember } from '../procedures/dedicated-etcd.js';
import { backUpBeforeUpgrade } from '../procedures/recovery/backup.js';
import { stage as stagePrograms } from '../procedures/stage.js';
import type { After } from './draft.js';
import { installedVersion, nodeComponents } from './node-update.js';
import { imagesStep } from './prepare.js';
import { backupWork } from './recovery/backup.js';
import { controlPlanesOf, isJoined, membersOf, type World } from './world.js';
import { containerdPrograms } from './stopover-node.js';
import { recordAt } from './stopover-settings.js';
import type { Rollout } from './rollout.js';

const GATHER_ABOVE = 20;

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
          ...stages
            .filter(({ containerd }) => isBehind(installedVersion(installed, 'containerd'), containerd))
            .flatMap(({ containerd }) => containerdPrograms(world, machine, containerd)),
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
    draft.gather(machine.name, [imagesStep(world, machine, records, { after: [], sent: draft.tail(machine.name) })]);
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

/** What comes before anything is stopped: programs and images on every host, and a snapshot. */
export function planUpgradeStart(rollout: Rollout, after: After): After {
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
  const work = settings.preflight?.waive?.includes('snapshot') ? undefined : backupWork(world);
  if (!work) return gate(world, staged);
  const keepers = controlPlanesOf(world)
    .filter(({ name }) => world.inLimit(name))
    .map(({ name: host }) => ({ host, stem: `${backupDirectory(settings)}/${backupPrefix(world)}-${host}` }));
  const saved = draft.add(null, {
    name: 'snapshot',
    title: 'Save an etcd snapshot, and a backup on the control planes',
    reason: 'a way back from the upgrade',
    phase: 'etcd',
    after: staged,
    async run(context) {
      await backUpBeforeUpgrade(context, work, version, keepers);
      await noteInCluster(context, { snapshotFor: target, snapshotTime: new Date().toISOString() });
    },
  });
  return [saved];
}
