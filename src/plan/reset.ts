import { Failure } from '../base/errors.js';
import { hasRole } from '../cluster/settings.js';
import { isLiveControlPlane } from '../observe/hosts.js';
import type { HostObservation } from '../observe/observed.js';
import { saveEncryptionKeys } from '../procedures/etcd-data.js';
import { resetHost } from '../procedures/reset.js';
import type { After } from './draft.js';
import type { ResetIntent } from './intent.js';
import { foreignCluster } from './ownership.js';
import { lastBackupStep } from './recovery/backup.js';
import { backupPassword } from './recovery/password.js';
import { planShrink } from './shrink.js';
import { nameList } from './skew.js';
import { planWipe, snapshotStep } from './wipe.js';
import { isEtcdMember, type World } from './world.js';

/** A control plane that the reset would leave running, or of which that cannot be ruled out. */
function staysStanding(world: World, observation: HostObservation): boolean {
  const { host, stray, problem } = observation;
  if (stray) return hasRole(host, 'control-plane') && world.observed.cluster?.nodes.get(host.name)?.ready === true;
  return (
    !world.inLimit(host.name) &&
    (isLiveControlPlane(observation) || (problem !== undefined && hasRole(host, 'control-plane')))
  );
}

function resetSteps({ draft }: World, targets: HostObservation[], after: After): string[] {
  return targets.map(({ host: { name }, problem }) =>
    draft.add(name, {
      name: 'reset',
      title: 'Take the cluster off the host',
      reason: problem ? 'it does not answer, so this step will fail' : 'the cluster is removed',
      phase: 'reset',
      after,
      run: (context) => (problem ? Promise.reject(new Failure(problem)) : resetHost(context, name)),
    }),
  );
}

function keysStep(world: World): string | undefined {
  const { draft, machines } = world;
  const holder = machines.find(({ facts }) => facts.membership === 'joined' && facts.controlPlane?.keys.length);
  if (!holder) return undefined;
  const password = backupPassword(world);
  const reason = 'the Secrets that stay in etcd or in its snapshot need them';
  return draft.add(null, {
    name: 'save-keys',
    title: 'Save the encryption keys',
    reason,
    phase: 'etcd',
    run: (context) => saveEncryptionKeys(context, holder.name, password),
  });
}

function planTeardown(world: World, targets: HostObservation[], { wipeEtcd, backup = true }: ResetIntent): void {
  const { draft, settings, observed } = world;
  const { mode, prefix } = settings.etcd;
  const members = world.machines.filter((machine) => isEtcdMember(world, machine));
  const staying = world.hosts.filter(
    ({ host, facts, problem }) => hasRole(host, 'etcd') && !world.inLimit(host.name) && (problem ?? facts?.etcdData),
  );
  const outlives = mode === 'external' || (mode === 'dedicated' && staying.length > 0);
  if (outlives && members.some(({ name }) => world.inLimit(name))) {
    const message = `The limit takes some etcd members and leaves ${nameList(staying.map(({ host }) => host))}, which could not go on alone.`;
    draft.problems.push({
      code: 'etcd-quorum',
      message,
      next: 'Put all etcd hosts in the limit or none. To shrink etcd, use kubewright remove.',
    });
  }
  if (!outlives) {
    const holdsData = world.machines.some(
      ({ name, facts }) => world.inLimit(name) && facts.record && facts.etcdData && facts.membership !== 'resetting',
    );
    if ((wipeEtcd || backup) && holdsData && observed.etcd.health !== 'healthy') {
      draft.warnings.push({
        code: 'etcd-unavailable',
        message: 'etcd has no quorum, so no backup can be saved before its data goes with its hosts.',
      });
    }
    const answers = holdsData && observed.etcd.health === 'healthy';
    resetSteps(world, targets, [
      answers && backup ? lastBackupStep(world) : undefined,
      answers && wipeEtcd ? snapshotStep(world, [keysStep(world)]) : undefined,
    ]);
    return;
  }
  const resets = resetSteps(world, targets, [keysStep(world)]);
  if (wipeEtcd) planWipe(world, resets);
  else
    draft.warnings.push({
      code: 'etcd-data-kept',
      message: `The cluster's objects stay in the ${mode} etcd, under ${prefix}.`,
      next: 'To delete them too, add --wipe-etcd, which saves a snapshot first.',
    });
}

export function planReset(world: World, intent: ResetIntent): void {
  const { wipeEtcd } = intent;
  const { draft, hosts, running, settings } = world;
  const chosen = hosts.filter(({ host }) => world.inLimit(host.name));
  const standing = hosts.filter((observation) => staysStanding(world, observation)).map(({ host }) => host);
  if (standing.length > 0 && (wipeEtcd || !world.limited)) {
    const message = `The control plane ${nameList(standing)} would go on running${world.limited ? ' and using etcd' : ', and is not in the file'}.`;
    draft.problems.push({
      code: wipeEtcd ? 'etcd-in-use' : 'control-plane-left',
      message,
      next: 'Include it in the reset, or use kubewright remove to take out single hosts.',
    });
    return;
  }
  if (standing.length > 0) {
    planShrink(world, chosen);
    return;
  }
  draft.problems.push(
    ...world.machines
      .filter(({ name }) => world.inLimit(name))
      .flatMap((machine) => foreignCluster(world, machine) ?? []),
  );
  if (
    wipeEtcd &&
    running &&
    (running.etcd.prefix !== settings.etcd.prefix || running.etcd.mode !== settings.etcd.mode)
  ) {
    const message = `The cluster keeps its objects under ${running.etcd.prefix} in a ${running.etcd.mode} etcd, and the file says otherwise.`;
    draft.problems.push({
      code: 'immutable-setting',
      ...world.cluster.locate(['etcd']),
      message,
      next: 'Correct the file before wiping.',
    });
  }
  const left = hosts.filter(
    ({ host, stray, facts }) =>
      !world.inLimit(host.name) &&
      hasRole(host, 'worker') &&
      (stray ?? facts?.record ?? world.observed.cluster?.nodes.has(host.name)),
  );
  if (left.length > 0)
    draft.warnings.push({
      code: 'nodes-left',
      message: `${nameList(left.map(({ host }) => host))} will be left without a control plane.`,
    });
  planTeardown(
    world,
    chosen.filter(({ facts, problem }) => problem ?? facts?.record),
    intent,
  );
}
