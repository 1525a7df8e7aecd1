import { hasRole } from '../../cluster/settings.js';
import { holdsEtcd } from '../../components/os.js';
import type { EtcdMember } from '../../observe/observed.js';
import type { After, Planning } from '../../planning/builder.js';
import type { PlanInputs } from '../../planning/inputs.js';
import type { ApplyIntent } from '../../planning/intent.js';
import { joiningEtcdHostsOf, joiningHostsOf } from '../../planning/members.js';
import { plannedApiServers } from '../../planning/topology.js';
import {
  leavingMember,
  planAccessUpdates,
  planHostRemovals,
  type HostRemoval,
  type Removal,
} from '../phases/host-removal.js';
import { planReplacements } from '../phases/joins.js';

/** What the cluster has and the file does not. Without --prune it is only reported. */
export function removalOf(planning: Planning, { prune }: ApplyIntent): Removal {
  const lostRole = planning.hosts.filter(
    ({ host, unlisted, facts }) =>
      !unlisted && planning.inLimit(host.name) && !hasRole(host, 'etcd') && facts?.installed.components.etcd,
  );
  const surplus: HostRemoval[] = [
    ...planning.hosts.filter(({ unlisted }) => unlisted).map((observation) => ({ observation })),
    ...lostRole.map((observation) => ({ observation, etcdOnly: true })),
  ];
  // A limit names hosts of the file, so a limited run takes out no host that is missing from it.
  const hostRemovals = prune ? surplus.filter(({ etcdOnly }) => etcdOnly ?? !planning.limited) : [];
  const leaving = new Set(hostRemovals);
  for (const {
    observation: { host },
    etcdOnly,
  } of surplus.filter((each) => !leaving.has(each))) {
    const message = etcdOnly
      ? `${host.name} is an etcd member, and the file no longer gives it that role.`
      : `${host.name} is in the cluster and not in the file.`;
    planning.builder.warnings.push({
      code: 'not-in-file',
      host: host.name,
      message,
      next: 'To take it out, run apply --prune without a limit.',
    });
  }
  const joiners = [...new Set([...joiningHostsOf(planning), ...joiningEtcdHostsOf(planning)])].filter((machine) =>
    holdsEtcd(machine, planning.settings),
  );
  const joining = joiners.map(({ name, nodeAddresses: [address] }): EtcdMember => ({
    id: `new ${name}`,
    name,
    address,
    learner: false,
    health: 'healthy',
    leader: false,
  }));
  return {
    hostRemovals,
    force: false,
    apiServers: plannedApiServers(planning),
    joining,
    informed: planning.machines.filter(({ name }) => planning.inLimit(name)),
  };
}

function hasDeadMember(inputs: PlanInputs, { observation }: HostRemoval): boolean {
  return (leavingMember(inputs, observation)?.health ?? 'healthy') !== 'healthy';
}

/** Members that are down stand in the way of new ones, so they leave first. */
export function planDeadMembers(planning: Planning, { hostRemovals }: Removal): After {
  const dead = hostRemovals.filter((each) => hasDeadMember(planning, each));
  const members = dead.flatMap(({ observation }) => leavingMember(planning, observation) ?? []);
  return planReplacements(planning, members, planHostRemovals(planning, dead, []));
}

/** The other hosts leave last, when no step of the cluster can still need them. */
export function planPruning(planning: Planning, removal: Removal, ready: After): void {
  const { builder } = planning;
  if (removal.hostRemovals.length === 0) return;
  const informed = removal.informed.flatMap(({ name }) => builder.tail(name));
  const after = [...ready, ...informed, ...builder.planned(({ host }) => host === null)];
  const others = removal.hostRemovals.filter((each) => !hasDeadMember(planning, each));
  planAccessUpdates(planning, removal, planHostRemovals(planning, others, after));
}
