import type { Role } from '../../cluster/schema.js';
import { SUGGESTED_VERSION } from '../../cluster/versions.js';
import { OPENSHIFT_ADDONS } from './addons.js';
import { commaList, convert, copy, pairOf, recordOf, unlessEmpty } from './common.js';
import type { Dialect, Rule } from './dialect.js';
import { textIn, type Values } from './values.js';

const ROLE = 'node-role.kubernetes.io/';
const RELEASE = ['openshift_release', 'openshift_version', 'openshift_image_tag', 'openshift_pkg_version'];
const API_NAMES = ['openshift_master_cluster_hostname', 'openshift_master_cluster_public_hostname'];

/** The roles that the stock node groups give, by the name's part after `node-config-`. */
const STOCK_GROUPS = new Map([
  ['infra', ['infra']],
  ['compute', ['compute']],
  ['master-infra', ['infra']],
  ['all-in-one', ['infra', 'compute']],
]);

function groupLabels(host: Values): [string, string][] {
  const name = host.text('openshift_node_group_name');
  if (name === undefined) return [];
  if (name.endsWith('-crio')) host.adapt('openshift_node_group_name', 'Nodes of a CRI-O group run containerd.');
  const groups = (host.list('openshift_node_groups') ?? []).map((group) => ({
    name: textIn(host.field(group, 'name')),
    labels: host.field(group, 'labels'),
  }));
  const labels = groups.find((group) => group.name === name)?.labels;
  if (labels?.kind === 'list') return labels.items.map((label) => pairOf(textIn(label) ?? ''));
  const roles = STOCK_GROUPS.get(name.toLowerCase().replace(/^node-config-|-crio$/g, '')) ?? [];
  return roles.map((role) => [ROLE + role, 'true']);
}

function labelsOf(host: Values): Record<string, string> | undefined {
  const written = host.mapping('openshift_node_labels');
  const own = [...(written?.entries.keys() ?? [])].map((key) => [key, host.field(written, key)] as const);
  const labels = new Map([...groupLabels(host), ...own.map(([key, value]) => [key, textIn(value) ?? ''] as const)]);
  labels.delete(`${ROLE}master`);
  if (labels.get('region') === 'infra') labels.set(`${ROLE}infra`, 'true');
  if (host.isIn('glusterfs_registry')) labels.set(`${ROLE}storage`, 'true').set('glusterfs', 'registry-host');
  if (host.isIn('glusterfs')) labels.set(`${ROLE}storage`, 'true').set('glusterfs', 'storage-host');
  return recordOf([...labels]);
}

function rolesOf(host: Values): Role[] {
  const roles: Role[] = host.isIn('masters') ? ['control-plane'] : [];
  const schedulable = host.flag('openshift_schedulable');
  // Masters are always listed among the nodes, so that alone does not make one a worker.
  const works = (): boolean => schedulable ?? groupLabels(host).some(([key]) => /\/(infra|compute)$/.test(key));
  if (host.isIn('nodes') && (roles.length === 0 || works())) roles.push('worker');
  if (schedulable === false && roles.includes('worker')) {
    host.ignore('openshift_schedulable', 'A worker is not cordoned; use `kubectl cordon`.');
  }
  return host.isIn('etcd') ? [...roles, 'etcd'] : roles;
}

function release(values: Values): undefined {
  if (!values.first(...RELEASE)) return undefined;
  const message = 'The inventory asks for a release of OpenShift, and Kubewright installs plain Kubernetes.';
  throw values.unsupported(message, `--set kubernetes.version=${SUGGESTED_VERSION}`);
}

function plugin(values: Values, name: string): string | undefined {
  const sdn = values.choice(name);
  const other = ['flannel', 'contiv', 'nuage', 'kuryr', 'nsx'].find((each) => values.flag(`openshift_use_${each}`));
  if (other !== undefined || sdn?.endsWith('multitenant')) {
    const message = `The inventory asks for the network ${other ?? 'ovs-multitenant'}, which Kubewright does not install.`;
    throw values.unsupported(message, '--set network.plugin=calico');
  }
  if (values.flag('openshift_use_calico')) return 'calico';
  values.adapt(name, "Calico takes the place of OpenShift's own network.");
  return undefined;
}

const CLUSTER_RULES: Rule[] = [
  copy('openshift_clusterid', 'name'),
  { from: RELEASE, to: 'kubernetes.version', note: 'A problem until the version is set', read: release },
  {
    from: API_NAMES,
    to: 'kubernetes.certificateNames',
    note: 'Nodes reach the API through their own proxies',
    read: (values) => unlessEmpty([...new Set(API_NAMES.flatMap((name) => values.text(name) ?? []))]),
  },
  convert(
    'os_sdn_network_plugin_name',
    'network.plugin',
    plugin,
    'Calico; multi-tenant and other networks are a problem',
  ),
  copy('osm_cluster_network_cidr', 'network.pods'),
  copy('openshift_portal_net', 'network.services'),
  convert('osm_host_subnet_length', 'network.nodePrefix', (values, name) => {
    const bits = values.number(name);
    return bits && 32 - bits;
  }),
  copy('openshift_node_port_range', 'network.nodePorts'),
  copy('openshift_http_proxy', 'proxy.http'),
  copy('openshift_https_proxy', 'proxy.https'),
  convert('openshift_no_proxy', 'proxy.noProxy', commaList),
];

export const openshift: Dialect = {
  name: 'openshift-ansible',
  groups: {
    masters: ['new_masters'],
    nodes: ['new_nodes', 'glusterfs', 'glusterfs_registry'],
    etcd: ['new_etcd'],
  },
  memberGroups: ['masters', 'nodes', 'etcd'],
  rolesOf,
  hostRules: [
    { from: ['openshift_kubelet_name_override', 'openshift_hostname'], to: 'name' },
    { from: ['openshift_ip'], to: 'nodeAddress', note: 'The default is the address of the default route' },
    {
      from: ['openshift_node_group_name', 'openshift_node_groups', 'openshift_node_labels'],
      to: 'labels',
      note: `\`${ROLE}\` with \`infra\`, \`compute\` or, for GlusterFS hosts, \`storage\``,
      read: labelsOf,
    },
  ],
  clusterRules: [...CLUSTER_RULES, ...OPENSHIFT_ADDONS],
  restrictions: [
    { name: 'openshift_use_crio', allowed: ['false'], why: 'the only container runtime is containerd' },
    { name: 'openshift_cloudprovider_kind', allowed: [''], why: 'no cloud controller is installed' },
  ],
  defaults: {
    name: 'openshift',
    network: { pods: ['10.128.0.0/14'], services: ['172.30.0.0/16'], nodePrefix: 23, nodeAddressFrom: 'default-route' },
  },
  shipped: { debug_level: 2 },
  reasons: [
    [/glusterfs/, 'GlusterFS is not installed; its hosts become labelled workers, for the storage preset.'],
    [/^openshift_disable_check$/, 'Checks are waived with preflight.waive.'],
    [/^(openshift|osm|os|oreg)_/, 'It is for OpenShift, and Kubewright installs plain Kubernetes.'],
  ],
  weighty: [
    [
      /^openshift_master_(identity_providers|audit_config|admission_plugin_config)$/,
      'Set its equal under kubernetes.apiServer or kubernetes.audit.',
    ],
    [/^openshift_master_(ca_certificate|named_certificates)$/, 'Kubewright makes its own certificates.'],
    [/^openshift_node_(kubelet_args|groups\.edits)$/, 'Set its equal under kubernetes.kubelet, for all nodes.'],
  ],
  ownNames: /^(openshift|osm|os|oreg|ansible)_/,
  remark: () => undefined,
};
