import { Failure } from '../../base/errors.js';
import { hasRole } from '../../cluster/settings.js';
import { isLiveControlPlane } from '../../observe/hosts.js';
import type { HostObservation } from '../../observe/observed.js';
import type { After, Planning, StepRef } from '../../planning/builder.js';
import type { PlanInputs } from '../../planning/inputs.js';
import type { ResetIntent } from '../../planning/intent.js';
import { isEtcdMember } from '../../planning/members.js';
import { nameList } from '../../planning/name-list.js';
import { foreignCluster } from '../../planning/safety/ownership.js';
import { saveEncryptionKeys } from '../../procedures/etcd-data.js';
import { resetHost } from '../../procedures/reset.js';
import { lastBackupStep } from '../backup/backup.js';
import { backupPassword } from '../backup/password.js';
import { planWipe, snapshotStep } from '../phases/etcd-wipe.js';
import { planRemoval } from '../remove/remove.js';

/** A control plane that the reset would leave running, or of which that cannot be ruled out. */
function staysStanding(inputs: PlanInputs, observation: HostObservation): boolean {
  const { host, unlisted, problem } = observation;
  if (unlisted) return hasRole(host, 'control-plane') && inputs.observed.cluster?.nodes.get(host.name)?.ready === true;
  return (
    !inputs.inLimit(host.name) &&
    (isLiveControlPlane(observation) || (problem !== undefined && hasRole(host, 'control-plane')))
  );
}

function resetSteps({ builder }: Planning, targets: HostObservation[], after: After): StepRef[] {
  return targets.map(({ host: { name }, problem }) =>
    builder.add(name, {
      name: 'reset',
      title: 'Take the cluster off the host',
      reason: problem ? 'it does not answer, so this step will fail' : 'the cluster is removed',
      phase: 'reset',
      reaches: 'reset',
      after,
      run: (context) => (problem ? Promise.reject(new Failure(problem)) : resetHost(context, name)),
    }),
  );
}

function keysStep(planning: Planning): StepRef | undefined {
  const { builder, machines } = planning;
  const holder = machines.find(({ facts }) => facts.membership === 'joined' && facts.controlPlane?.keys.length);
  if (!holder) return undefined;
  const password = backupPassword(planning);
  const reason = 'the Secrets that stay in etcd or in its snapshot need them';
  return builder.add(null, {
    name: 'save-keys',
    title: 'Save the encryption keys',
    reason,
    phase: 'etcd',
    run: (context) => saveEncryptionKeys(context, holder.name, password),
  });
}

function planTeardown(planning: Planning, targets: HostObservation[], { wipeEtcd, backup = true }: ResetIntent): void {
  const { builder, settings, observed } = planning;
  const { mode, prefix } = settings.etcd;
  const members = planning.machines.filter((machine) => isEtcdMember(planning, machine));
  const staying = planning.hosts.filter(
    ({ host, facts, problem }) => hasRole(host, 'etcd') && !planning.inLimit(host.name) && (problem ?? facts?.etcdData),
  );
  const outlives = mode === 'external' || (mode === 'dedicated' && staying.length > 0);
  if (outlives && members.some(({ name }) => planning.inLimit(name))) {
    const message = `The limit takes some etcd members and leaves ${nameList(staying.map(({ host }) => host))}, which could not go on alone.`;
    builder.problems.push({
      code: 'etcd-quorum',
      message,
      next: 'Put all etcd hosts in the limit or none. To shrink etcd, use kubewright remove.',
    });
  }
  if (!outlives) {
    const holdsData = planning.machines.some(
      ({ name, facts }) => planning.inLimit(name) && facts.record && facts.etcdData && facts.membership !== 'resetting',
    );
    if ((wipeEtcd || backup) && holdsData && observed.etcd.health !== 'healthy') {
      builder.warnings.push({
        code: 'etcd-unavailable',
        message: 'etcd has no quorum, so no backup can be saved before its data goes with its hosts.',
      });
    }
    const answers = holdsData && observed.etcd.health === 'healthy';
    resetSteps(planning, targets, [
      answers && backup ? lastBackupStep(planning) : undefined,
      answers && wipeEtcd ? snapshotStep(planning, [keysStep(planning)]) : undefined,
    ]);
    return;
  }
  const resets = resetSteps(planning, targets, [keysStep(planning)]);
  if (wipeEtcd) planWipe(planning, resets);
  else
    builder.warnings.push({
      code: 'etcd-data-kept',
      message: `The cluster's objects stay in the ${mode} etcd, under ${prefix}.`,
      next: 'To delete them too, add --wipe-etcd, which saves a snapshot first.',
    });
}

export function planReset(planning: Planning, intent: ResetIntent): void {
  const { wipeEtcd } = intent;
  const { builder, hosts, running, settings } = planning;
  const chosen = hosts.filter(({ host }) => planning.inLimit(host.name));
  const standing = hosts.filter((observation) => staysStanding(planning, observation)).map(({ host }) => host);
  if (standing.length > 0 && (wipeEtcd || !planning.limited)) {
    const message = `The control plane ${nameList(standing)} would go on running${planning.limited ? ' and using etcd' : ', and is not in the file'}.`;
    builder.problems.push({
      code: wipeEtcd ? 'etcd-in-use' : 'control-plane-left',
      message,
      next: 'Include it in the reset, or use kubewright remove to take out single hosts.',
    });
    return;
  }
  if (standing.length > 0) {
    planRemoval(planning, chosen);
    return;
  }
  builder.problems.push(
    ...planning.machines
      .filter(({ name }) => planning.inLimit(name))
      .flatMap((machine) => foreignCluster(planning, machine) ?? []),
  );
  if (
    wipeEtcd &&
    running &&
    (running.etcd.prefix !== settings.etcd.prefix || running.etcd.mode !== settings.etcd.mode)
  ) {
    const message = `The cluster keeps its objects under ${running.etcd.prefix} in a ${running.etcd.mode} etcd, and the file says otherwise.`;
    builder.problems.push({
      code: 'immutable-setting',
      ...planning.cluster.locate(['etcd']),
      message,
      next: 'Correct the file before wiping.',
    });
  }
  const left = hosts.filter(
    ({ host, unlisted, facts }) =>
      !planning.inLimit(host.name) &&
      hasRole(host, 'worker') &&
      (unlisted ?? facts?.record ?? planning.observed.cluster?.nodes.has(host.name)),
  );
  if (left.length > 0)
    builder.warnings.push({
      code: 'nodes-left',
      message: `${nameList(left.map(({ host }) => host))} will be left without a control plane.`,
    });
  planTeardown(
    planning,
    chosen.filter(({ facts, problem }) => problem ?? facts?.record),
    intent,
  );
}
