import { isIP } from 'node:net';
import type { Role } from '../../../cluster/schema.js';
import { KUBESPRAY_ADDONS } from '../addons.js';
import { convert, copy, NO_DNS_CACHE } from '../common.js';
import type { Dialect, Restriction, Rule } from '../dialect.js';
import type { Values } from '../values.js';
import { DOWNLOAD_RULES } from './downloads.js';
import { HARDENING_RULES } from './hardening.js';
import { KUBERNETES_RULES } from './kubernetes.js';
import { hasV6, NETWORK_RULES, RANGES } from './network.js';
import { LAYOUT, UNSTATED, WEIGHTY } from './losses.js';
import { REASONS, SHIPPED } from './shipped.js';

function isStacked(cluster: Values): boolean {
  return cluster.choice('etcd_deployment_type') === 'kubeadm' || cluster.flag('etcd_kubeadm_enabled') === true;
}

function rolesOf(host: Values, cluster: Values): Role[] {
  const roles: Role[] = [];
  if (host.isIn('kube_control_plane')) roles.push('control-plane');
  if (host.isIn('kube_node') || (host.isIn('calico_rr') && roles.length === 0)) roles.push('worker');
  if (!host.isIn('etcd')) return roles;
  if (!isStacked(cluster)) return [...roles, 'etcd'];
  if (!roles.includes('control-plane')) {
    host.reading.ignore(
      'etcd (group)',
      'With etcd_deployment_type kubeadm, etcd runs on the control planes and nowhere else.',
    );
  }
  return roles;
}

function nodeAddress(host: Values): unknown {
  if (host.flag('ipv4_stack') === false) return host.get('ip6');
  const access = host.text('access_ip');
  const own = host.text('ip');
  // Without `ip`, an access_ip that SSH also goes to is taken for the host's own; preflight checks that it is.
  if (own === undefined && access && isIP(access) && access === host.text('ansible_ssh_host', 'ansible_host')) {
    return host.get('access_ip');
  }
  if (access !== undefined && access !== own) {
    host.ignore('access_ip', 'Nodes reach each other at their own addresses (ip), not through address translation.');
  }
  return host.get('ip');
}

function taints(host: Values, name: string): unknown {
  const own = host.list(name);
  const dedicated = host.isIn('calico_rr') && !host.isIn('kube_node') && !host.isIn('kube_control_plane');
  return dedicated ? ['node-role.kubernetes.io/calico-rr:NoSchedule', ...(own ?? [])] : own;
}

const HOST_RULES: Rule[] = [
  copy('kube_override_hostname', 'name', "The default is the host's name in the inventory"),
  { from: ['ip'], to: 'nodeAddress', note: 'The default is the address of the default route', read: nodeAddress },
  convert('ip6', 'nodeAddress6', (host) =>
    hasV6(host) && host.flag('ipv4_stack') !== false ? host.get('ip6') : undefined,
  ),
  convert('node_labels', 'labels', (host, name) => host.mapping(name)),
  convert('node_taints', 'taints', taints, 'A host that is only in `calico_rr` also gets the taint for that role'),
];

const RESTRICTIONS: Restriction[] = [
  { name: 'container_manager', allowed: ['containerd'], why: 'the only container runtime is containerd' },
  { name: 'etcd_deployment_type', allowed: ['host', 'kubeadm', 'docker'], why: 'etcd runs under systemd or kubeadm' },
  { name: 'kube_apiserver_port', allowed: ['6443'], why: 'the API server listens on 6443' },
  { name: 'kube_network_plugin_multus', allowed: ['false'], why: 'Multus is not installed' },
  { name: 'dns_mode', allowed: ['coredns', 'coredns_dual'], why: 'the cluster DNS is CoreDNS' },
  { name: 'cloud_provider', allowed: [''], why: 'no cloud controller is installed' },
  { name: 'calico_network_backend', allowed: ['vxlan', 'bird'], why: 'Calico also does the routing' },
  { name: 'calico_bpf_enabled', allowed: ['false'], why: "Calico's eBPF data plane is not set up" },
  { name: 'calico_wireguard_enabled', allowed: ['false'], why: 'traffic between pods would not be encrypted' },
  { name: 'kube_api_anonymous_auth', allowed: ['true'], why: "kubeadm's discovery and probes need anonymous requests" },
];

function remark(cluster: Values): void {
  if (cluster.flag('enable_nodelocaldns') ?? true) cluster.ignore('enable_nodelocaldns', NO_DNS_CACHE);
  if (cluster.choice('dns_mode') === 'coredns_dual') cluster.adapt('dns_mode', 'There is one CoreDNS deployment.');
  if (cluster.choice('etcd_deployment_type') === 'docker') {
    cluster.adapt('etcd_deployment_type', 'etcd runs under systemd, as with "host", and not in Docker.');
  }
  if (cluster.flag('kube_vip_enabled'))
    cluster.drop('kube_vip_enabled', 'kube-vip is not installed, so nothing would answer at its address.');
  for (const [name, reason] of UNSTATED) if (!cluster.reading.isWritten(name)) cluster.reading.differ(name, reason);
  if (cluster.choice('resolvconf_mode') !== 'none')
    cluster.ignore('resolvconf_mode', 'Kubespray lets hosts resolve the names of Services. Here only pods can.');
  if (cluster.reading.members('etcd').size === 0 && !isStacked(cluster)) {
    cluster.ignore('etcd (group)', 'It is empty, so etcd runs on the control planes.');
  }
}

export const kubespray: Dialect = {
  name: 'Kubespray',
  groups: {
    kube_control_plane: ['kube_master'],
    kube_node: [],
    calico_rr: [],
    etcd: [],
    bastion: [],
    k8s_cluster: ['kube_control_plane', 'kube_node', 'calico_rr'],
  },
  memberGroups: ['kube_control_plane', 'kube_node', 'calico_rr', 'etcd'],
  rolesOf,
  hostRules: HOST_RULES,
  // The free-form variables of KUBERNETES_RULES win over these, as in Kubespray.
  clusterRules: [...HARDENING_RULES, ...KUBERNETES_RULES, ...NETWORK_RULES, ...DOWNLOAD_RULES, ...KUBESPRAY_ADDONS],
  restrictions: RESTRICTIONS,
  defaults: {
    name: 'cluster.local',
    kubernetes: {
      version: '1.36.4',
      keyAlgorithm: 'RSA-2048',
      kubeProxy: { mode: 'ipvs' },
      apiServer: { args: { profiling: 'false' } },
      controllerManager: { args: { profiling: 'false' } },
      scheduler: { args: { profiling: 'false' } },
    },
    network: {
      pods: [RANGES.kube_pods_subnet],
      services: [RANGES.kube_service_addresses],
      nodePrefix6: 120,
      nodeAddressFrom: 'default-route',
    },
    upgrade: { drain: { timeout: '360s', gracePeriod: '300s' } },
  },
  shipped: SHIPPED,
  reasons: REASONS,
  weighty: WEIGHTY,
  ownNames:
    /^(ansible|kube|kubeadm|kubelet|etcd|containerd|calico|coredns|nodelocaldns|dns|audit|tls|docker|metallb|ingress)_/,
  layout: LAYOUT,
  remark,
  bastionOf: (inventory) => inventory.hosts.get('bastion') ?? [...(inventory.groups.get('bastion')?.hosts ?? [])][0],
};
