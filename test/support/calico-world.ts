import type { Cluster } from '../../src/cluster/cluster.js';
import { STATIC_POD_PORTS, STORE } from '../../src/cluster/layout.js';
import { hasRole, settingsOf, type Host, type Settings } from '../../src/cluster/settings.js';
import { controlPlaneRecord } from '../../src/components/control-plane.js';
import type { Materials } from '../../src/components/machine.js';
import type { Facts } from '../../src/observe/facts.js';
import type { ClusterState, EtcdMember, HostObservation, Observed } from '../../src/observe/observed.js';
import type { Intent } from '../../src/plan/intent.js';
import type { Plan } from '../../src/plan/plan.js';
import { plan } from '../../src/plan/planner.js';

export const MATERIALS: Materials = { externalEtcd: {}, registries: {} };

function blankFacts({ name, address }: Host): Facts {
  return {
    ...{ os: { id: 'debian', like: [], version: '12', name: 'Debian 12' }, systemd: true, arch: 'amd64' },
    ...{ cpus: 4, memoryMb: 8192, freeMb: { data: 50_000, programs: 50_000 }, clockOffsetMs: 0 },
    ...{ machineId: name, productUuid: name, defaultAddress: address },
    interfaces: [{ name: 'eth0', address, range: `${address}/16` }],
    ...{ listening: {}, swapOn: false, nameservers: ['10.1.0.53'], resolvedNameservers: [], cgroupV2: true },
    ...{ hasResourceCapability: true, ipvs: true, selinuxEnforcing: false, firewalld: false },
    ...{ commands: ['apt-get', 'ip', 'ss', 'iptables', 'haproxy', 'conntrack'], missingPackages: [] },
    ...{ foreign: { runtime: [], cluster: [] }, busy: false, membership: 'none', etcdData: false },
    installed: { components: {}, files: {}, links: {}, units: {} },
    ...{ staged: [], images: [], manifests: {}, driftedSysctls: [] },
  };
}

function joinedHost(host: Host, settings: Settings): HostObservation {
  const { name, address } = host;
  const facts = blankFacts(host);
  facts.membership = 'joined';
  facts.record = { format: 1, clusterId: 'id', clusterName: settings.name, name, nodeAddresses: [address] };
  facts.installed.links['/usr/local/bin/kubelet'] = `${STORE}/kubelet-${settings.kubernetes.version}/kubelet`;
  if (!hasRole(host, 'control-plane')) return { host, facts };
  facts.controlPlane = controlPlaneRecord(settings, { etcdEndpoints: [], keys: [], materials: MATERIALS });
  facts.etcdData = true;
  if (hasRole(host, 'etcd')) facts.installed.components.etcd = { paths: [], units: [] };
  facts.listening = Object.fromEntries(Object.entries(STATIC_POD_PORTS).map(([pod, port]) => [port, pod]));
  facts.installed.units = Object.fromEntries(
    ['kubelet', 'containerd'].map((unit) => [`${unit}.service`, { active: true, enabled: true }]),
  );
  return { host, facts, api: { health: 'healthy' } };
}

/** Made-up hosts, which are never dialled: blank ones, or those of a cluster that runs a version. */
export function observedFor(cluster: Cluster, running?: { state: ClusterState; version?: string }): Observed {
  const wanted = settingsOf(cluster);
  const version = running?.version ?? wanted.kubernetes.version;
  const settings = settingsOf({ ...cluster, spec: { ...cluster.spec, kubernetes: { version } } });
  const hosts = settings.hosts.map((host) =>
    running?.state.nodes.has(host.name) ? joinedHost(host, settings) : { host, facts: blankFacts(host) },
  );
  const members = hosts
    .filter(({ api }) => api)
    .map(({ host: { name, address } }, index): EtcdMember => {
      const state = { learner: false, leader: index === 0, version: settings.versions.etcd };
      return { id: name, name, address, health: 'healthy', ...state };
    });
  return {
    hosts: new Map(hosts.map((observation) => [observation.host.name, observation])),
    cluster: running?.state,
    etcd: { health: running ? 'healthy' : 'unknown', members, routes: [] },
    freshId: 'id',
  };
}

export function planOf(cluster: Cluster, observed: Observed, intent?: Intent, limit?: string[]): Plan {
  const request = { intent: intent ?? { action: 'apply' as const }, materials: MATERIALS };
  return plan(cluster, observed, { ...request, limit: limit && new Set(limit) });
}

/** The made-up hosts have no programs, so a plan also has steps for those. */
export function calicoSteps({ steps }: Plan): Plan['steps'] {
  return steps.filter(({ id }) => /calico|bgp|reflector/.test(id));
}
