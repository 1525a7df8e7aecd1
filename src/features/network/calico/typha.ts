import type { Container, ManifestObject, Template } from './objects.js';
import type { CalicoRecord } from './observe.js';

export const TYPHA = 'calico-typha';
export const TYPHA_PORT = 5473;
export const TYPHA_SECRET = 'calico-typha-tls';
/** The common names by which each end knows the other. */
export const TYPHA_NAMES = { typha: 'typha-server', node: 'typha-client' };

/** Calico's guidance: Typha above 50 nodes, with one replica for every 200, at least 3 and at most 20. */
const MOST_NODES_WITHOUT = 50;
const HEALTH_PORT = 9098;
const SHUTDOWN_SECONDS = 60;
const TLS_FOLDER = '/etc/typha-tls';

export function typhaReplicasFor(nodes: number): number {
  return nodes > MOST_NODES_WITHOUT ? Math.min(Math.max(Math.ceil(nodes / 200), 3), 20) : 0;
}

function variables(values: Record<string, string>): NonNullable<Container['env']> {
  return Object.entries(values).map(([name, value]) => ({ name, value }));
}

/** Each end gets only its own key. */
function tlsVolume(end: keyof typeof TYPHA_NAMES): unknown {
  const items = ['ca.crt', `${end}.crt`, `${end}.key`].map((key) => ({ key, path: key }));
  return { name: 'typha-tls', secret: { secretName: TYPHA_SECRET, items, defaultMode: 0o440 } };
}

const TLS_MOUNT = { name: 'typha-tls', mountPath: TLS_FOLDER, readOnly: true };

/** Makes calico-node read the cluster's state through Typha. */
export function connectToTypha({ spec }: Template, node: Container): void {
  spec.volumes = [...(spec.volumes ?? []), tlsVolume('node')];
  node.volumeMounts = [...(node.volumeMounts ?? []), TLS_MOUNT];
  node.env = [
    ...(node.env ?? []),
    ...variables({
      FELIX_TYPHAK8SSERVICENAME: TYPHA,
      FELIX_TYPHACN: TYPHA_NAMES.typha,
      FELIX_TYPHACAFILE: `${TLS_FOLDER}/ca.crt`,
      FELIX_TYPHACERTFILE: `${TLS_FOLDER}/node.crt`,
      FELIX_TYPHAKEYFILE: `${TLS_FOLDER}/node.key`,
    }),
  ];
}

/** Typha listens on the host's network and tells of every pod and policy, so it demands a client certificate. */
function typhaContainer(program: Pick<Container, 'image' | 'args'>): Container & Record<string, unknown> {
  const health = (path: string): unknown => ({ host: 'localhost', port: HEALTH_PORT, path });
  return {
    name: TYPHA,
    ...program,
    imagePullPolicy: 'IfNotPresent',
    ports: [{ name: TYPHA, containerPort: TYPHA_PORT }],
    envFrom: [{ configMapRef: { name: 'kubernetes-services-endpoint', optional: true } }],
    env: variables({
      TYPHA_DATASTORETYPE: 'kubernetes',
      TYPHA_CONNECTIONREBALANCINGMODE: 'kubernetes',
      TYPHA_HEALTHENABLED: 'true',
      TYPHA_LOGFILEPATH: 'none',
      TYPHA_LOGSEVERITYSYS: 'none',
      TYPHA_SHUTDOWNTIMEOUTSECS: String(SHUTDOWN_SECONDS),
      TYPHA_CLIENTCN: TYPHA_NAMES.node,
      TYPHA_CAFILE: `${TLS_FOLDER}/ca.crt`,
      TYPHA_SERVERCERTFILE: `${TLS_FOLDER}/typha.crt`,
      TYPHA_SERVERKEYFILE: `${TLS_FOLDER}/typha.key`,
    }),
    volumeMounts: [TLS_MOUNT],
    securityContext: { runAsNonRoot: true, allowPrivilegeEscalation: false },
    livenessProbe: { httpGet: health('/liveness'), initialDelaySeconds: 30, periodSeconds: 30, timeoutSeconds: 10 },
    readinessProbe: { httpGet: health('/readiness'), periodSeconds: 5, timeoutSeconds: 10 },
  };
}

/** Typha's Service, disruption budget and Deployment. `calico.yaml` has none of them. */
export function typhaObjects({ options }: CalicoRecord, program: Pick<Container, 'image' | 'args'>): ManifestObject[] {
  const labels = { 'k8s-app': TYPHA };
  const metadata = { name: TYPHA, namespace: 'kube-system', labels };
  const selector = { matchLabels: labels };
  const pod = {
    hostNetwork: true,
    nodeSelector: { 'kubernetes.io/os': 'linux' },
    // No node becomes Ready without Typha, so it must run whatever the taints are.
    tolerations: [{ operator: 'Exists' }],
    serviceAccountName: 'calico-node',
    priorityClassName: 'system-cluster-critical',
    terminationGracePeriodSeconds: SHUTDOWN_SECONDS,
    securityContext: { fsGroup: 65534, seccompProfile: { type: 'RuntimeDefault' } },
    containers: [typhaContainer(program)],
    volumes: [tlsVolume('typha')],
  };
  const ports = [{ name: TYPHA, port: TYPHA_PORT, targetPort: TYPHA }];
  return [
    { apiVersion: 'v1', kind: 'Service', metadata, spec: { selector: labels, ports } },
    { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', metadata, spec: { selector, maxUnavailable: 1 } },
    {
      ...{ apiVersion: 'apps/v1', kind: 'Deployment', metadata },
      spec: {
        replicas: options.typhaReplicas,
        selector,
        // New replicas start first, so that each node reconnects only once.
        strategy: { rollingUpdate: { maxSurge: '100%', maxUnavailable: 1 } },
        template: { metadata: { labels }, spec: pod },
      },
    },
  ];
}
