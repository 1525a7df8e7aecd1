import type { Machine } from '../../components/machine.js';
import type { Planning, StepRef } from '../../planning/builder.js';
import type { BackupIntent } from '../../planning/intent.js';
import { controlPlanesOf } from '../../planning/members.js';
import { foreignCluster, foreignHosts } from '../../planning/safety/ownership.js';
import { recoveryBlockers } from '../../planning/safety/recovery-state.js';
import { etcdUnavailable } from '../../planning/unavailable.js';
import { backUp, backUpBeforeReset, type BackupWork } from '../../procedures/recovery/backup.js';
import { backupPassword } from './password.js';

/** Undefined when no control plane can give a backup its keys. */
export function backupWork(planning: Planning): BackupWork | undefined {
  const keyCount = ({ facts }: Machine): number => facts.controlPlane?.keys.length ?? 0;
  // While a new encryption key is being spread, some control planes have it and some do not.
  const [source] = controlPlanesOf(planning)
    .filter((machine) => !foreignCluster(planning, machine))
    .sort((left, right) => keyCount(right) - keyCount(left));
  const { record: host, controlPlane } = source?.facts ?? {};
  return host && controlPlane && { host, controlPlane, password: backupPassword(planning) };
}

/** The way back from a reset. Undefined when there is no cluster whose etcd answers. */
export function lastBackupStep(planning: Planning): StepRef | undefined {
  const work = planning.observed.etcd.health === 'healthy' ? backupWork(planning) : undefined;
  if (!work) return undefined;
  return planning.builder.add(null, {
    name: 'backup',
    title: 'Save a backup',
    reason: "etcd's data goes with its hosts; --no-backup leaves this out",
    phase: 'etcd',
    run: (context) => backUpBeforeReset(context, work),
  });
}

function planLastBackup(planning: Planning): void {
  if (lastBackupStep(planning) !== undefined) return;
  planning.builder.warnings.push({
    code: 'etcd-unavailable',
    message: 'No etcd with a quorum answers, so no backup can be saved before its data goes with its hosts.',
    evidence: planning.hosts
      .flatMap(({ host, problem }) => (problem ? `${host.name}: ${problem.message}` : []))
      .slice(0, 3),
  });
}

export function planBackup(planning: Planning, { to }: BackupIntent): void {
  if (to === undefined) {
    planLastBackup(planning);
    return;
  }
  const { builder, observed } = planning;
  const work = backupWork(planning);
  builder.problems.push(...foreignHosts(planning));
  const [blocker] = recoveryBlockers(planning).filter((problem) => problem.host === undefined);
  if (blocker) {
    builder.problems.push(blocker);
  } else if (!work) {
    const message = 'No control plane of the file answers with a cluster.';
    builder.problems.push(...planning.hosts.flatMap(({ problem }) => problem ?? []));
    builder.problems.push({ code: 'no-cluster', message, next: 'Run kubewright status.' });
  } else if (observed.etcd.health !== 'healthy') {
    builder.problems.push(etcdUnavailable(planning));
  } else {
    builder.add(null, {
      name: 'backup',
      title: 'Save a backup',
      reason: `to ${to}`,
      phase: 'etcd',
      run: (context) => backUp(context, work, to),
    });
  }
}
