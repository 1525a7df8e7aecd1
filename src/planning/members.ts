import { hasRole, isNode } from '../cluster/settings.js';
import type { Machine } from '../components/machine.js';
import type { NodeEndpoint } from '../observe/access.js';
import type { EtcdMember } from '../observe/observed.js';
import { memberAt } from '../procedures/etcd-members.js';
import type { PlanInputs } from './inputs.js';

export function endpointOf({ name, nodeAddresses }: Machine): NodeEndpoint {
  return { name, address: nodeAddresses[0] };
}

export function memberOf({ observed }: PlanInputs, machine: Machine): EtcdMember | undefined {
  return memberAt(observed.etcd.members, endpointOf(machine));
}

/** A stacked control plane whose member was removed while it was away has to join again. */
export function isJoined(inputs: PlanInputs, machine: Machine): boolean {
  const { membership, controlPlane, etcdData, superseded } = machine.facts;
  if (membership !== 'joined' || superseded) return false;
  return (
    controlPlane?.etcd.mode !== 'stacked' ||
    inputs.observed.etcd.health !== 'healthy' ||
    (etcdData && memberOf(inputs, machine) !== undefined)
  );
}

export function controlPlanesOf(inputs: PlanInputs): Machine[] {
  return inputs.machines.filter((machine) => machine.facts.controlPlane && isJoined(inputs, machine));
}

/** Hosts in the limit that are to become nodes. */
export function joiningHostsOf(inputs: PlanInputs): Machine[] {
  return inputs.machines.filter(
    (machine) => inputs.inLimit(machine.name) && isNode(machine) && !isJoined(inputs, machine),
  );
}

/** Whether the host holds a working member of a dedicated etcd. */
export function isEtcdMember(inputs: PlanInputs, machine: Machine): boolean {
  if (!machine.facts.etcdData || machine.facts.superseded || !('etcd' in machine.facts.installed.components))
    return false;
  return inputs.observed.etcd.health !== 'healthy' || memberOf(inputs, machine)?.learner === false;
}

export function joiningEtcdHostsOf(inputs: PlanInputs): Machine[] {
  return inputs.machines.filter(
    (machine) => inputs.inLimit(machine.name) && hasRole(machine, 'etcd') && !isEtcdMember(inputs, machine),
  );
}

/** The hosts in the limit that are already nodes, or members of a dedicated etcd. */
export function membersOf(inputs: PlanInputs): { nodes: Machine[]; etcdHosts: Machine[] } {
  const changeable = inputs.machines.filter(({ name }) => inputs.inLimit(name));
  return {
    nodes: changeable.filter((machine) => isNode(machine) && isJoined(inputs, machine)),
    etcdHosts: changeable.filter((machine) => hasRole(machine, 'etcd') && isEtcdMember(inputs, machine)),
  };
}

/** Whether a control plane is in the limit, as one must be for a run to change something on every node. */
export function reachesControlPlane({ machines, inLimit }: PlanInputs): boolean {
  return machines.some((machine) => hasRole(machine, 'control-plane') && inLimit(machine.name));
}
