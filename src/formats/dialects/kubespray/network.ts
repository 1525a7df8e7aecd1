import { joinEndpoint } from '../../../cluster/addresses.js';
import type { Tree } from '../../tree.js';
import { convert, copy, domainOf, networkPlugin, unlessEmpty } from '../common.js';
import type { Rule } from '../dialect.js';
import { hostValues, textIn, type Values } from '../values.js';

export const RANGES = {
  kube_pods_subnet: '10.233.64.0/18',
  kube_pods_subnet_ipv6: 'fd85:ee78:d8a6:8607::1:0000/112',
  kube_service_addresses: '10.233.0.0/18',
  kube_service_addresses_ipv6: 'fd85:ee78:d8a6:8607::1000/116',
};

/** Kubespray made this name resolve by writing it into /etc/hosts. */
const MADE_UP_NAME = 'lb-apiserver.kubernetes.local';

export function hasV6(values: Values): boolean {
  return values.flag('ipv6_stack', 'enable_dual_stack_networks') ?? false;
}

function ranges(name: 'kube_pods_subnet' | 'kube_service_addresses', to: string): Rule {
  const name6 = `${name}_ipv6` as const;
  const read = (values: Values): unknown => {
    if (!hasV6(values)) return values.get(name);
    const v6 = values.get(name6) ?? RANGES[name6];
    return values.flag('ipv4_stack') === false ? [v6] : [values.get(name) ?? RANGES[name], v6];
  };
  return { from: [name, name6], to, note: 'By `ipv4_stack`, `ipv6_stack` and `enable_dual_stack_networks`', read };
}

function endpoint(values: Values): string | undefined {
  const balancer = values.mapping('loadbalancer_apiserver');
  if (!balancer) return undefined;
  const [address, written] = [values.field(balancer, 'address'), values.field(balancer, 'port')];
  if (values.flag('kube_vip_enabled') && values.flag('kube_vip_controlplane_enabled')) {
    const reason = 'kube-vip is not installed, so nodes reach the API through their own proxies and not its address.';
    values.adapt('loadbalancer_apiserver', reason);
    return undefined;
  }
  const name = values.text('apiserver_loadbalancer_domain_name');
  const host = (name === MADE_UP_NAME ? undefined : name) ?? textIn(address);
  values.at = balancer.at;
  if (host === undefined) throw values.invalid('loadbalancer_apiserver', 'a mapping with an address');
  const port = Number(textIn(written) ?? 6443);
  if (!Number.isInteger(port)) throw values.invalid('loadbalancer_apiserver', 'a mapping whose port is a number');
  return joinEndpoint(host, port);
}

function certificateNames(values: Values): unknown {
  const names = [
    values.field(values.mapping('loadbalancer_apiserver'), 'address'),
    values.get('apiserver_loadbalancer_domain_name'),
    values.get('kube_vip_address'),
    ...(values.list('supplementary_addresses_in_ssl_keys') ?? []),
  ];
  return unlessEmpty([...new Map(names.flatMap((name) => (name ? [[textIn(name), name]] : []))).values()]);
}

function reflectors(values: Values): string[] | undefined {
  return unlessEmpty([...values.reading.members('calico_rr')].map(({ name }) => name));
}

function peers(values: Values): unknown {
  const { reading } = values;
  const nodes = reading.members('k8s_cluster');
  const found = new Map<string, { address?: Tree; asNumber?: Tree; hosts: string[]; global: boolean }>();
  for (const host of nodes) {
    const own = hostValues(reading, host);
    for (const peer of own.flag('peer_with_router') ? (own.list('peers') ?? []) : []) {
      const [address, asNumber] = [own.field(peer, 'router_id'), own.field(peer, 'as')];
      const key = [textIn(address), textIn(asNumber)].join();
      const entry = found.get(key) ?? { address, asNumber, hosts: [], global: false };
      entry.hosts.push(host.name);
      const scope = textIn(own.field(peer, 'scope'));
      entry.global ||= scope === 'global';
      found.set(key, entry);
      values.at = peer.at;
    }
  }
  return unlessEmpty(
    [...found.values()].map(({ global, hosts, ...peer }) =>
      global || hosts.length === nodes.size ? peer : { ...peer, hosts },
    ),
  );
}

function encapsulation(values: Values): unknown {
  const [backend, ipip, vxlan] = ['calico_network_backend', 'calico_ipip_mode', 'calico_vxlan_mode'].map((name) =>
    values.choice(name),
  );
  const [ipipOn, vxlanOn] = [ipip, vxlan].map((mode) => mode !== undefined && mode !== 'never');
  const crossSubnet = ipip === 'crosssubnet' || vxlan === 'crosssubnet' || undefined;
  if (ipipOn && vxlanOn) throw values.invalid('calico_vxlan_mode', 'Never when calico_ipip_mode is on');
  if (ipipOn) return { encapsulation: 'ipip', crossSubnet };
  if (vxlan === 'never') return { encapsulation: 'none' };
  if (!vxlanOn && (reflectors(values) ?? peers(values))) {
    values.adapt('calico_vxlan_mode', 'Route reflectors and peers need BGP, so IP-in-IP is used and not VXLAN.');
    return { encapsulation: 'ipip' };
  }
  return backend === undefined && !vxlanOn ? undefined : { encapsulation: 'vxlan', crossSubnet };
}

/** Felix takes its choices only in their own case. */
function capitalised(values: Values, name: string): string | undefined {
  const choice = values.choice(name);
  return choice === 'nft' ? 'NFT' : choice?.replace(/^./, (first) => first.toUpperCase());
}

const asFlag = (values: Values, name: string): unknown => values.flag(name);
const asNumber = (values: Values, name: string): unknown => values.number(name);
const asText = (values: Values, name: string): unknown => values.text(name) || undefined;

const FELIX: [variable: string, option: string, read: (values: Values, name: string) => unknown][] = [
  ['calico_feature_detect_override', 'featureDetectOverride', asText],
  ['calico_felix_mtu_iface_pattern', 'mtuIfacePattern', asText],
  ['calico_healthhost', 'healthHost', asText],
  ['calico_vxlan_port', 'vxlanPort', asNumber],
  ['calico_vxlan_vni', 'vxlanVNI', asNumber],
  ['calico_usage_reporting', 'usageReportingEnabled', asFlag],
  ['calico_felix_prometheusmetricsenabled', 'prometheusMetricsEnabled', asFlag],
  ['calico_felix_prometheusmetricsport', 'prometheusMetricsPort', asNumber],
  ['calico_felix_prometheusgometricsenabled', 'prometheusGoMetricsEnabled', asFlag],
  ['calico_felix_prometheusprocessmetricsenabled', 'prometheusProcessMetricsEnabled', asFlag],
  ['calico_endpoint_to_host_action', 'defaultEndpointToHostAction', capitalised],
  ['calico_felix_chaininsertmode', 'chainInsertMode', capitalised],
  ['calico_felix_floating_ips', 'floatingIPs', capitalised],
  ['calico_iptables_backend', 'iptablesBackend', capitalised],
  ['calico_nftable_mode', 'nftablesMode', capitalised],
  ['calico_loglevel', 'logSeverityScreen', capitalised],
];

function typhaReplicas(values: Values): number | undefined {
  const enabled = values.flag('typha_enabled');
  if (enabled === undefined) return undefined;
  return enabled ? (values.number('typha_replicas') ?? 1) : 0;
}

const CALICO: Rule[] = [
  {
    from: ['calico_network_backend', 'calico_ipip_mode', 'calico_vxlan_mode'],
    to: 'network.calico',
    note: 'Become `encapsulation` and `crossSubnet`',
    read: encapsulation,
  },
  { from: ['calico_veth_mtu', 'calico_mtu'], to: 'network.calico.mtu' },
  copy('calico_pool_blocksize', 'network.calico.blockSize'),
  convert('nat_outgoing', 'network.calico.natOutgoing', (values, name) => values.flag(name)),
  copy('calico_ip_auto_method', 'network.calico.addressDetection'),
  ...FELIX.map(([variable, option, read]) => convert(variable, `network.calico.felix.${option}`, read)),
  { from: ['typha_enabled', 'typha_replicas'], to: 'network.calico.typhaReplicas', read: typhaReplicas },
  copy('global_as_num', 'network.calico.asNumber'),
  { from: [], to: 'network.calico.routeReflectors', note: 'The hosts of the group `calico_rr`', read: reflectors },
  copy('cluster_id', 'network.calico.clusterId'),
  { from: ['peer_with_router', 'peers'], to: 'network.calico.peers', note: 'Read for each host', read: peers },
];

export const NETWORK_RULES: Rule[] = [
  networkPlugin('kube_network_plugin', { calico: 'calico', bridge: 'bridge', cni: 'none', none: 'none' }),
  ranges('kube_pods_subnet', 'network.pods'),
  ranges('kube_service_addresses', 'network.services'),
  copy('kube_network_node_prefix', 'network.nodePrefix'),
  copy('kube_network_node_prefix_ipv6', 'network.nodePrefix6'),
  copy('kube_apiserver_node_port_range', 'network.nodePorts'),
  {
    from: ['dns_domain', 'cluster_name'],
    to: 'network.dns.domain',
    read: (values) => domainOf(values, 'dns_domain', 'cluster_name'),
  },
  convert(
    'upstream_dns_servers',
    'network.dns.upstreams',
    (values, name) => {
      const servers = values.list(name);
      if (servers && servers.length > 3) values.adapt(name, 'Only the first three are used, as in resolv.conf.');
      return servers?.slice(0, 3);
    },
    'The first three',
  ),
  {
    from: ['loadbalancer_apiserver', 'apiserver_loadbalancer_domain_name'],
    to: 'kubernetes.endpoint',
    note: "Unless the address is kube-vip's",
    read: endpoint,
  },
  {
    from: ['supplementary_addresses_in_ssl_keys', 'kube_vip_address'],
    to: 'kubernetes.certificateNames',
    note: "With the load balancer's name and address",
    read: certificateNames,
  },
  ...CALICO.map((rule) => ({
    ...rule,
    read: (values: Values) => {
      if ((values.choice('kube_network_plugin') ?? 'calico') !== 'calico') return undefined;
      return rule.read ? rule.read(values) : values.first(...rule.from);
    },
  })),
];
