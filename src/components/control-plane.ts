import { fingerprint, stableJson } from '../base/digest.js';
import { splitEndpoint } from '../cluster/addresses.js';
import * as layout from '../cluster/layout.js';
import { KUBEADM_KEYS, type Settings } from '../cluster/settings.js';
import {
  controlPlaneRecordSchema,
  RECORD_FORMAT,
  type ControlPlaneRecord,
  type EncryptionKey,
} from '../observe/records.js';
import { file, SECRET, type Component, type ManagedFile } from './component.js';
import * as kubeadm from './kubeadm-config.js';
import type { LocalFiles } from './local-files.js';
import type { Machine } from './machine.js';

/** Records who did what, and never the contents of a request, which may be a secret. */
const DEFAULT_AUDIT_RULES = [
  { level: 'None', nonResourceURLs: ['/healthz*', '/livez*', '/readyz*', '/version'] },
  {
    level: 'None',
    resources: [
      { group: 'coordination.k8s.io', resources: ['leases'] },
      { group: '', resources: ['events'] },
    ],
  },
  { level: 'Metadata' },
];

export interface Surroundings {
  etcdEndpoints: string[];
  keys: EncryptionKey[];
  localFiles: LocalFiles;
}

export function controlPlaneRecord(
  settings: Settings,
  { etcdEndpoints, keys, localFiles }: Surroundings,
): ControlPlaneRecord {
  const { versions, network } = settings;
  const { externalEndpoint, keyAlgorithm, ...kubernetes } = settings.kubernetes;
  const { mode, prefix } = settings.etcd;
  const outside = [kubernetes.endpoint, externalEndpoint].flatMap(
    (endpoint) => splitEndpoint(endpoint ?? '')?.host ?? [],
  );
  const names = new Set(['127.0.0.1', 'localhost', ...outside, ...(kubernetes.certificateNames ?? [])]);
  const digests = Object.entries(localFiles.externalEtcd).flatMap(([name, text]) =>
    text === undefined ? [] : [[name, fingerprint(text)]],
  );
  return controlPlaneRecordSchema.parse({
    format: RECORD_FORMAT,
    name: settings.name,
    kubernetes: {
      ...kubernetes,
      ...(keyAlgorithm !== KUBEADM_KEYS && { keyAlgorithm }),
      certificateNames: [...names].sort(),
    },
    versions,
    network,
    etcd: {
      mode,
      prefix,
      endpoints: etcdEndpoints,
      ...(mode === 'external' && { credentials: Object.fromEntries(digests) as Record<string, string> }),
    },
    keys,
  } satisfies ControlPlaneRecord);
}

function auditPolicy(record: ControlPlaneRecord): ManagedFile[] {
  const rules = record.kubernetes.audit?.rules ?? DEFAULT_AUDIT_RULES;
  const policy = { apiVersion: 'audit.k8s.io/v1', kind: 'Policy', omitStages: ['RequestReceived'], rules };
  return kubeadm.isAudited(record) ? [file(kubeadm.AUDIT_POLICY, kubeadm.yamlDocuments(policy))] : [];
}

/** A digest of all that each static pod depends on. It goes into the manifest, so a pod restarts exactly when that changes. */
export function staticPodInputs(record: ControlPlaneRecord): Map<layout.StaticPod, string> {
  const config = kubeadm.clusterConfiguration(record);
  const { imageRepository, kubernetesVersion, networking, certificateValidityPeriod } = config;
  const shared = [imageRepository, kubernetesVersion, networking];
  const inputs = new Map<layout.StaticPod, unknown>([
    ['etcd', [imageRepository, config.etcd]],
    [
      'kube-apiserver',
      [shared, config.apiServer, certificateValidityPeriod, record.etcd, record.keys, auditPolicy(record)[0]?.content],
    ],
    ['kube-controller-manager', [shared, config.controllerManager]],
    ['kube-scheduler', [shared, config.scheduler]],
  ]);
  if (record.etcd.mode !== 'stacked') inputs.delete('etcd');
  return new Map([...inputs].map(([pod, value]) => [pod, fingerprint(value)]));
}

export function inputsOfManifest(manifest: string): string | undefined {
  return /kubewright\.io\/inputs: "?(\w+)/.exec(manifest)?.[1];
}

function patches(record: ControlPlaneRecord): ManagedFile[] {
  const patch = (target: string, body: unknown): ManagedFile => ({
    ...file(`${layout.KUBEADM_PATCHES}/${target}.json`, `${JSON.stringify(body)}\n`),
    quiet: true,
  });
  // kubeadm's probe would find CoreDNS ready up to 10 s late, and its Service would have no endpoints meanwhile.
  const readinessProbe = { periodSeconds: 1, failureThreshold: 30 };
  return [
    ...[...staticPodInputs(record)].map(([pod, inputs]) =>
      patch(pod, { metadata: { annotations: { [layout.ANNOTATIONS.inputs]: inputs } } }),
    ),
    patch('corednsdeployment', { spec: { template: { spec: { containers: [{ name: 'coredns', readinessProbe }] } } } }),
  ];
}

function etcdCredentials({ etcd }: ControlPlaneRecord, { externalEtcd }: LocalFiles): ManagedFile[] {
  if (etcd.mode !== 'external') return [];
  const contents = { 'ca.crt': externalEtcd.ca, 'client.crt': externalEtcd.cert, 'client.key': externalEtcd.key };
  return Object.entries(contents).flatMap(([name, content]) =>
    content === undefined ? [] : [{ path: `${layout.ETCD_CLIENT_PKI}/${name}`, content, mode: SECRET }],
  );
}

/** The files from which kubeadm makes a control plane's static pods. */
export function controlPlaneComponent(machine: Machine, record: ControlPlaneRecord, localFiles: LocalFiles): Component {
  const config = kubeadm.yamlDocuments(
    kubeadm.initConfiguration(machine),
    kubeadm.clusterConfiguration(record),
    ...kubeadm.kubeProxyConfiguration(record),
  );
  return {
    name: 'control-plane',
    title: "the control plane's settings",
    programs: [],
    files: [
      // Flags may carry secrets, so other users of the host are kept out.
      { ...file(layout.KUBEADM_CONFIG, config), mode: 0o640 },
      { ...file(layout.CONTROL_PLANE_RECORD, `${stableJson(record, 2)}\n`), mode: 0o640, quiet: true },
      ...patches(record),
      ...auditPolicy(record),
      ...etcdCredentials(record, localFiles),
    ],
    units: [],
  };
}
