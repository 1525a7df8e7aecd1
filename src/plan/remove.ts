import type { Problem } from '../base/errors.js';
import { removalOrder } from '../cluster/quorum.js';
import { hasRole, isNode } from '../cluster/settings.js';
import { apiProxyComponent } from '../components/api-proxy.js';
import { backupDirectory, backupPrefix } from '../components/backup.js';
import type { Machine } from '../components/machine.js';
import { NODES } from '../kube/objects.js';
import type { Place } from '../observe/access.js';
import type { EtcdMember, HostObservation } from '../observe/observed.js';
import { noteInCluster } from '../procedures/cluster-config.js';
import type { Context } from '../procedures/context.js';
import { uninstallEtcd } from '../procedures/dedicated-etcd.js';
import { describeMembers, memberAt, removeMember } from '../procedures/etcd-members.js';
import { moveBackups } from '../procedures/recovery/move-backups.js';
import { resetHost, retireApiServer } from '../procedures/reset.js';
import type { After } from './draft.js';
import { drainStep } from './node-update.js';
import { foreignCluster } from './ownership.js';
import { componentStep } from './prepare.js';
import { nameList } from './skew.js';
import { controlPlanesOf, isJoined, type World } from './world.js';

export interface Departure {
  observation: HostObservation;
  /** The host stays, and gives up only its etcd member. */
  etcdOnly?: boolean;
  /** Nothing is taken off the host. */
  kept?: boolean;
}

export interface Removal {
  departures: Departure[];
  force: boolean;
  /** The API servers before the removal. */
  apiServers: Place[];
  /** Members that this run adds before any healthy one leaves. */
  joining: EtcdMember[];
  /** The hosts whose API proxies may be told. */
  informed: Machine[];
}

export function leavingNodes({ departures }: Removal): Set<string> {
  return new Set(departures.filter(({ etcdOnly }) => !etcdOnly).map(({ observation }) => observation.host.name));
}

export function apiUnavailable({ observed, hosts }: World): Problem {
  const evidence = hosts.flatMap(({ host, api }) => (api?.reason === undefined ? [] : `${host.name}: ${api.reason}`));
  return {
    code: 'api-unavailable',
    message: observed.apiProblem?.message ?? 'No API server is ready.',
    evidence,
    next: 'Run kubewright apply without a limit to bring the control planes back.',
  };
}

export function departingMember(
  { observed, settings }: World,
  { host, facts }: HostObservation,
): EtcdMember | undefined {
  if (settings.etcd.mode === 'external') return undefined;
  return memberAt(observed.etcd.members, {
    name: host.name,
    address: facts?.record?.nodeAddresses[0] ?? host.nodeAddress ?? host.address,
  });
}

/** Refuses a removal that would lose the quorum or the API, or that touches a host whose state is unknown. */
export function checkRemoval(world: World, { departures, force, apiServers, joining }: Removal): void {
  const { draft, observed, settings } = world;
  const gone = new Set(departures.filter(({ etcdOnly }) => !etcdOnly).map(({ observation }) => observation.host.name));
  for (const { host, problem } of departures.map(({ observation }) => observation)) {
    const known =
      observed.cluster?.nodes.has(host.name) === true || observed.etcd.members.some(({ name }) => name === host.name);
    if (problem && !force && known)
      draft.problems.push({
        ...problem,
        next: `If ${host.name} is gone for good, run kubewright remove --force ${host.name}.`,
      });
    else if (problem)
      draft.warnings.push({
        code: 'host-not-reset',
        host: host.name,
        message: `${host.name} does not answer, so nothing is taken off it. Wipe it before it is started again.`,
      });
  }
  const remaining = apiServers.filter(({ name }) => !gone.has(name));
  const works = ({ name }: Place): boolean =>
    observed.hosts.get(name)?.api?.health === 'healthy' ||
    (observed.hosts.get(name)?.facts?.membership === 'none' && world.inLimit(name));
  if (remaining.length < apiServers.length && !remaining.some(works)) {
    draft.problems.push({
      code: 'last-control-plane',
      message: `Removing ${nameList([...gone].map((name) => ({ name })))} would leave no working control plane.`,
      next: 'Add another first. To remove the whole cluster, run kubewright reset.',
    });
  }
  const leaving = departures.flatMap(({ observation }) => departingMember(world, observation) ?? []);
  const holdsEtcd = departures.some(({ observation: { host } }) =>
    host.roles.includes(settings.etcd.mode === 'stacked' ? 'control-plane' : 'etcd'),
  );
  const { members, health } = observed.etcd;
  if ((holdsEtcd && health !== 'healthy') || !removalOrder([...members, ...joining], leaving)) {
    draft.problems.push({
      code: 'etcd-quorum',
      message: 'The removal would leave etcd without a quorum of its members.',
      evidence: describeMembers(members),
      next: 'Bring the members that are down back, or remove those first with --force.',
    });
  }
}

/** A machine that is another cluster's by now is left alone; only this cluster's memory of it goes. */
function resettable(world: World, { host }: HostObservation): Machine | undefined {
  const machine = world.machine(host.name);
  return machine?.facts.record && !foreignCluster(world, machine) ? machine : undefined;
}

function planBackupMove(world: World, { name: from, facts }: Machine, after: After): void {
  const mayHaveAny = facts.controlPlane !== undefined || facts.generation > 0;
  const heir = [...controlPlanesOf(world), ...world.machines].find(
    (machine) =>
      hasRole(machine, 'control-plane') &&
      world.draft.vacated.get(machine.name) !== 'removed' &&
      !world.observed.hosts.get(machine.name)?.stray,
  );
  if (!mayHaveAny || !heir) return;
  const move = { from, to: heir.name, directory: backupDirectory(world.settings), prefix: backupPrefix(world) };
  world.draft.chain(from, {
    name: 'move-backups',
    title: `Move any backups to ${heir.name}`,
    reason: "they hold the cluster's keys",
    phase: 'remove',
    after,
    run: (context) => moveBackups(context, move),
  });
}

function planDeparture(world: World, { observation, etcdOnly, kept }: Departure, after: After): After {
  const { draft, observed } = world;
  const { name } = observation.host;
  const machine = resettable(world, observation);
  const member = departingMember(world, observation);
  const step = { reason: etcdOnly ? 'it no longer has the role etcd' : 'the host is leaving', phase: 'remove', after };
  if (!etcdOnly && machine?.facts.membership === 'joined')
    drainStep(world, name, { name: 'drain', reason: step.reason, after });
  if (!etcdOnly && !kept && machine) planBackupMove(world, machine, after);
  if (!etcdOnly && machine?.facts.controlPlane && machine.facts.membership === 'joined') {
    draft.chain(name, {
      ...step,
      name: 'retire',
      title: 'Stop its API server',
      run: (context) => retireApiServer(context, name),
    });
  }
  // With neither a Node nor a line in the file, only this note lets a later run find the host.
  const noted = observation.stray && !observed.cluster?.nodes.has(name);
  const note =
    (text: string | null) =>
    (context: Context): Promise<void> =>
      noteInCluster(context, { [`leaving.${name}`]: text });
  if (noted && member)
    draft.chain(name, { ...step, name: 'note', title: 'Note that it is leaving', run: note(observation.host.address) });
  if (member)
    draft.chain(name, {
      ...step,
      name: 'leave-etcd',
      title: 'Remove its etcd member',
      run: (context) => removeMember(context, { name: member.name || name, address: member.address }),
    });
  if (etcdOnly)
    return [
      draft.chain(name, {
        ...step,
        name: 'uninstall-etcd',
        title: 'Remove etcd and its data',
        run: (context) => uninstallEtcd(context, name),
      }),
    ];
  if (machine && !kept)
    draft.chain(name, {
      ...step,
      name: 'reset',
      title: 'Take the cluster off the host',
      run: (context) => resetHost(context, name),
    });
  if (noted) draft.chain(name, { ...step, name: 'forget', title: 'Forget the host', run: note(null) });
  // Last, because the Node is how a later run finds a host that is no longer in the file.
  if (observed.cluster?.nodes.has(name))
    draft.chain(name, {
      ...step,
      name: 'delete-node',
      title: 'Delete the Node',
      run: (context) => context.kube.delete(`${NODES}/${name}`),
    });
  return draft.tail(name).length > 0 ? draft.tail(name) : after;
}

/** Takes hosts out one after another, those that are down first. */
export function planDepartures(world: World, departures: Departure[], first: After): After {
  for (const { observation, etcdOnly } of departures)
    if (!etcdOnly) world.draft.vacated.set(observation.host.name, 'removed');
  const isUp = ({ observation }: Departure): number =>
    Number(departingMember(world, observation)?.health === 'healthy');
  return departures
    .toSorted((left, right) => isUp(left) - isUp(right))
    .reduce((after, departure) => planDeparture(world, departure, after), first);
}

/** Tells the remaining nodes' proxies which API servers are left. A reload drops no connection. */
export function planProxyUpdates(world: World, { departures, apiServers, informed }: Removal, after: After): void {
  const gone = new Set(departures.filter(({ etcdOnly }) => !etcdOnly).map(({ observation }) => observation.host.name));
  const wasControlPlane = departures.some(({ observation: { host } }) => host.roles.includes('control-plane'));
  if (world.settings.kubernetes.endpoint !== undefined || !wasControlPlane) return;
  const component = apiProxyComponent(apiServers.filter(({ name }) => !gone.has(name)));
  for (const machine of informed.filter(
    (each) =>
      isNode(each) &&
      !gone.has(each.name) &&
      (isJoined(world, each) || 'api-proxy' in world.draft.installedOn(each).components),
  )) {
    componentStep(world, machine, component, {
      after: [...after, ...world.draft.tail(machine.name)],
      suffix: '-after-removal',
    });
  }
}
