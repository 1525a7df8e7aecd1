import type { Cluster } from '../cluster/cluster.js';
import { hasRole, isNode, type Settings } from '../cluster/settings.js';
import type { Machine, Materials } from '../components/machine.js';
import { codeOf } from '../diagnosis/causes.js';
import type { Finding } from '../diagnosis/rule.js';
import type { Place } from '../observe/access.js';
import { findingsOf } from '../observe/ailments.js';
import { isLiveControlPlane, isProbed, runningRecord } from '../observe/hosts.js';
import type { EtcdMember, HostObservation, Observed } from '../observe/observed.js';
import type { ControlPlaneRecord } from '../observe/records.js';
import { memberAt } from '../procedures/etcd-members.js';
import { Draft } from './draft.js';
import { effectiveSettings } from './effective.js';
import { nodeAddressesOf } from './node-address.js';

/** The file and the observation, put together. */
export interface World {
  cluster: Cluster;
  observed: Observed;
  materials: Materials;
  settings: Settings;
  /** Absent when there is no cluster yet. */
  running?: ControlPlaneRecord;
  clusterId: string;
  hosts: HostObservation[];
  /** Every host that answered, whatever the limit, strays included. */
  machines: Machine[];
  machine: (name: string) => Machine | undefined;
  /** Whether the run may change a host of the file. */
  inLimit: (name: string) => boolean;
  limited: boolean;
  mayLoseData?: boolean;
  /** What is amiss on the cluster's hosts and in it, apart from what is waived. */
  findings: Finding[];
  draft: Draft;
}

export function placeOfMachine({ name, nodeAddresses }: Machine): Place {
  return { name, address: nodeAddresses[0] };
}

export function memberOf({ observed }: World, machine: Machine): EtcdMember | undefined {
  return memberAt(observed.etcd.members, placeOfMachine(machine));
}

/** A stacked control plane whose member was removed while it was away has to join again. */
export function isJoined(world: World, machine: Machine): boolean {
  const { membership, controlPlane, etcdData, superseded } = machine.facts;
  if (membership !== 'joined' || superseded) return false;
  return (
    controlPlane?.etcd.mode !== 'stacked' ||
    world.observed.etcd.health !== 'healthy' ||
    (etcdData && memberOf(world, machine) !== undefined)
  );
}

export function controlPlanesOf(world: World): Machine[] {
  return world.machines.filter((machine) => machine.facts.controlPlane && isJoined(world, machine));
}

/** Hosts in the limit that are to become nodes. */
export function newcomersOf(world: World): Machine[] {
  return world.machines.filter(
    (machine) => world.inLimit(machine.name) && isNode(machine) && !isJoined(world, machine),
  );
}

/** Whether the host holds a working member of a dedicated etcd. */
export function isEtcdMember(world: World, machine: Machine): boolean {
  if (!machine.facts.etcdData || machine.facts.superseded || !('etcd' in machine.facts.installed.components))
    return false;
  return world.observed.etcd.health !== 'healthy' || memberOf(world, machine)?.learner === false;
}

export function etcdNewcomersOf(world: World): Machine[] {
  return world.machines.filter(
    (machine) => world.inLimit(machine.name) && hasRole(machine, 'etcd') && !isEtcdMember(world, machine),
  );
}

/** The id that most of the file's hosts carry; a control plane's word counts for more than all others'. */
function clusterIdOf(hosts: HostObservation[], name: string): string | undefined {
  const votes = new Map<string, number>();
  for (const observation of hosts) {
    const { record } = observation.facts ?? {};
    if (record?.clusterName !== name || observation.stray) continue;
    votes.set(
      record.clusterId,
      (votes.get(record.clusterId) ?? 0) + (isLiveControlPlane(observation) ? hosts.length : 1),
    );
  }
  return [...votes].sort(([, left], [, right]) => right - left)[0]?.[0];
}

export function worldOf(
  cluster: Cluster,
  observed: Observed,
  materials: Materials,
  limit: Set<string> | undefined,
): World {
  const hosts = [...observed.hosts.values()];
  const { settings, warnings } = effectiveSettings(
    cluster,
    observed,
    materials.backup?.record,
    materials.bundle?.index,
  );
  const draft = new Draft();
  draft.warnings.push(...warnings);
  const machines = hosts.filter(isProbed).map(({ host, facts }): Machine => {
    const found = nodeAddressesOf(host, facts, settings);
    // Preflight reports a host without an address; a reset needs none.
    const [first = host.address, ...rest] = Array.isArray(found) ? found : (facts.record?.nodeAddresses ?? []);
    return { ...host, facts, nodeAddresses: [first, ...rest] };
  });
  const byName = new Map(machines.map((machine) => [machine.name, machine]));
  const clusterId = clusterIdOf(hosts, settings.name) ?? materials.backup?.clusterId ?? observed.freshId;
  // Another cluster's host is refused as a whole.
  const ours = machines.filter(
    ({ name, facts }) =>
      !observed.hosts.get(name)?.stray &&
      (facts.record ? facts.record.clusterId === clusterId : facts.foreign.cluster.length === 0),
  );
  const waived = settings.preflight?.waive ?? [];
  return {
    findings: findingsOf(observed, ours, settings).filter((finding) => !waived.includes(codeOf(finding) ?? '')),
    machine: (name) => byName.get(name),
    ...{ cluster, observed, materials, settings, hosts, machines, draft },
    running: runningRecord(hosts),
    clusterId,
    inLimit: (name) => observed.hosts.get(name)?.stray === undefined && (limit?.has(name) ?? true),
    limited: limit !== undefined,
  };
}

/** The hosts in the limit that are already nodes, or members of a dedicated etcd. */
export function membersOf(world: World): { nodes: Machine[]; etcdHosts: Machine[] } {
  const changeable = world.machines.filter(({ name }) => world.inLimit(name));
  return {
    nodes: changeable.filter((machine) => isNode(machine) && isJoined(world, machine)),
    etcdHosts: changeable.filter((machine) => hasRole(machine, 'etcd') && isEtcdMember(world, machine)),
  };
}
