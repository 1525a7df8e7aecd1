import { canAdd, removalOrder } from '../../cluster/quorum.js';
import { hasRole } from '../../cluster/settings.js';
import type { Machine } from '../../components/machine.js';
import { NODES } from '../../kube/objects.js';
import type { EtcdMember } from '../../observe/observed.js';
import type { ControlPlaneRecord } from '../../observe/records.js';
import type { After, Planning } from '../../planning/builder.js';
import type { PlanInputs } from '../../planning/inputs.js';
import { endpointOf, isEtcdMember, joiningEtcdHostsOf, joiningHostsOf, memberOf } from '../../planning/members.js';
import { unfinishedRestore } from '../../planning/safety/recovery-state.js';
import { bootstrapEtcd, issueEtcdClient, joinEtcd } from '../../procedures/dedicated-etcd.js';
import { describeMembers, removeMember } from '../../procedures/etcd-members.js';
import { join } from '../../procedures/join.js';
import { markLeaving } from '../../procedures/reset.js';

/** Hosts that are about to bring a member into our etcd. */
function etcdJoiners(inputs: PlanInputs): Machine[] {
  const { mode } = inputs.settings.etcd;
  return mode === 'stacked'
    ? joiningHostsOf(inputs).filter((machine) => hasRole(machine, 'control-plane'))
    : joiningEtcdHostsOf(inputs);
}

function nameTaken({ builder }: Planning, { name }: Machine, address: string): void {
  const message = `Another machine, at ${address}, is alive in the cluster under the name ${name}.`;
  builder.problems.push({
    code: 'name-taken',
    host: name,
    message,
    next: `Give the new host another name, or remove ${name} with its old address first.`,
  });
}

/** Clears away the members and Nodes of earlier machines with the joining hosts' names. Gives the steps that change etcd. */
export function planReplacements(planning: Planning, alsoLeaving: EtcdMember[], first: After): After {
  const { builder, observed } = planning;
  const { members } = observed.etcd;
  const joiners = etcdJoiners(planning);
  const stale = new Map(
    joiners.flatMap((machine) =>
      [memberOf(planning, machine) ?? []].flat().map((member) => [member, machine] as const),
    ),
  );
  const order = removalOrder(members, [...alsoLeaving, ...stale.keys()]);
  if (
    members.length > 0 &&
    joiners.length > 0 &&
    (!order || !canAdd(members.filter((member) => !order.includes(member))))
  ) {
    const message = 'etcd takes no new member while one of its members is down.';
    builder.problems.push({
      code: 'etcd-quorum',
      message,
      evidence: describeMembers(members),
      next: 'Bring it back, or remove it with kubewright remove --force.',
    });
  }
  let after = first;
  for (const member of order ?? []) {
    const machine = stale.get(member);
    if (!machine) continue;
    if (member.health === 'healthy' && member.address !== machine.nodeAddresses[0])
      nameTaken(planning, machine, member.address);
    const place = endpointOf(machine);
    after = [
      builder.add(machine.name, {
        name: 'forget-member',
        title: 'Remove its old etcd member',
        reason: 'left by an earlier machine or an unfinished join',
        phase: 'etcd',
        after,
        run: (context) => removeMember(context, place),
      }),
    ];
    builder.gather(machine.name, after);
  }
  // A restored Node keeps its labels, taints and pod range for the host that joins under its name.
  const keepsNodes = unfinishedRestore(planning)?.rebuild === true;
  for (const machine of joiningHostsOf(planning)) {
    const { name, facts } = machine;
    const node = observed.cluster?.nodes.get(name);
    if (node?.ready && !node.addresses.includes(machine.nodeAddresses[0]))
      nameTaken(planning, machine, node.addresses.join(', '));
    if (facts.membership === 'joined') {
      builder.chain(name, {
        name: 'expel',
        title: 'Mark the host as no longer joined',
        reason: 'its etcd member or data is gone',
        phase: 'join',
        run: (context) => markLeaving(context, name),
      });
    } else if (node && facts.membership === 'none' && !keepsNodes) {
      builder.chain(name, {
        name: 'forget-node',
        title: 'Delete its old Node',
        reason: 'left by an earlier machine',
        phase: 'join',
        run: (context) => context.kube.delete(`${NODES}/${name}`),
      });
    }
  }
  return after;
}

/** Starts a dedicated etcd or adds members to it, one at a time. Gives the last step and a host that has etcd's CA. */
export function planEtcdJoins(
  planning: Planning,
  prepared: Map<string, After>,
  first: After,
): { after: After; source?: string } {
  const { builder } = planning;
  const members = planning.machines.filter((machine) => isEtcdMember(planning, machine));
  let source = (members.find((machine) => memberOf(planning, machine)?.health === 'healthy') ?? members[0])?.name;
  let after = first;
  for (const machine of joiningEtcdHostsOf(planning)) {
    const from = source;
    const step = {
      name: 'etcd-join',
      reason: 'not a member yet',
      phase: 'etcd',
      after: [...after, ...(prepared.get(machine.name) ?? [])],
    };
    after = [
      builder.add(
        machine.name,
        from === undefined
          ? { ...step, title: 'Start etcd', run: (context) => bootstrapEtcd(context, machine) }
          : { ...step, title: 'Join etcd', run: (context) => joinEtcd(context, machine, from) },
      ),
    ];
    source ??= machine.name;
  }
  return { after, source };
}

export function planEtcdClient(
  { builder, settings }: Planning,
  { name }: Machine,
  { source, after }: ReturnType<typeof planEtcdJoins>,
): void {
  if (settings.etcd.mode !== 'dedicated') return;
  if (source === undefined) {
    builder.problems.push({
      code: 'etcd-unavailable',
      host: name,
      message: `${name} needs etcd, and no etcd host is installed or in the limit.`,
      next: 'Include the etcd hosts in --limit.',
    });
    return;
  }
  builder.chain(name, {
    name: 'etcd-client',
    title: 'Issue its certificate for etcd',
    reason: 'the API server needs one',
    phase: 'etcd',
    after,
    run: (context) => issueEtcdClient(context, name, source),
  });
}

export interface Joins {
  machines: Machine[];
  source: string;
  record: ControlPlaneRecord;
  etcd: ReturnType<typeof planEtcdJoins>;
  after: After;
}

/** Workers join all at once. Control planes take turns where each brings an etcd member. */
export function planJoins(planning: Planning, { machines, source, record, etcd, after }: Joins): void {
  let turn: After = [];
  for (const machine of machines) {
    const controlPlane = hasRole(machine, 'control-plane');
    if (controlPlane) planEtcdClient(planning, machine, etcd);
    const joined = planning.builder.chain(machine.name, {
      name: 'join',
      title: `Join as a ${controlPlane ? 'control plane' : 'worker'}`,
      reason: machine.facts.membership === 'none' ? 'not a node yet' : 'an earlier join or removal stopped half-way',
      phase: 'join',
      after: controlPlane ? [...after, ...turn] : after,
      run: (context) => join(context, { machine, source, record: controlPlane ? record : undefined }),
    });
    if (controlPlane && record.etcd.mode === 'stacked') turn = [joined];
  }
}
