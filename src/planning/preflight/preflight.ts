import { isSame } from '../../base/digest.js';
import type { Problem } from '../../base/errors.js';
import { checkSettings } from '../../cluster/checks.js';
import { hasRole, isNode, KUBEADM_KEYS } from '../../cluster/settings.js';
import { apiEndpoint, type Machine } from '../../components/machine.js';
import type { HostObservation } from '../../observe/observed.js';
import type { Planning } from '../builder.js';
import type { PlanInputs } from '../inputs.js';
import { joiningEtcdHostsOf, joiningHostsOf } from '../members.js';
import { nodeAddressesOf } from '../node-address.js';
import { foreignCluster, foreignRuntime } from '../safety/ownership.js';
import { reportFindings } from './findings.js';
import { checkCgroups, checkNewHost } from './host.js';
import { versionRefusals } from './versions.js';
import { waivable } from './waivers.js';

const SKEW_BETWEEN_HOSTS_MS = 30_000;
/** Certificates start five minutes in the past, and this machine must accept them too. */
const SKEW_FROM_HERE_MS = 240_000;

/** What a pod network says of its own settings. */
export interface NetworkPreflight {
  refusals?: (inputs: PlanInputs) => Problem[];
  warnings?: (inputs: PlanInputs) => Problem[];
}

/** A cluster has several control planes so that it can do without one. Any other host in the limit must answer. */
function reachability(planning: Planning): void {
  const { observed, builder, limited } = planning;
  const isSpare = ({ host, problem }: HostObservation): boolean =>
    problem?.code === 'host-unreachable' &&
    !limited &&
    (observed.cluster?.nodes.get(host.name)?.controlPlane === true ||
      (observed.etcd.health === 'healthy' && observed.etcd.members.some(({ name }) => name === host.name)));
  for (const observation of planning.hosts) {
    const { host, problem, unlisted } = observation;
    if (!problem || unlisted) continue;
    const ways = `To go on without it, add --limit '!${host.name}'. If it is gone for good, run kubewright remove --force ${host.name}.`;
    const isMissed = problem.code === 'host-unreachable' && observed.cluster?.nodes.has(host.name);
    if (planning.inLimit(host.name) && !isSpare(observation))
      builder.problems.push(isMissed ? { ...problem, next: `${problem.next ?? ''} ${ways}`.trim() } : problem);
    else
      builder.warnings.push({
        ...problem,
        next: `${host.name} is left as it is. Run apply again when it is back, or remove it with --force.`,
      });
  }
}

function duplicates({ machines, observed }: PlanInputs): Problem[] {
  const kinds: [string, string, (machine: Machine) => string[], string][] = [
    [
      'duplicate-machine-id',
      'machine id',
      ({ facts }) => [facts.machineId],
      'If one is a clone, empty its /etc/machine-id and restart it. If they are one machine, list it once.',
    ],
    [
      'duplicate-product-uuid',
      'product UUID',
      ({ facts }) => [facts.productUuid],
      'Give each virtual machine its own.',
    ],
    [
      'duplicate-address',
      'node address',
      ({ nodeAddresses }) => nodeAddresses,
      'Set nodeAddress on each to an address of its own.',
    ],
  ];
  const unasked = [...(observed.cluster?.nodes.values() ?? [])].filter(
    ({ name }) => observed.hosts.get(name)?.facts === undefined,
  );
  return kinds.flatMap(([code, what, valuesOf, next]) => {
    const owners = new Map(
      unasked.flatMap((node) =>
        (code === 'duplicate-machine-id'
          ? [node.machineId]
          : code === 'duplicate-address' && node.ready
            ? node.addresses
            : []
        ).map((value) => [value, node.name]),
      ),
    );
    return machines.flatMap((machine) =>
      valuesOf(machine).flatMap((value) => {
        const owner = owners.get(value);
        owners.set(value, owner ?? machine.name);
        return value === '' || owner === undefined
          ? []
          : [
              {
                code,
                host: machine.name,
                message: `${machine.name} and ${owner} have the same ${what}, ${value}.`,
                next,
              },
            ];
      }),
    );
  });
}

function clocks({ machines, inLimit }: PlanInputs): Problem[] {
  const offset = ({ facts }: Machine): number => facts.clockOffsetMs;
  const reference = machines.reduce<Machine | undefined>(
    (best, machine) => (best && Math.abs(offset(best)) <= Math.abs(offset(machine)) ? best : machine),
    undefined,
  );
  return machines.flatMap((machine) => {
    const apart = reference ? offset(machine) - offset(reference) : 0;
    const [skew, other] =
      Math.abs(apart) > SKEW_BETWEEN_HOSTS_MS
        ? [apart, reference?.name]
        : [Math.abs(offset(machine)) > SKEW_FROM_HERE_MS ? offset(machine) : 0, 'this machine'];
    if (skew === 0 || !inLimit(machine.name)) return [];
    const message = `The clock of ${machine.name} is ${Math.round(Math.abs(skew) / 1000)} s ${skew > 0 ? 'ahead of' : 'behind'} that of ${other ?? ''}, so new certificates would not be valid everywhere.`;
    return [{ code: 'clock-skew', host: machine.name, message, next: 'Set the clocks, for example with chrony.' }];
  });
}

/** Settings that are built into certificates, addresses or stored objects. */
function immutables({ running, settings, cluster }: PlanInputs): Problem[] {
  if (!running) return [];
  const fixed = (source: typeof running | typeof settings): Record<string, [unknown, string]> => ({
    'network.services': [source.network.services, 'every Service has an address from it'],
    'network.pods': [source.network.pods, 'every node has a part of it'],
    'network.nodePrefix': [source.network.nodePrefix, "a node's pod range cannot be changed"],
    'network.nodePrefix6': [source.network.nodePrefix6, "a node's pod range cannot be changed"],
    'network.plugin': [source.network.plugin, 'every pod is wired to it'],
    'network.dns.domain': [source.network.dns.domain, "it is in every pod's resolver and in service account tokens"],
    'etcd.mode': [source.etcd.mode, "the cluster's data would have to move"],
    'etcd.prefix': [source.etcd.prefix, "the cluster's data lies under it"],
    'kubernetes.endpoint': [apiEndpoint(source.kubernetes), "it is in every node's kubeconfig"],
    'kubernetes.keyAlgorithm': [source.kubernetes.keyAlgorithm ?? KUBEADM_KEYS, 'the CAs have such keys'],
    'kubernetes.kubeProxy.mode': [
      source.kubernetes.kubeProxy.mode === 'none' ? 'none' : 'on',
      'something else would have to take over Services at the same moment',
    ],
  });
  const before = fixed(running);
  return Object.entries(fixed(settings)).flatMap(([path, [value, why]]) => {
    const [was] = before[path] ?? [];
    if (isSame(value, was)) return [];
    const message = `${path} cannot change from ${String(was)} to ${String(value)} on a running cluster: ${why}.`;
    return [
      {
        code: 'immutable-setting',
        ...cluster.locate(path.split('.')),
        message,
        next: 'Change it back, or build a new cluster and move the workloads.',
      },
    ];
  });
}

function identity(inputs: PlanInputs, machine: Machine): Problem[] {
  const { name: host, facts } = machine;
  const again = `Run kubewright remove ${host}, then apply.`;
  const addresses = nodeAddressesOf(machine, facts, inputs.settings);
  if (!Array.isArray(addresses)) return [addresses];
  if (facts.membership === 'resetting')
    return [
      {
        code: 'reset-unfinished',
        host,
        message: `A reset of ${host} stopped half-way.`,
        next: 'Run that reset or remove again first.',
      },
    ];
  const lost = facts.record?.nodeAddresses.find((address) => !facts.interfaces.some((own) => own.address === address));
  if (lost !== undefined) {
    const message = `${host} no longer has the address ${lost}, at which the cluster knows it.`;
    const next = `Give it that address back. To move it, run kubewright remove ${host}, then apply.`;
    return [{ code: 'address-not-owned', host, message, next }];
  }
  if (facts.record && !isSame(addresses, facts.record.nodeAddresses)) {
    return [
      {
        code: 'immutable-setting',
        host,
        message: `The node address of ${host} cannot change from ${facts.record.nodeAddresses.join(', ')} in place.`,
        next: again,
      },
    ];
  }
  if (
    facts.membership !== 'none' &&
    (!isNode(machine) || hasRole(machine, 'control-plane') !== (facts.controlPlane !== undefined))
  ) {
    return [
      {
        code: 'immutable-setting',
        host,
        message: `${host} cannot stop being a node, or start or stop being a control plane, in place.`,
        next: again,
      },
    ];
  }
  return [];
}

/** Reports everything that stands in the way of an apply, all at once. */
export function preflight(planning: Planning, network: NetworkPreflight): void {
  const { builder, settings } = planning;
  const fixed = immutables(planning);
  builder.problems.push(...(fixed.length > 0 ? fixed : checkSettings(settings, planning.cluster.locate)));
  builder.problems.push(...(network.refusals?.(planning) ?? []), ...versionRefusals(planning));
  builder.warnings.push(...(network.warnings?.(planning) ?? []));
  reachability(planning);
  const fresh = new Set([...joiningHostsOf(planning), ...joiningEtcdHostsOf(planning)]);
  for (const machine of planning.machines) {
    const changeable = planning.inLimit(machine.name);
    const foreign = foreignCluster(planning, machine) ?? (changeable ? foreignRuntime(machine) : undefined);
    if (foreign && (changeable || machine.facts.controlPlane)) builder.problems.push(foreign);
    if (!changeable || foreign?.code === 'foreign-cluster') continue;
    builder.problems.push(
      ...identity(planning, machine),
      ...checkCgroups(machine, settings),
      ...(fresh.has(machine) ? checkNewHost(machine, settings) : []),
    );
  }
  reportFindings(planning, new Set([...fresh].map(({ name }) => name)));
  builder.problems.push(...duplicates(planning), ...waivable(clocks(planning), settings));
}
