import { isIP } from 'node:net';
import { milliseconds } from '../../../cluster/fields.js';
import type { Role } from '../../../cluster/schema.js';
import { KUBEASZ_ADDONS } from '../addons.js';
import { convert, copy, domainOf, networkPlugin, NO_DNS_CACHE, numeric, recordOf, unlessEmpty } from '../common.js';
import type { Dialect, Rule } from '../dialect.js';
import { hostValues, textIn, type Values } from '../values.js';
import { REASONS, SHIPPED, WEIGHTY } from './shipped.js';

const ROLE_GROUPS: [string, Role][] = [
  ['kube_master', 'control-plane'],
  ['kube_node', 'worker'],
  ['etcd', 'etcd'],
];
const CA_LIFETIME = '87600h';
const EXAMPLE_REGISTRIES = ['http://easzlab.io.local:5000', 'https://reg.yourcompany.com'];

function nodeName(host: Values): string {
  const given = textIn(host.get('K8S_NODENAME', (name) => (name === 'k8s_nodename' ? '' : undefined)))?.trim();
  const { name } = host.host;
  return (given || host.text('k8s_nodename') || (isIP(name) ? `k8s-${name.replace(/[.:]/g, '-')}` : name)).replaceAll(
    '_',
    '-',
  );
}

function certificateNames(values: Values): unknown {
  const { reading } = values;
  const addresses = [...reading.members('ex_lb')].flatMap(
    (host) => hostValues(reading, host).text('EX_APISERVER_VIP') ?? [],
  );
  return unlessEmpty([...(values.list('MASTER_CERT_HOSTS') ?? []), ...new Set(addresses)]);
}

function certificateValidity(values: Values, name: string): string | undefined {
  const wanted = values.text(name);
  if (wanted === undefined || milliseconds(wanted) <= milliseconds(CA_LIFETIME)) return wanted;
  values.adapt(name, "Certificates last ten years, as long as kubeadm's certificate authority does.");
  return CA_LIFETIME;
}

function insecureRegistries(values: Values, name: string): unknown {
  const urls = values.texts(name).filter((url) => !EXAMPLE_REGISTRIES.includes(url));
  return recordOf(
    urls.map((url) => [
      url.replace(/^\w+:\/\/|\/.*$/g, ''),
      { insecure: true, mirrors: url.startsWith('http:') ? [url] : undefined },
    ]),
  );
}

function reserved(name: string, key: string, pid: string): Rule {
  const amounts = { cpu: '500m', memory: '1000Mi', pid };
  return convert(name, `kubernetes.kubelet.config.${key}`, (values) => (values.flag(name) ? amounts : undefined));
}

function encapsulation(values: Values): unknown {
  const backend = values.choice('CALICO_NETWORKING_BACKEND');
  const overlay = values.choice('CALICO_ENABLE_OVERLAY', 'CALICO_IPV4POOL_IPIP');
  if (backend === undefined && overlay === undefined) return undefined;
  if (overlay === 'never' || overlay === 'off' || backend === 'none') return { encapsulation: 'none' };
  return { encapsulation: backend === 'vxlan' ? 'vxlan' : 'ipip', crossSubnet: overlay === 'crosssubnet' || undefined };
}

function reflectors(values: Values): unknown {
  const named = values.list('CALICO_RR_NODES');
  if (values.flag('CALICO_RR_ENABLED'))
    return named ?? [...values.reading.members('kube_master')].map(({ name }) => name);
  if (named) values.ignore('CALICO_RR_NODES', 'CALICO_RR_ENABLED is off.');
  // Only an empty list takes a running cluster back to a mesh.
  return values.flag('CALICO_RR_ENABLED') === false ? [] : undefined;
}

const CLUSTER_RULES: Rule[] = [
  copy('CLUSTER_NAME', 'name'),
  copy('K8S_VER', 'kubernetes.version'),
  {
    from: ['MASTER_CERT_HOSTS', 'EX_APISERVER_VIP'],
    to: 'kubernetes.certificateNames',
    read: certificateNames,
  },
  convert('CERT_EXPIRY', 'kubernetes.certificateValidity', certificateValidity, 'At most ten years'),
  convert('ENABLE_CLUSTER_AUDIT', 'kubernetes.audit.enabled', (values, name) => values.flag(name) || undefined),
  copy('PROXY_MODE', 'kubernetes.kubeProxy.mode'),
  numeric('MAX_PODS', 'kubernetes.kubelet.config.maxPods'),
  reserved('KUBE_RESERVED_ENABLED', 'kubeReserved', '1000'),
  reserved('SYS_RESERVED_ENABLED', 'systemReserved', '5000'),
  networkPlugin('CLUSTER_NETWORK', { calico: 'calico', bridge: 'bridge', none: 'none' }),
  copy('CLUSTER_CIDR', 'network.pods'),
  copy('SERVICE_CIDR', 'network.services'),
  copy('NODE_CIDR_LEN', 'network.nodePrefix'),
  copy('NODE_PORT_RANGE', 'network.nodePorts'),
  convert('CLUSTER_DNS_DOMAIN', 'network.dns.domain', domainOf),
  {
    from: ['CALICO_NETWORKING_BACKEND', 'CALICO_ENABLE_OVERLAY', 'CALICO_IPV4POOL_IPIP'],
    to: 'network.calico',
    note: 'Become `encapsulation` and `crossSubnet`',
    read: encapsulation,
  },
  convert(
    'IP_AUTODETECTION_METHOD',
    'network.calico.addressDetection',
    // The example's method finds each node's own address, which is what Kubewright gives Calico anyway.
    (values, name) => (values.text(name) === `can-reach=${values.host.name}` ? undefined : values.get(name)),
    'Unless it is `can-reach` with the first master',
  ),
  copy('CALICO_AS_NUMBER', 'network.calico.asNumber'),
  {
    from: ['CALICO_RR_ENABLED', 'CALICO_RR_NODES'],
    to: 'network.calico.routeReflectors',
    note: 'The masters, if the list is empty',
    read: reflectors,
  },
  convert('INSECURE_REG', 'artifacts.registries', insecureRegistries, "Without the example's two"),
];

export const kubeasz: Dialect = {
  name: 'kubeasz',
  groups: { kube_master: [], kube_node: [], etcd: [], ex_lb: [] },
  memberGroups: ['kube_master', 'kube_node', 'etcd'],
  extraVarsFile: 'config.yml',
  rolesOf: (host) => ROLE_GROUPS.filter(([group]) => host.isIn(group)).map(([, role]) => role),
  hostRules: [
    {
      from: ['K8S_NODENAME', 'k8s_nodename'],
      to: 'name',
      note: 'With `-` for `_`; the default is `k8s-` and the address with dashes',
      read: nodeName,
    },
    {
      from: [],
      to: 'nodeAddress',
      note: "The host's address in the inventory",
      read: ({ host }) => (isIP(host.name) ? host.name : undefined),
    },
  ],
  clusterRules: [...CLUSTER_RULES, ...KUBEASZ_ADDONS],
  restrictions: [
    { name: 'CONTAINER_RUNTIME', allowed: ['containerd'], why: 'the only container runtime is containerd' },
    { name: 'SECURE_PORT', allowed: ['6443'], why: 'the API server listens on 6443' },
    { name: 'dns_install', allowed: ['true'], why: 'CoreDNS is always installed' },
  ],
  defaults: {
    name: 'cluster1',
    kubernetes: { version: '1.36.3', keyAlgorithm: 'RSA-2048', kubeProxy: { mode: 'nftables' } },
    network: { pods: ['172.20.0.0/16'], services: ['10.68.0.0/16'], calico: { encapsulation: 'ipip' } },
  },
  shipped: SHIPPED,
  reasons: REASONS,
  weighty: WEIGHTY,
  ownNames: /^(ansible_|(ETCD|KUBE|KUBELET|CONTAINERD|DOCKER|CALICO|HARBOR|ENABLE)_)/,
  remark: (cluster) => {
    if (cluster.flag('ENABLE_LOCAL_DNS_CACHE') ?? true) cluster.ignore('ENABLE_LOCAL_DNS_CACHE', NO_DNS_CACHE);
    if (cluster.flag('ENABLE_MIRROR_REGISTRY') ?? true) {
      cluster.ignore('ENABLE_MIRROR_REGISTRY', "kubeasz's public mirrors are not used; see artifacts.registries.");
    }
  },
};
