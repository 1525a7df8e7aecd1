import { isBehind } from '../../cluster/versions.js';
import { backupDirectory, backupPrefix } from '../../components/backup.js';
import { storePath } from '../../components/component.js';
import { etcdComponent } from '../../components/etcd.js';
import { kubernetesPrograms } from '../../components/kubelet.js';
import type { Machine } from '../../components/machine.js';
import { imageSourceOf } from '../../features/images/index.js';
import type { After, Planning } from '../../planning/builder.js';
import { installedVersion } from '../../planning/installed.js';
import { controlPlanesOf, isJoined, membersOf } from '../../planning/members.js';
import { noteInCluster } from '../../procedures/cluster-config.js';
import { renewMember } from '../../procedures/dedicated-etcd.js';
import { backUpBeforeUpgrade } from '../../procedures/recovery/backup.js';
import { upload } from '../../procedures/upload.js';
import { backupWork } from '../backup/backup.js';
import { containerdPrograms } from '../phases/intermediate-node.js';
import { nodeComponents } from '../phases/node-update.js';
import { recordAt } from './intermediate-settings.js';
import type { Rollout } from './rollout-state.js';

const GATHER_ABOVE = 20;

/** Sends a host all that the upgrade needs, so that nothing is stopped while something is still missing. */
function planUploads({ planning, stages, record }: Rollout, machine: Machine): After {
  const { builder, localFiles, running = record } = planning;
  const { installed, storedPrograms, controlPlane } = machine.facts;
  const ahead = stages.filter(
    ({ kubernetes, etcd }) =>
      isBehind(installedVersion(installed, 'kubelet'), kubernetes) || isBehind(controlPlane?.versions.etcd, etcd),
  );
  const wanted = [
    ...(isJoined(planning, machine)
      ? [
          ...ahead.flatMap(({ kubernetes }) => kubernetesPrograms(machine, kubernetes)),
          ...stages
            .filter(({ containerd }) => isBehind(installedVersion(installed, 'containerd'), containerd))
            .flatMap(({ containerd }) => containerdPrograms(planning, machine, containerd)),
          ...nodeComponents(planning, machine).flatMap(({ programs }) => programs),
        ]
      : []),
    ...stages
      .filter(({ etcd }) => isBehind(installedVersion(installed, 'etcd'), etcd))
      .flatMap(({ etcd }) => etcdComponent(machine, etcd, true).programs),
  ];
  const programs = wanted.filter((program) => !storedPrograms.includes(storePath(program)));
  if (programs.length > 0) {
    const reason = `lacks ${[...new Set(programs.map(({ artifact }) => `${artifact.name} ${artifact.version}`))].join(', ')}`;
    builder.chain(machine.name, {
      name: 'stage',
      title: 'Send the new programs',
      reason,
      phase: 'prepare',
      after: builder.fetches(machine, programs),
      run: (context) => upload(context, machine.name, programs),
    });
  }
  const records = ahead.map((stage) =>
    stage === stages.at(-1)
      ? record
      : recordAt({ ...running, kubernetes: { ...running.kubernetes, version: stage.kubernetes } }, stage),
  );
  // A runtime that is down is repaired in the node's own turn, and its kubelet then pulls what it needs.
  if (installed.units['containerd.service']?.active && isJoined(planning, machine))
    builder.gather(machine.name, [
      imageSourceOf(localFiles).imagesStep(planning, machine, records, { after: [], sent: builder.tail(machine.name) }),
    ]);
  return builder.tail(machine.name);
}

/** One step for the upgrade to wait for, so that the edges do not grow with the square of the hosts. */
function gate({ builder }: Planning, after: After): After {
  if (after.length <= GATHER_ABOVE) return after;
  const step = {
    name: 'staged',
    title: 'Check that the API answers',
    reason: 'every host has what the upgrade needs',
    phase: 'prepare',
    after,
  };
  return [
    builder.add(null, {
      ...step,
      run: async (context) => {
        await context.kube.get('/version');
      },
    }),
  ];
}

/** What comes before anything is stopped: programs and images on every host, and a snapshot. */
export function planUpgradeStart(rollout: Rollout, after: After): After {
  const { planning, fleet, record } = rollout;
  const { builder, observed, settings } = planning;
  const { version } = record.kubernetes;
  const moving = fleet.filter(({ changeable }) => changeable);
  const coreMoves = moving.some(
    ({ apiServer, etcd }) => isBehind(apiServer, version) || isBehind(etcd, record.versions.etcd),
  );
  const { nodes, etcdHosts } = membersOf(planning);
  const runtimeMoves = nodes.some(
    ({ facts }) =>
      (installedVersion(facts.installed, 'containerd') ?? record.versions.containerd) !== record.versions.containerd,
  );
  if (!coreMoves && !runtimeMoves && !moving.some(({ kubelet }) => isBehind(kubelet, version))) return after;
  const sent = [
    ...after,
    ...[...new Set([...nodes, ...etcdHosts])].flatMap((machine) => planUploads(rollout, machine)),
  ];
  const target = `${version} etcd ${record.versions.etcd}`;
  if (!coreMoves || observed.cluster?.snapshotFor === target) return gate(planning, sent);
  // As kubeadm does for a stacked etcd, whether or not etcd's own version moves.
  const renewal = {
    name: 'etcd-certificate',
    title: 'Renew its etcd certificate',
    reason: 'an upgrade renews certificates',
    phase: 'etcd',
  };
  sent.push(
    ...etcdHosts.map((machine) =>
      builder.chain(machine.name, { ...renewal, run: (context) => renewMember(context, machine) }),
    ),
  );
  const work = settings.preflight?.waive?.includes('snapshot') ? undefined : backupWork(planning);
  if (!work) return gate(planning, sent);
  const keepers = controlPlanesOf(planning)
    .filter(({ name }) => planning.inLimit(name))
    .map(({ name: host }) => ({ host, stem: `${backupDirectory(settings)}/${backupPrefix(planning)}-${host}` }));
  const saved = builder.add(null, {
    name: 'snapshot',
    title: 'Save an etcd snapshot, and a backup on the control planes',
    reason: 'a way back from the upgrade',
    phase: 'etcd',
    after: sent,
    async run(context) {
      await backUpBeforeUpgrade(context, work, version, keepers);
      await noteInCluster(context, { snapshotFor: target, snapshotTime: new Date().toISOString() });
    },
  });
  return [saved];
}
