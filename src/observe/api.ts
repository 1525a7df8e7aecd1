import { parseDocument } from 'yaml';
import { z } from 'zod';
import { jsonIn } from '../base/json.js';
import { canonical } from '../cluster/addresses.js';
import { ANNOTATIONS, TOKEN_DESCRIPTION } from '../cluster/layout.js';
import type { Kube } from '../kube/client.js';
import * as objects from '../kube/objects.js';
import type { BlockingBudget, ClusterState, EditedConfigs, Managed, NodeState } from './observed.js';
import { parseControlPlaneRecord, type EncryptionKey } from './records.js';

const { SYSTEM, SYSTEM_APPS } = objects;

export const CLUSTER_RECORD = `${SYSTEM}/configmaps/kubewright`;
export const KUBE_PROXY = `${SYSTEM_APPS}/daemonsets/kube-proxy`;
export const COREDNS = `${SYSTEM_APPS}/deployments/coredns`;
export const COREFILE = `${SYSTEM}/configmaps/coredns`;
export const RBAC = '/apis/rbac.authorization.k8s.io/v1';
const SNAPSHOT_FRESH_MS = 3_600_000;

// A kubelet may write its own node's annotations, so nothing in this one is taken on trust.
const managedSchema = z.object({
  labels: z.array(z.string()),
  taints: z.array(z.string()),
  ssh: z.object({
    address: z.string().regex(/^[\w:][\w.:%-]*$/),
    user: z
      .string()
      .regex(/^\w[\w.@\\$-]*$/)
      .optional(),
    port: z.int().optional(),
  }),
});

function managedOf(node: objects.Node): Managed | undefined {
  return managedSchema.safeParse(jsonIn(node.metadata.annotations?.[ANNOTATIONS.managed] ?? '')).data;
}

export function nodeState(node: objects.Node): NodeState {
  const { metadata, spec, status } = node;
  const condition = objects.conditionOf(node, 'Ready');
  const labels = metadata.labels ?? {};
  return {
    name: metadata.name,
    version: status.nodeInfo.kubeletVersion.replace(/^v|[-+].*$/g, ''),
    ready: condition?.status === 'True',
    awaitsNetwork:
      condition?.status === 'False' && /^container runtime network not ready/.test(condition.message ?? ''),
    reason: condition?.message,
    pressures: status.conditions?.flatMap(({ type, status: is }) =>
      type.endsWith('Pressure') && is === 'True' ? type : [],
    ),
    controlPlane: objects.CONTROL_PLANE_LABEL in labels,
    addresses: (status.addresses ?? [])
      .filter(({ type }) => type === 'InternalIP')
      .map(({ address }) => canonical(address)),
    machineId: status.nodeInfo.machineID,
    cordoned: spec.unschedulable ?? false,
    cordonedByUs: ANNOTATIONS.cordoned in (metadata.annotations ?? {}),
    labels,
    annotations: metadata.annotations,
    taints: spec.taints ?? [],
    managed: managedOf(node),
  };
}

async function nodesOf(kube: Kube): Promise<Map<string, NodeState>> {
  const nodes = new Map<string, NodeState>();
  // A label can be lost, but a kubelet always reports its static pods.
  const servers = await kube.list<objects.Pod>(`${SYSTEM}/pods`, { labelSelector: 'component=kube-apiserver' });
  const serving = new Set(servers.filter(objects.isStatic).map(({ spec }) => spec.nodeName));
  for await (const page of kube.pages<objects.Node>(objects.NODES)) {
    for (const node of page.map(nodeState))
      nodes.set(node.name, { ...node, controlPlane: node.controlPlane || serving.has(node.name) });
  }
  return nodes;
}

/** The names of the Secrets that hold Kubewright's join tokens. */
export async function joinTokens(kube: Kube): Promise<string[]> {
  const secrets = await kube.list<objects.ConfigMap>(`${SYSTEM}/secrets`, {
    fieldSelector: 'type=bootstrap.kubernetes.io/token',
  });
  return secrets
    .filter(({ data }) => data?.description === btoa(TOKEN_DESCRIPTION))
    .map(({ metadata }) => metadata.name);
}

async function blockingBudgets(kube: Kube): Promise<BlockingBudget[]> {
  const budgets = await kube.list<objects.DisruptionBudget>('/apis/policy/v1/poddisruptionbudgets');
  const blocking = budgets.filter(
    ({ status }) =>
      status.disruptionsAllowed === 0 && status.expectedPods > 0 && status.currentHealthy >= status.expectedPods,
  );
  return Promise.all(
    blocking.map(async (budget) => {
      const labelSelector = objects.selectorText(budget.spec.selector ?? {});
      const pods = await kube.list<objects.Pod>(`/api/v1/namespaces/${budget.metadata.namespace ?? ''}/pods`, {
        labelSelector,
      });
      return {
        name: objects.qualifiedName(budget),
        nodes: pods.filter(objects.isEvictable).flatMap(({ spec }) => spec.nodeName ?? []),
      };
    }),
  );
}

/** The API server notes who wrote each field last. */
async function editedConfig(kube: Kube, name: string, key: string): Promise<unknown> {
  const { metadata, data } = (await kube.get<objects.ConfigMap>(`${SYSTEM}/configmaps/${name}`)) ?? {};
  const writers = (metadata?.managedFields ?? []).filter(({ fieldsV1 }) => fieldsV1?.['f:data']?.[`f:${key}`]);
  if (writers.every(({ manager }) => manager === 'kubeadm')) return undefined;
  const document = parseDocument(data?.[key] ?? '', { version: '1.1' });
  return document.errors.length > 0 ? undefined : document.toJS();
}

async function editedConfigs(kube: Kube): Promise<EditedConfigs> {
  const [kubeProxy, kubelet] = await Promise.all([
    editedConfig(kube, 'kube-proxy', 'config.conf'),
    editedConfig(kube, 'kubelet-config', 'kubelet'),
  ]);
  return { kubeProxy, kubelet };
}

/** Reads what features keep in the cluster. Each feature adds its own fields to `ClusterState`. */
export type FeatureObserver = (kube: Kube) => Promise<Partial<ClusterState>>;

export async function observeCluster(kube: Kube, observeFeatures: FeatureObserver): Promise<ClusterState> {
  const [nodes, record, kubeProxy, proxyPods, dns, corefile, features, tokens, budgets, edited] = await Promise.all([
    nodesOf(kube),
    kube.get<objects.ConfigMap>(CLUSTER_RECORD),
    kube.get<objects.Workload>(KUBE_PROXY),
    kube.list<objects.Pod>(`${SYSTEM}/pods`, { labelSelector: 'k8s-app=kube-proxy' }),
    kube.get<objects.Workload>(COREDNS),
    kube.get<objects.ConfigMap>(COREFILE),
    observeFeatures(kube),
    joinTokens(kube),
    blockingBudgets(kube),
    editedConfigs(kube),
  ]);
  const { controlPlane, secretsKey, snapshotFor, snapshotTime = '' } = record?.data ?? {};
  const inputs = ({ metadata }: objects.Workload): string | undefined => metadata.annotations?.[ANNOTATIONS.inputs];
  return {
    ...features,
    nodes,
    uploaded:
      controlPlane === undefined
        ? undefined
        : parseControlPlaneRecord(controlPlane, 'The ConfigMap kube-system/kubewright'),
    secretsKey: secretsKey === undefined ? undefined : (JSON.parse(secretsKey) as EncryptionKey),
    snapshotFor: Date.now() - Date.parse(snapshotTime) < SNAPSHOT_FRESH_MS ? snapshotFor : undefined,
    kubeProxy: kubeProxy && {
      inputs: inputs(kubeProxy),
      readyOn: new Set(proxyPods.filter(objects.isReady).flatMap(({ spec }) => spec.nodeName ?? [])),
    },
    dns: dns && {
      inputs: inputs(dns),
      available: dns.status.availableReplicas ?? 0,
      corefile: corefile?.data?.Corefile,
    },
    leaving: Object.fromEntries(
      Object.entries(record?.data ?? {}).flatMap(([key, address]) =>
        key.startsWith('leaving.') ? [[key.slice('leaving.'.length), address]] : [],
      ),
    ),
    tokens,
    budgets,
    editedConfigs: edited,
  };
}
