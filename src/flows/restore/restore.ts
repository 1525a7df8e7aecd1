import { DEDICATED_CA, type Backup } from '../../backup/format.js';
import type { Problem } from '../../base/errors.js';
import { hasRole, isNode } from '../../cluster/settings.js';
import { controlPlaneRecord } from '../../components/control-plane.js';
import type { Machine } from '../../components/machine.js';
import { podNetworkOf } from '../../features/network/index.js';
import type { RestoreRecord } from '../../observe/records.js';
import type { After, Planning, StepRef } from '../../planning/builder.js';
import type { PlanInputs } from '../../planning/inputs.js';
import { controlPlanesOf, isEtcdMember, isJoined, joiningEtcdHostsOf, joiningHostsOf } from '../../planning/members.js';
import { preflight } from '../../planning/preflight/preflight.js';
import { unfinishedRestore } from '../../planning/safety/recovery-state.js';
import { currentApiServers } from '../../planning/topology.js';
import { equipMember } from '../../procedures/dedicated-etcd.js';
import { kubeadmInit } from '../../procedures/join.js';
import { keysScript } from '../../procedures/prepare.js';
import { noteRestore, recordScript, seedScript, sendSnapshot } from '../../procedures/recovery/etcd.js';
import {
  abandonPods,
  deleteLostNodes,
  markAbsentNodes,
  restartWithNewAuthority,
} from '../../procedures/recovery/nodes.js';
import { planApply } from '../apply/apply.js';
import {
  endpointsAfter,
  partOf,
  planApiStart,
  planMembers,
  restoreRecord,
  withoutEtcd,
} from '../phases/etcd-replace.js';
import { planEtcdClient } from '../phases/joins.js';
import { planBase, planEtcdSoftware, planHosts } from '../phases/prepare.js';
import { planEnd, resyncSteps, servingStep } from '../phases/settle.js';
import { differencesOf, planCatchUp, removedSince } from './differences.js';
import * as checks from './refusals.js';

/** Gives new hosts of a dedicated etcd their certificates: from a member's CA, the backup's, or a new one. */
function issueEtcdCertificates(planning: Planning, prepared: Map<string, After>, backup: Backup): void {
  const [cert, key] = DEDICATED_CA.map((path) => backup.keys[path]);
  const saved = cert !== undefined && key !== undefined ? { cert, key } : undefined;
  let source = planning.machines.find((machine) => isEtcdMember(planning, machine))?.name;
  let first: After = [];
  for (const machine of joiningEtcdHostsOf(planning)) {
    const from = source ?? saved;
    const id = planning.builder.chain(machine.name, {
      name: 'etcd-certificate',
      title: 'Issue its etcd certificate',
      reason: 'not a member yet',
      phase: 'etcd',
      after: [...first, ...(prepared.get(machine.name) ?? [])],
      run: (context) => equipMember(context, machine, from),
    });
    if (source === undefined) [source, first] = [machine.name, [id]];
  }
}

function dataReplaced({ time = 'the snapshot' }: Backup): Problem {
  return {
    code: 'etcd-data-replaced',
    message: `Every change to the cluster's objects since ${time} is undone, and the API is away meanwhile.`,
    next: 'Afterwards, kubewright plan shows where the restored cluster differs from the file.',
  };
}

const etcdHostsOf = ({ machines }: PlanInputs): Machine[] => machines.filter((machine) => hasRole(machine, 'etcd'));

/** The control planes are there: their data is replaced, and nothing else of them changes. */
function planInPlace(whole: Planning, backup: Backup): void {
  const isBlankControlPlane = (name: string): boolean => {
    const machine = whole.machine(name);
    return machine !== undefined && !hasRole(machine, 'etcd') && !isJoined(withoutEtcd(whole), machine);
  };
  const isCore = (name: string): boolean =>
    whole.observed.hosts.get(name)?.host.roles.some((role) => role !== 'worker') === true;
  const inLimit = (name: string): boolean => whole.inLimit(name) && isCore(name) && !isBlankControlPlane(name);
  const planning = { ...withoutEtcd(whole), inLimit, limited: true };
  const { builder, settings } = planning;
  preflight(planning, podNetworkOf(planning.settings));
  builder.problems.push(...checks.runningMismatches(planning, backup), ...checks.leftRunning(whole));
  if (builder.problems.length > 0) return;

  const members = settings.etcd.mode === 'stacked' ? controlPlanesOf(planning) : etcdHostsOf(planning);
  const lost = removedSince(whole, backup);
  const restore = restoreRecord(whole, members, { id: backup.id, file: backup.path, rebuild: false, lost });
  const prepared = joiningEtcdHostsOf(planning).map((machine) => {
    const base = planBase(planning, machine, currentApiServers(planning));
    return [machine.name, planEtcdSoftware(planning, machine, settings.versions.etcd, base)] as const;
  });
  issueEtcdCertificates(planning, new Map(prepared), backup);
  const started = planApiStart(planning, restore, planMembers(planning, members, restore, backup));
  const serving = servingStep(planning, restore, started, async (context) => {
    await deleteLostNodes(context, lost);
    const staying = [...backup.nodes, ...settings.hosts.map(({ name }) => name)].filter((name) => !lost.includes(name));
    if (lost.length > 0) await abandonPods(context, staying);
  });
  planCatchUp(planning, backup, resyncSteps(planning, [serving]));
  planEnd(planning, restore);
  builder.warnings.push(dataReplaced(backup), ...differencesOf(whole, backup, lost));
}

/** From here on an apply is refused, which would make an empty cluster with the backup's id. */
function noteStep({ builder }: Planning, { name, facts }: Machine, restore: RestoreRecord): void {
  if (facts.restore?.generation === restore.generation) return;
  const id = builder.add(name, {
    name: 'note-restore',
    title: 'Record that a restore has begun',
    reason: 'so that no other command builds on these hosts',
    phase: 'prepare',
    after: builder.reaching('claimed', name),
    run: (context) => noteRestore(context, name, restore),
  });
  builder.gather(name, [id]);
}

function initStep(planning: Planning, firstControlPlane: Machine, restore: RestoreRecord, backup: Backup): StepRef {
  const { builder, settings, localFiles } = planning;
  const etcdEndpoints = endpointsAfter(planning, restore);
  const record = controlPlaneRecord(settings, { etcdEndpoints, keys: backup.record.keys, localFiles });
  const prepared = planHosts(planning, record, firstControlPlane);
  noteStep(planning, firstControlPlane, restore);
  const keys = Object.fromEntries(Object.entries(backup.keys).filter(([path]) => !DEDICATED_CA.includes(path)));
  let seed = recordScript(restore) + keysScript(keys);
  if (settings.etcd.mode === 'dedicated') {
    issueEtcdCertificates(planning, prepared, backup);
    const after = planMembers(planning, etcdHostsOf(planning), restore, backup);
    planEtcdClient(planning, firstControlPlane, { source: restore.peers[0]?.name, after });
  } else {
    const part = partOf(planning, firstControlPlane, restore);
    seed += seedScript(part);
    builder.chain(firstControlPlane.name, {
      name: 'send-snapshot',
      title: 'Send the snapshot',
      reason: `from ${backup.path}`,
      phase: 'restore',
      after: builder.fetches(firstControlPlane, [part.etcdutl]),
      run: (context) => sendSnapshot(context, part, backup),
    });
  }
  return builder.chain(firstControlPlane.name, {
    name: 'init',
    title: 'Start the first control plane on the restored data',
    reason: 'no control plane is left',
    reaches: 'apiUp',
    phase: 'control plane',
    run: (context) => kubeadmInit(context, firstControlPlane, record, seed),
  });
}

/** No control plane is left: the first is made from the backup, and an ordinary apply adds the other hosts. */
function planRebuild(whole: Planning, backup: Backup): void {
  const planning = withoutEtcd(whole);
  const { builder, machines, settings } = planning;
  builder.problems.push(...checks.rebuildMismatches(planning, backup), ...checks.leftRunning(whole));
  // The data fits either layout of etcd.
  preflight(
    { ...planning, running: { ...backup.record, etcd: { ...backup.record.etcd, mode: settings.etcd.mode } } },
    podNetworkOf(planning.settings),
  );
  const firstControlPlane =
    machines.find(({ facts }) => facts.membership === 'founding' || (facts.restore?.rebuild && facts.controlPlane)) ??
    joiningHostsOf(planning).find((machine) => hasRole(machine, 'control-plane'));
  if (!firstControlPlane || builder.problems.length > 0) return;

  const members = settings.etcd.mode === 'stacked' ? [firstControlPlane] : etcdHostsOf(planning);
  const restore = restoreRecord(whole, members, { id: backup.id, file: backup.path, rebuild: true, lost: [] });
  const present = [firstControlPlane, ...machines.filter((machine) => isJoined(planning, machine))].map(
    ({ name }) => name,
  );
  const expected = settings.hosts.filter(isNode).map(({ name }) => name);
  const initialised = initStep(planning, firstControlPlane, restore, backup);
  servingStep(
    planning,
    {
      ...restore,
      peers: [...restore.peers, { name: firstControlPlane.name, address: firstControlPlane.nodeAddresses[0] }],
    },
    [initialised],
    async (context) => {
      await markAbsentNodes(context, present);
      await abandonPods(context, expected);
      if (backup.clusterId === undefined) await restartWithNewAuthority(context, firstControlPlane.name);
    },
  );
  builder.warnings.push(...differencesOf(planning, backup, []));
  builder.continueLater(
    'The first control plane is restored first. How the other hosts join it is planned afterwards.',
  );
  if (machines.some((machine) => isEtcdMember(planning, machine) && !machine.facts.restore))
    builder.warnings.push(dataReplaced(backup));
  if (backup.clusterId !== undefined) return;
  builder.warnings.push({
    code: 'new-authority',
    message: 'A bare snapshot holds no keys, so the cluster gets a new CA and service account key.',
    next: 'Afterwards, hand out new kubeconfigs and re-create long-lived service account tokens.',
  });
}

export function planRestore(planning: Planning): void {
  const { builder, settings, localFiles } = planning;
  const { backup } = localFiles;
  if (!backup || settings.etcd.mode === 'external') {
    builder.problems.push(checks.EXTERNAL_ETCD);
    return;
  }
  const unfinished = unfinishedRestore(planning);
  const begun = unfinished?.id === backup.id ? unfinished : undefined;
  // A restore that is under way was checked when it began, and may since have made a new CA.
  const foreign = begun ? undefined : checks.foreignBackup(planning, backup);
  if (foreign) {
    builder.problems.push(foreign);
  } else if (begun?.phase === 'settling' && begun.rebuild) {
    planApply(planning, { action: 'apply', only: 'install' });
  } else if (begun?.phase === 'settling') {
    planCatchUp(planning, backup, resyncSteps(planning, []));
    planEnd(planning, begun);
    builder.warnings.push({
      code: 'restore-unfinished',
      message: 'This data is in place already; only the last steps of its restore are left.',
    });
  } else if (begun?.rebuild === true || controlPlanesOf(withoutEtcd(planning)).length === 0) {
    planRebuild(planning, backup);
  } else {
    planInPlace(planning, backup);
  }
}
