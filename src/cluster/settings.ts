import { merge } from '../base/merge.js';
import { canonical, isV6, subnetsIn } from './addresses.js';
import { azureDefaults } from './azure/place.js';
import type { Cluster, PartialSpec } from './cluster.js';
import type { ClusterSpec, HostSpec, Role } from './schema.js';
import { componentVersionsFor, SUGGESTED_VERSION, type ComponentVersions } from './versions.js';

type Section<Key extends keyof ClusterSpec> = NonNullable<ClusterSpec[Key]>;
type With<T, Keys extends keyof T> = T & Required<Pick<T, Keys>>;
type Kubernetes = Section<'kubernetes'>;
type Network = Section<'network'>;
type Upgrade = Section<'upgrade'>;

export type Host = With<HostSpec, 'address'>;

/** A cluster file with every default filled in. */
export interface Settings extends ClusterSpec {
  hosts: Host[];
  kubernetes: With<Kubernetes, 'imageRepository'> & { kubeProxy: With<NonNullable<Kubernetes['kubeProxy']>, 'mode'> };
  versions: ComponentVersions & { calico?: string };
  etcd: With<Section<'etcd'>, 'mode' | 'prefix'>;
  network: With<
    Network,
    'plugin' | 'pods' | 'services' | 'nodePrefix' | 'nodePrefix6' | 'nodePorts' | 'nodeAddressFrom'
  > & {
    dns: With<NonNullable<Network['dns']>, 'domain'>;
  };
  os: With<Section<'os'>, 'swap' | 'selinux' | 'firewalld'>;
  upgrade: With<Upgrade, 'batch'> & {
    drain: With<NonNullable<Upgrade['drain']>, 'enabled' | 'timeout' | 'whenBlocked' | 'unmanagedPods'>;
  };
  timeouts: Required<Section<'timeouts'>>;
}

/** Without a load balancer, each node reaches the API through a proxy of its own. */
export function usesLocalProxy({ endpoint }: { endpoint?: string }): boolean {
  return endpoint === undefined;
}

/** With the plugin `none`, no pod starts until the user or an add-on brings a network. */
export function installsPodNetwork({ network }: { network: { plugin: string } }): boolean {
  return network.plugin !== 'none';
}

function builtInDefaults(version: string, hosts: HostSpec[]): Omit<Settings, 'name' | 'hosts'> {
  return {
    apiVersion: 'kubewright/v1',
    kind: 'Cluster',
    kubernetes: {
      version,
      imageRepository: 'registry.k8s.io',
      keyAlgorithm: 'ECDSA-P256',
      kubeProxy: { mode: 'iptables' },
    },
    versions: componentVersionsFor(version),
    etcd: { mode: hosts.some((host) => hasRole(host, 'etcd')) ? 'dedicated' : 'stacked', prefix: '/registry' },
    network: {
      plugin: 'calico',
      pods: ['10.244.0.0/16'],
      services: ['10.96.0.0/12'],
      nodePrefix: 24,
      nodePrefix6: 64,
      nodePorts: '30000-32767',
      nodeAddressFrom: 'ssh',
      dns: { domain: 'cluster.local' },
    },
    os: { swap: 'disable', selinux: 'permissive', firewalld: 'open' },
    upgrade: { batch: '20%', drain: { enabled: true, timeout: '5m', whenBlocked: 'fail', unmanagedPods: 'fail' } },
    timeouts: { connect: '15s', ready: '4m', retry: '5m' },
  };
}

/** Calico needs no range for each node, and a controller manager that has run out of them would fail at it for ever. */
function withoutNodeRanges(settings: Settings): Settings {
  const { plugin, pods, nodePrefix, nodePrefix6 } = settings.network;
  const nodes = settings.hosts.filter(isNode).length;
  const runsOut = pods.some((range) => subnetsIn(range, isV6(range) ? nodePrefix6 : nodePrefix) < nodes);
  if (plugin !== 'calico' || !runsOut) return settings;
  return merge(settings, { kubernetes: { controllerManager: { args: { 'allocate-node-cidrs': 'false' } } } }, settings);
}

/** Fills in what the file leaves out: from what runs, or else from the defaults. */
export function settingsOf(cluster: Cluster, running: PartialSpec = {}): Settings {
  const { spec, defaults } = cluster;
  const version =
    spec.kubernetes?.version ?? running.kubernetes?.version ?? defaults.kubernetes?.version ?? SUGGESTED_VERSION;
  const hosts = spec.hosts.map((host) => ({ ...host, address: canonical(host.address ?? host.name) }));
  const base = { name: spec.name, ...builtInDefaults(version, hosts) };
  return withoutNodeRanges({ ...merge(base, defaults, azureDefaults(spec), running, spec), hosts });
}

/** kubeadm's default, which a control plane's record leaves unsaid. */
export const KUBEADM_KEYS = 'RSA-2048';

export function hasRole(host: { roles: Role[] }, role: Role): boolean {
  return host.roles.includes(role);
}

/** A host whose only role is `etcd` is not a Kubernetes node. */
export function isNode(host: { roles: Role[] }): boolean {
  return hasRole(host, 'control-plane') || hasRole(host, 'worker');
}
