import { stringify } from 'yaml';
import { merge } from '../base/merge.js';
import { isV6 } from '../cluster/addresses.js';
import * as layout from '../cluster/layout.js';
import type { ComponentSpec } from '../cluster/schema.js';
import type { Taint } from '../kube/objects.js';
import type { ControlPlaneRecord } from '../observe/records.js';
import { dnsImage, etcdTag } from './images.js';
import { apiEndpoint, type Machine } from './machine.js';

export const KUBEADM_API = 'kubeadm.k8s.io/v1beta4';
export const AUDIT_POLICY = `${layout.API_SERVER_FILES}/audit-policy.yaml`;
const AUDIT_LOGS = '/var/log/kubernetes/audit';
/** At its default of 20 requests a second, a new leader spends 5 s fetching its controllers' tokens before any acts. */
const CONTROLLER_RATE = { 'kube-api-qps': '100', 'kube-api-burst': '200' };
/** At the default of 2 s, a free lease lies idle for up to 4.4 s. */
const ELECTION = { 'leader-elect-retry-period': '1s' };

type Document = Record<string, unknown>;
type Volume = NonNullable<ComponentSpec['volumes']>[number];

/** YAML 1.1, as Kubernetes reads it: a host named "no" or a flag set to "on" stays text. */
export function yamlDocuments(...documents: unknown[]): string {
  return documents
    .map((document) =>
      stringify(document, { version: '1.1', lineWidth: 0, aliasDuplicateObjects: false, sortMapEntries: true }),
    )
    .join('---\n');
}

export function isAudited({ kubernetes }: ControlPlaneRecord): boolean {
  return kubernetes.audit !== undefined && kubernetes.audit.enabled !== false;
}

/** The kubelet turns `$$` in a container's command into `$`, and `$(NAME)` into a variable. Any other `$` stays. */
const literally = (value: string): string => value.replace(/\$(?=[$(])/g, '$$$$');

function component({ kubernetes }: ControlPlaneRecord, own: ComponentSpec, user: ComponentSpec | undefined): Document {
  const gates = Object.entries(kubernetes.featureGates ?? {})
    .map(([name, on]) => `${name}=${String(on)}`)
    .sort();
  const args: Record<string, string> = {
    ...(gates.length > 0 && { 'feature-gates': gates.join(',') }),
    ...own.args,
    ...user?.args,
  };
  return {
    extraArgs: Object.keys(args)
      .sort()
      .map((name) => ({ name, value: args[name] && literally(args[name]) })),
    extraVolumes: [...(own.volumes ?? []), ...(user?.volumes ?? [])],
  };
}

function apiServer(record: ControlPlaneRecord): Document {
  const { kubernetes, network, etcd, keys } = record;
  const { maxAgeDays = 30, maxBackups = 10, maxSizeMb = 100 } = kubernetes.audit ?? {};
  const mount = (name: string, path: string, readOnly: boolean): Volume => ({
    name,
    hostPath: path,
    mountPath: path,
    readOnly,
  });
  const audited = isAudited(record);
  const args = {
    'etcd-prefix': etcd.prefix,
    'service-node-port-range': network.nodePorts,
    // A stopping server first reports that it is not ready, so that proxies move on, and then ends its watches.
    'shutdown-delay-duration': '3s',
    'shutdown-send-retry-after': 'true',
    'shutdown-watch-termination-grace-period': '2s',
    ...(keys.length > 0 && { 'encryption-provider-config': layout.ENCRYPTION_CONFIG }),
    ...(audited && {
      'audit-policy-file': AUDIT_POLICY,
      'audit-log-path': `${AUDIT_LOGS}/audit.log`,
      'audit-log-maxage': String(maxAgeDays),
      'audit-log-maxbackup': String(maxBackups),
      'audit-log-maxsize': String(maxSizeMb),
    }),
  };
  const volumes = [
    ...(audited || keys.length > 0 ? [mount('kubewright', layout.API_SERVER_FILES, true)] : []),
    ...(audited ? [mount('audit-logs', AUDIT_LOGS, false)] : []),
  ];
  return { ...component(record, { args, volumes }, kubernetes.apiServer), certSANs: kubernetes.certificateNames };
}

function etcd(record: ControlPlaneRecord): Document {
  const { mode, endpoints, credentials } = record.etcd;
  if (mode === 'stacked') return { local: { dataDir: '/var/lib/etcd', imageTag: etcdTag(record) } };
  const path = (present: unknown, name: string): string | undefined =>
    mode === 'dedicated' || present ? `${layout.ETCD_CLIENT_PKI}/${name}` : undefined;
  return {
    external: {
      endpoints,
      caFile: path(credentials?.ca, 'ca.crt'),
      certFile: path(credentials?.cert, 'client.crt'),
      keyFile: path(credentials?.key, 'client.key'),
    },
  };
}

/** For a given record this must stay as it is, or running control planes restart. A new default belongs in the record. */
export function clusterConfiguration(record: ControlPlaneRecord): Document {
  const { kubernetes, network } = record;
  const masks = network.pods.map((range) =>
    isV6(range)
      ? ['node-cidr-mask-size-ipv6', String(network.nodePrefix6)]
      : ['node-cidr-mask-size-ipv4', String(network.nodePrefix)],
  );
  return {
    apiVersion: KUBEADM_API,
    kind: 'ClusterConfiguration',
    clusterName: record.name,
    kubernetesVersion: `v${kubernetes.version}`,
    controlPlaneEndpoint: apiEndpoint(kubernetes),
    imageRepository: kubernetes.imageRepository,
    certificateValidityPeriod: kubernetes.certificateValidity,
    encryptionAlgorithm: kubernetes.keyAlgorithm,
    networking: {
      podSubnet: network.pods.join(','),
      serviceSubnet: network.services.join(','),
      dnsDomain: network.dns.domain,
    },
    etcd: etcd(record),
    apiServer: apiServer(record),
    controllerManager: component(
      record,
      { args: { ...CONTROLLER_RATE, ...ELECTION, ...(Object.fromEntries(masks) as Record<string, string>) } },
      kubernetes.controllerManager,
    ),
    scheduler: component(record, { args: ELECTION }, kubernetes.scheduler),
    dns: dnsImage(record),
    proxy: { disabled: kubernetes.kubeProxy.mode === 'none' },
  };
}

export function kubeProxyConfiguration({ kubernetes }: ControlPlaneRecord): Document[] {
  const { mode, config } = kubernetes.kubeProxy;
  if (mode === 'none') return [];
  return [
    merge(
      {
        apiVersion: 'kubeproxy.config.k8s.io/v1alpha1',
        kind: 'KubeProxyConfiguration',
        mode,
        featureGates: kubernetes.featureGates,
      },
      config,
    ),
  ];
}

export function nodeRegistration(machine: Machine, taints: Taint[]): Document {
  // The images are there already. kubeadm would also pull its own choice of pause, which a bundle or registry may lack.
  return { name: machine.name, criSocket: layout.CRI_SOCKET, taints, imagePullPolicy: 'Never' };
}

export function apiEndpointOf(machine: Machine): Document {
  return { advertiseAddress: machine.nodeAddresses[0], bindPort: layout.API_PORT };
}

export function initConfiguration(machine: Machine): Document {
  return {
    apiVersion: KUBEADM_API,
    kind: 'InitConfiguration',
    localAPIEndpoint: apiEndpointOf(machine),
    nodeRegistration: nodeRegistration(machine, []),
    patches: { directory: layout.KUBEADM_PATCHES },
    // kubeadm insists on making a token; it is revoked as soon as kubeadm ends.
    bootstrapTokens: [{ description: layout.TOKEN_DESCRIPTION, ttl: '10m' }],
  };
}
