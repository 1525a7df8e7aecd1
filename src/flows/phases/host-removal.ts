import { removalOrder } from '../../cluster/quorum.js';
import { hasRole, isNode } from '../../cluster/settings.js';
import { backupDirectory, backupPrefix } from '../../components/backup.js';
import type { Machine } from '../../components/machine.js';
import { apiAccessOf } from '../../features/api-access/index.js';
import { NODES } from '../../kube/objects.js';
import type { NodeEndpoint } from '../../observe/access.js';
import type { EtcdMember, HostObservation } from '../../observe/observed.js';
import type { After, Planning } from '../../planning/builder.js';
import type { PlanInputs } from '../../planning/inputs.js';
import { controlPlanesOf, isJoined } from '../../planning/members.js';
import { nameList } from '../../planning/name-list.js';
import { foreignCluster } from '../../planning/safety/ownership.js';
import { componentStep } from '../../planning/steps/component.js';
import { drainStep } from '../../planning/steps/drain.js';
import { noteInCluster } from '../../procedures/cluster-config.js';
import type { Context } from '../../procedures/context.js';
import { uninstallEtcd } from '../../procedures/dedicated-etcd.js';
import { describeMembers, memberAt, removeMember } from '../../procedures/etcd-members.js';
import { moveBackups } from '../../procedures/recovery/move-backups.js';
import { resetHost, retireApiServer } from '../../procedures/reset.js';

export interface HostRemoval {
  observation: HostObservation;
  /** The host stays, and gives up only its etcd member. */
  etcdOnly?: boolean;
  /** Nothing is taken off the host. */
  kept?: boolean;
}

export interface Removal {
  hostRemovals: HostRemoval[];
  force: boolean;
  /** The API servers before the removal. */
  apiServers: NodeEndpoint[];
  /** Members that this run adds before any healthy one leaves. */
  joining: EtcdMember[];
  /** The hosts whose API proxies may be told. */
  informed: Machine[];
}

export function leavingNodes({ hostRemovals }: Pick<Removal, 'hostRemovals'>): Set<string> {
  return new Set(hostRemovals.filter(({ etcdOnly }) => !etcdOnly).map(({ observation }) => observation.host.name));
}

export function leavingMember(
  { observed, settings }: PlanInputs,
  { host, facts }: HostObservation,
): EtcdMember | undefined {
  if (settings.etcd.mode === 'external') return undefined;
  return memberAt(observed.etcd.members, {
    name: host.name,
    address: facts?.record?.nodeAddresses[0] ?? host.nodeAddress ?? host.address,
  });
}

/** Refuses a removal that would lose the quorum or the API, or that touches a host whose state is unknown. */
export function checkRemoval(planning: Planning, { hostRemovals, force, apiServers, joining }: Removal): void {
  const { builder, observed, settings } = planning;
  const gone = leavingNodes({ hostRemovals });
  for (const { host, problem } of hostRemovals.map(({ observation }) => observation)) {
    const known =
      observed.cluster?.nodes.has(host.name) === true || observed.etcd.members.some(({ name }) => name === host.name);
    if (problem && !force && known)
      builder.problems.push({
        ...problem,
        next: `If ${host.name} is gone for good, run kubewright remove --force ${host.name}.`,
      });
    else if (problem)
      builder.warnings.push({
        code: 'host-not-reset',
        host: host.name,
        message: `${host.name} does not answer, so nothing is taken off it. Wipe it before it is started again.`,
      });
  }
  const remaining = apiServers.filter(({ name }) => !gone.has(name));
  const works = ({ name }: NodeEndpoint): boolean =>
    observed.hosts.get(name)?.api?.health === 'healthy' ||
    (observed.hosts.get(name)?.facts?.membership === 'none' && planning.inLimit(name));
  if (remaining.length < apiServers.length && !remaining.some(works)) {
    builder.problems.push({
      code: 'last-control-plane',
      message: `Removing ${nameList([...gone].map((name) => ({ name })))} would leave no working control plane.`,
      next: 'Add another first. To remove the whole cluster, run kubewright reset.',
    });
  }
  const leaving = hostRemovals.flatMap(({ observation }) => leavingMember(planning, observation) ?? []);
  const holdsEtcd = hostRemovals.some(({ observation: { host } }) =>
    host.roles.includes(settings.etcd.mode === 'stacked' ? 'control-plane' : 'etcd'),
  );
  const { members, health } = observed.etcd;
  if ((holdsEtcd && health !== 'healthy') || !removalOrder([...members, ...joining], leaving)) {
    builder.problems.push({
      code: 'etcd-quorum',
      message: 'The removal would leave etcd without a quorum of its members.',
      evidence: describeMembers(members),
      next: 'Bring the members that are down back, or remove those first with --force.',
    });
  }
}

/** A machine that is another cluster's by now is left alone; only this cluster's memory of it goes. */
function resettable(inputs: PlanInputs, { host }: HostObservation): Machine | undefined {
  const machine = inputs.machine(host.name);
  return machine?.facts.record && !foreignCluster(inputs, machine) ? machine : undefined;
}

function planBackupMove(planning: Planning, { name: from, facts }: Machine, after: After): void {
  const mayHaveAny = facts.controlPlane !== undefined || facts.generation > 0;
  const heir = [...controlPlanesOf(planning), ...planning.machines].find(
    (machine) =>
      hasRole(machine, 'control-plane') &&
      planning.builder.vacated.get(machine.name) !== 'removed' &&
      !planning.observed.hosts.get(machine.name)?.unlisted,
  );
  if (!mayHaveAny || !heir) return;
  const move = { from, to: heir.name, directory: backupDirectory(planning.settings), prefix: backupPrefix(planning) };
  planning.builder.chain(from, {
    name: 'move-backups',
    title: `Move any backups to ${heir.name}`,
    reason: "they hold the cluster's keys",
    phase: 'remove',
    after,
    run: (context) => moveBackups(context, move),
  });
}

function planHostRemoval(planning: Planning, { observation, etcdOnly, kept }: HostRemoval, after: After): After {
  const { builder, observed } = planning;
  const { name } = observation.host;
  const machine = resettable(planning, observation);
  const member = leavingMember(planning, observation);
  const step = { reason: etcdOnly ? 'it no longer has the role etcd' : 'the host is leaving', phase: 'remove', after };
  if (!etcdOnly && machine?.facts.membership === 'joined')
    drainStep(planning, name, { name: 'drain', reason: step.reason, after });
  if (!etcdOnly && !kept && machine) planBackupMove(planning, machine, after);
  if (!etcdOnly && machine?.facts.controlPlane && machine.facts.membership === 'joined') {
    builder.chain(name, {
      ...step,
      name: 'retire',
      title: 'Stop its API server',
      run: (context) => retireApiServer(context, name),
    });
  }
  // With neither a Node nor a line in the file, only this note lets a later run find the host.
  const noted = observation.unlisted && !observed.cluster?.nodes.has(name);
  const note =
    (text: string | null) =>
    (context: Context): Promise<void> =>
      noteInCluster(context, { [`leaving.${name}`]: text });
  if (noted && member)
    builder.chain(name, {
      ...step,
      name: 'note',
      title: 'Note that it is leaving',
      run: note(observation.host.address),
    });
  if (member)
    builder.chain(name, {
      ...step,
      name: 'leave-etcd',
      title: 'Remove its etcd member',
      run: (context) => removeMember(context, { name: member.name || name, address: member.address }),
    });
  if (etcdOnly)
    return [
      builder.chain(name, {
        ...step,
        name: 'uninstall-etcd',
        title: 'Remove etcd and its data',
        run: (context) => uninstallEtcd(context, name),
      }),
    ];
  if (machine && !kept)
    builder.chain(name, {
      ...step,
      name: 'reset',
      reaches: 'reset',
      title: 'Take the cluster off the host',
      run: (context) => resetHost(context, name),
    });
  if (noted) builder.chain(name, { ...step, name: 'forget', title: 'Forget the host', run: note(null) });
  // Last, because the Node is how a later run finds a host that is no longer in the file.
  if (observed.cluster?.nodes.has(name))
    builder.chain(name, {
      ...step,
      name: 'delete-node',
      title: 'Delete the Node',
      run: (context) => context.kube.delete(`${NODES}/${name}`),
    });
  return builder.tail(name).length > 0 ? builder.tail(name) : after;
}

/** Takes hosts out one after another, those that are down first. */
export function planHostRemovals(planning: Planning, hostRemovals: HostRemoval[], first: After): After {
  for (const { observation, etcdOnly } of hostRemovals)
    if (!etcdOnly) planning.builder.vacated.set(observation.host.name, 'removed');
  const isUp = ({ observation }: HostRemoval): number =>
    Number(leavingMember(planning, observation)?.health === 'healthy');
  return hostRemovals
    .toSorted((left, right) => isUp(left) - isUp(right))
    .reduce((after, hostRemoval) => planHostRemoval(planning, hostRemoval, after), first);
}

/** Tells the remaining nodes which API servers are left. */
export function planAccessUpdates(
  planning: Planning,
  { hostRemovals, apiServers, informed }: Removal,
  after: After,
): void {
  const gone = leavingNodes({ hostRemovals });
  const wasControlPlane = hostRemovals.some(({ observation: { host } }) => host.roles.includes('control-plane'));
  const staying = apiServers.filter(({ name }) => !gone.has(name));
  const component = apiAccessOf(planning.settings).component?.(staying, planning.settings);
  if (!component || !wasControlPlane) return;
  for (const machine of informed.filter(
    (each) =>
      isNode(each) &&
      !gone.has(each.name) &&
      (isJoined(planning, each) || component.name in planning.builder.installedOn(each).components),
  )) {
    componentStep(planning, machine, component, {
      after: [...after, ...planning.builder.tail(machine.name)],
      suffix: '-after-removal',
    });
  }
}
