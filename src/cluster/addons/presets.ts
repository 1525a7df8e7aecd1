import { isNode, type Host, type Settings } from '../settings.js';
import type { Addon, Chart, Kept } from './addon.js';
import { LOCAL_PATH, OLM } from './source-trees.js';

const INFRA = 'node-role.kubernetes.io/infra';
const STORAGE = 'node-role.kubernetes.io/storage';

export const REPLICATED = 'replicated';

type Preset = Pick<Addon, 'namespace' | 'presetValues'> &
  Partial<Pick<Addon, 'variant' | 'nodeLabels' | 'after'>> & { chart: Exclude<Chart, { from: 'path' }> };

function nodesWith({ hosts }: Settings, label: string): Host[] {
  return hosts.filter((host) => isNode(host) && label in (host.labels ?? {}));
}

const tolerating = (key: string): unknown[] => [{ key, operator: 'Exists' }];

/** Hosts have no load balancer of their own, so each chosen node listens on 80 and 443. */
function ingress(settings: Settings, { version = '41.3.0' }: Kept): Preset {
  const nodeSelectorTerms = [{ matchExpressions: [{ key: INFRA, operator: 'Exists' }] }];
  const onInfra = {
    affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
    tolerations: tolerating(INFRA),
  };
  return {
    namespace: 'ingress',
    chart: { from: 'repo', repo: 'https://traefik.github.io/charts', name: 'traefik', version },
    presetValues: {
      deployment: { kind: 'DaemonSet' },
      // A new pod cannot start beside the old one that holds the ports.
      updateStrategy: { rollingUpdate: { maxUnavailable: 1, maxSurge: 0 } },
      ports: { web: { hostPort: 80 }, websecure: { hostPort: 443 } },
      service: { spec: { type: 'ClusterIP' } },
      ingressClass: { name: 'traefik' },
      providers: { kubernetesIngress: { publishedService: { enabled: false } } },
      ...(nodesWith(settings, INFRA).length > 0 && onInfra),
    },
  };
}

function metrics({ kubernetes }: Settings, { version = '3.13.1' }: Kept): Preset {
  const signed = kubernetes.kubelet?.config?.serverTLSBootstrap === true;
  return {
    namespace: 'kube-system',
    chart: { from: 'repo', repo: 'https://kubernetes-sigs.github.io/metrics-server', name: 'metrics-server', version },
    // kubeadm's kubelets sign their own serving certificates.
    presetValues: { fullnameOverride: 'metrics-server', args: signed ? [] : ['--kubelet-insecure-tls'] },
  };
}

function logging({ addons }: Settings, { version = '0.13.9', ...kept }: Kept): Preset {
  const stored = addons?.storage !== undefined && addons.storage.enabled !== false;
  const { variant = stored ? 'persistent' : 'ephemeral' } = kept;
  const repo = 'https://victoriametrics.github.io/helm-charts';
  return {
    namespace: 'logging',
    variant,
    chart: { from: 'repo', repo, name: 'victoria-logs-single', version },
    after: stored ? ['storage'] : [],
    presetValues: {
      server: { retentionPeriod: '7d', persistentVolume: { enabled: variant === 'persistent' } },
      vector: { enabled: true, tolerations: [{ operator: 'Exists' }] },
    },
  };
}

function replicatedStorage(nodes: Host[], version = '1.12.1'): Preset {
  const replicas = Math.min(Math.max(nodes.length, 1), 3);
  return {
    namespace: 'longhorn-system',
    variant: REPLICATED,
    chart: { from: 'repo', repo: 'https://charts.longhorn.io', name: 'longhorn', version },
    nodeLabels: Object.fromEntries(nodes.map(({ name }) => [name, { 'node.longhorn.io/create-default-disk': 'true' }])),
    presetValues: {
      global: { tolerations: tolerating(STORAGE) },
      persistence: { defaultClass: true, defaultClassReplicaCount: replicas },
      defaultSettings: { createDefaultDiskLabeledNodes: true, taintToleration: `${STORAGE}:NoSchedule` },
    },
  };
}

function storage(settings: Settings, kept: Kept): Preset {
  const nodes = nodesWith(settings, STORAGE);
  if (kept.variant ? kept.variant === REPLICATED : nodes.length > 0) return replicatedStorage(nodes, kept.version);
  const { version = '0.0.37' } = kept;
  return {
    namespace: 'local-path-storage',
    variant: 'local',
    chart: { from: 'source', name: 'local-path-provisioner', version, tree: LOCAL_PATH[version] },
    presetValues: { storageClass: { defaultClass: true }, helperImage: { tag: '1.37.0' } },
  };
}

function catalog(_settings: Settings, { version = '0.46.0' }: Kept): Preset {
  const image = { ref: `quay.io/operator-framework/olm:v${version}`, pullPolicy: 'IfNotPresent' };
  return {
    // The chart makes its own namespaces, so its release cannot live in them.
    namespace: 'kube-system',
    chart: { from: 'source', name: 'olm', version, tree: OLM[version] },
    presetValues: {
      namespace: 'olm',
      catalog_namespace: 'olm',
      olm: { image },
      catalog: { image },
      package: { image },
    },
  };
}

export const PRESETS = new Map(Object.entries({ ingress, metrics, logging, storage, catalog }));
