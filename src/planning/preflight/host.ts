import type { Problem } from '../../base/errors.js';
import { overlaps } from '../../cluster/addresses.js';
import { API_PORT, ETCD_CLIENT_PORT, ETCD_PEER_PORT } from '../../cluster/layout.js';
import { hasRole, isNode, type Settings } from '../../cluster/settings.js';
import { CGROUP_V2_MINOR, minorOf } from '../../cluster/versions.js';
import { resolverFile } from '../../components/kubelet.js';
import type { Machine } from '../../components/machine.js';
import { holdsEtcd } from '../../components/os.js';
import { blockingFirewall } from './firewall.js';
import { unsupportedKernel, unsupportedProcessor, unsupportedSystem, type Objection } from './system.js';
import { waivable } from './waivers.js';

/** A problem whose code is also the name under which `preflight.waive` lets it pass. */
type Check = (machine: Machine, settings: Settings) => Objection;

const POD_INTERFACES = /^(cni|cali|veth|tunl|vxlan|flannel|cilium|lxc|kube-)/;

function portsOf(machine: Machine, settings: Settings): number[] {
  return [
    ...(isNode(machine) && machine.facts.membership === 'none' ? [10248, 10250] : []),
    ...(isNode(machine) ? machine.needs.listeners : [])
      .filter(({ component }) => !(component in machine.facts.installed.components))
      .map(({ port }) => port),
    ...(hasRole(machine, 'control-plane') && machine.facts.membership === 'none' ? [API_PORT, 10257, 10259] : []),
    ...(needsEtcdRoom(machine, settings) ? [ETCD_CLIENT_PORT, ETCD_PEER_PORT, 2381] : []),
  ];
}

function needsEtcdRoom(machine: Machine, settings: Settings): boolean {
  const { membership, installed } = machine.facts;
  return (
    holdsEtcd(machine, settings) &&
    (settings.etcd.mode === 'stacked' ? membership === 'none' : !('etcd' in installed.components))
  );
}

/** For hosts that are about to be installed. */
const WAIVABLE: Record<string, Check> = {
  os: unsupportedSystem,
  kernel: unsupportedKernel,
  'cpu-level': unsupportedProcessor,
  firewall: blockingFirewall,
  cpu: (machine) =>
    hasRole(machine, 'control-plane') &&
    machine.facts.cpus < 2 && {
      message: `A control plane needs 2 CPUs, and this host has ${machine.facts.cpus}.`,
      next: 'Give it more.',
    },
  memory(machine) {
    const needed = hasRole(machine, 'control-plane') ? 1700 : 700;
    return (
      machine.facts.memoryMb < needed && {
        message: `The host needs ${needed} MB of memory and has ${machine.facts.memoryMb}.`,
        next: 'Give it more.',
      }
    );
  },
  disk(machine) {
    const { data, programs } = machine.facts.freeMb;
    const needed = isNode(machine) ? 3000 : 1000;
    return (
      (data < needed || programs < 1000) && {
        message: `The host needs ${needed} MB free in ${machine.facts.dataFolder ?? '/var/lib'} and 1000 in /opt, and has ${data} and ${programs}.`,
        next: 'Free some space.',
      }
    );
  },
  ports(machine, settings) {
    const { listening } = machine.facts;
    const taken = portsOf(machine, settings).filter((port) => port in listening);
    return (
      taken.length > 0 && {
        message: `Ports that the cluster needs are in use: ${taken.map((port) => `${port} by ${listening[port] ?? ''}`).join(', ')}.`,
        next: 'Stop or move what uses them.',
      }
    );
  },
  'range-overlap'(machine, { network }) {
    const clashes = machine.facts.interfaces
      .filter(({ name }) => !POD_INTERFACES.test(name))
      .flatMap(({ name, range }) =>
        [...network.pods, ...network.services]
          .filter((own) => overlaps(own, range))
          .map((own) => `${own} overlaps ${range} on ${name}`),
      );
    return (
      isNode(machine) &&
      clashes.length > 0 && {
        message: `A cluster range overlaps a network of the host: ${clashes.join('; ')}.`,
        next: 'Choose other network.pods or network.services.',
      }
    );
  },
  resolver: (machine, settings) =>
    isNode(machine) &&
    resolverFile(machine.facts, settings) === undefined && {
      message: 'The host names no DNS server that pods could reach, so CoreDNS would ask itself and crash.',
      evidence: machine.facts.nameservers.map((server) => `/etc/resolv.conf: nameserver ${server}`),
      next: 'Set network.dns.upstreams.',
    },
};

const FIRM: Record<string, Check> = {
  architecture: ({ facts }) =>
    !['amd64', 'arm64'].includes(facts.arch) && {
      message: `The architecture ${facts.arch} is not supported.`,
      next: 'Use amd64 or arm64 hosts.',
    },
  'system-tools'({ facts }) {
    const missing = [
      ...(facts.systemd ? [] : ['a running systemd']),
      ...['ip', 'ss'].filter((name) => !facts.commands.includes(name)),
    ];
    return (
      missing.length > 0 && {
        message: `The host lacks ${missing.join(' and ')}.`,
        next: 'Use a host that boots with systemd and has iproute2.',
      }
    );
  },
  'foreign-etcd': (machine, settings) =>
    needsEtcdRoom(machine, settings) &&
    machine.facts.etcdData && {
      message: '/var/lib/etcd holds the data of an etcd that Kubewright did not install.',
      next: 'Move it away, or use that etcd with etcd.mode set to external.',
    },
};

function run(checks: Record<string, Check>, machine: Machine, settings: Settings): Problem[] {
  return Object.entries(checks).flatMap(([code, check]) => {
    const found = check(machine, settings);
    return found ? [{ code, host: machine.name, ...found }] : [];
  });
}

export function checkNewHost(machine: Machine, settings: Settings): Problem[] {
  return [...run(FIRM, machine, settings), ...waivable(run(WAIVABLE, machine, settings), settings)];
}

/** For every node, since an upgrade can bring it about. */
export function checkCgroups(machine: Machine, { kubernetes }: Settings): Problem[] {
  if (
    !isNode(machine) ||
    machine.facts.cgroupV2 ||
    minorOf(kubernetes.version) < CGROUP_V2_MINOR ||
    kubernetes.kubelet?.config?.failCgroupV1 === false
  )
    return [];
  return [
    {
      code: 'cgroup-v1',
      host: machine.name,
      message: `The host uses cgroup v1, which the kubelet refuses from 1.${CGROUP_V2_MINOR} on.`,
      next: 'Boot it with cgroup v2, or set kubernetes.kubelet.config.failCgroupV1 to false and add SystemVerification to preflight.waive.',
    },
  ];
}
