import type { Cluster } from '../../src/cluster/cluster.js';
import { STATIC_POD_PORTS, STORE } from '../../src/cluster/layout.js';
import { hasRole, settingsOf, type Host, type Settings } from '../../src/cluster/settings.js';
import { controlPlaneRecord } from '../../src/components/control-plane.js';
import type { LocalFiles } from '../../src/components/local-files.js';
import { plan } from '../../src/flows/planner.js';
import type { Facts } from '../../src/observe/facts.js';
import type { ClusterState, EtcdMember, HostObservation, Observed } from '../../src/observe/observed.js';
import type { Intent } from '../../src/planning/intent.js';
import type { Plan } from '../../src/planning/plan.js';
import { blankFacts, NOW } from '../unit/planning/site.js';

export const LOCAL_FILES: LocalFiles = { externalEtcd: {}, registries: {} };

function factsOf({ name, address }: Host): Facts {
  const commands = ['apt-get', 'ip', 'ss', 'iptables', 'haproxy', 'conntrack'];
  return { ...blankFacts(name, address), machineId: name, commands };
}

function joinedHost(host: Host, settings: Settings): HostObservation {
  const { name, address } = host;
  const facts = factsOf(host);
  facts.membership = 'joined';
  facts.record = { format: 1, clusterId: 'id', clusterName: settings.name, name, nodeAddresses: [address] };
  facts.installed.links['/usr/local/bin/kubelet'] = `${STORE}/kubelet-${settings.kubernetes.version}/kubelet`;
  if (!hasRole(host, 'control-plane')) return { host, facts };
  facts.controlPlane = controlPlaneRecord(settings, { etcdEndpoints: [], keys: [], localFiles: LOCAL_FILES });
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
    running?.state.nodes.has(host.name) ? joinedHost(host, settings) : { host, facts: factsOf(host) },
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
    time: NOW,
    freshId: 'id',
  };
}

export function planOf(cluster: Cluster, observed: Observed, intent?: Intent, limit?: string[]): Plan {
  const request = { intent: intent ?? { action: 'apply' as const }, localFiles: LOCAL_FILES };
  return plan(cluster, observed, { ...request, limit: limit && new Set(limit) });
}

/** The made-up hosts have no programs, so a plan also has steps for those. */
export function calicoSteps({ steps }: Plan): Plan['steps'] {
  return steps.filter(({ id }) => /calico|bgp|reflector/.test(id));
}
