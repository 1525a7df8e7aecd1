import { z } from 'zod';
import { canonical } from '../../../cluster/addresses.js';
import { minorOf } from '../../../cluster/versions.js';
import type { Kube } from '../../../kube/client.js';
import * as objects from '../../../kube/objects.js';
import type { NodeState } from '../../../observe/observed.js';
import { parseRecord, RECORD_FORMAT } from '../../../observe/records.js';

// The manifest installs only this API group; projectcalico.org/v3 would need Calico's own API server.
export const CALICO_API = 'crd.projectcalico.org/v1';
export const POOLS = `/apis/${CALICO_API}/ippools`;
export const PEERS = `/apis/${CALICO_API}/bgppeers`;
export const BGP_CONFIGURATIONS = `/apis/${CALICO_API}/bgpconfigurations`;
export const NODE_STATUSES = `/apis/${CALICO_API}/caliconodestatuses`;
export const FELIX_CONFIGURATIONS = `/apis/${CALICO_API}/felixconfigurations`;
export const CALICO_TYPHA = `${objects.SYSTEM_APPS}/deployments/calico-typha`;
export const CALICO_NODE = `${objects.SYSTEM_APPS}/daemonsets/calico-node`;
export const CALICO_CONTROLLERS = `${objects.SYSTEM_APPS}/deployments/calico-kube-controllers`;
export const CALICO_RECORD = 'kubewright-calico';

export const REFLECTOR_LABEL = 'route-reflector';
export const CLUSTER_ID = 'projectcalico.org/RouteReflectorClusterID';
/** On a node from the change of its role until its new sessions have been seen. */
export const UNCONFIRMED = 'kubewright.io/bgp-unconfirmed';
/** On the BGPPeers of external routers that are ours to delete. */
export const PEER_LABEL = 'kubewright.io/external-peer';
export const REFLECTOR_PEERING = 'peer-with-route-reflectors';
const DEFAULT_AS_NUMBER = 64512;
const ADMIN_POLICY_API = '/apis/policy.networking.k8s.io/v1alpha1';
/** From this minor version on, Calico enforces no AdminNetworkPolicy or BaselineAdminNetworkPolicy. */
export const NO_ADMIN_POLICIES_MINOR = 32;

const calicoRecord = z.object({
  format: z.literal(RECORD_FORMAT),
  /** The Kubernetes version that Calico's was chosen for; an upgrade shows as a difference, even after a kill. */
  kubernetes: z.string(),
  version: z.string(),
  pods: z.array(z.string()),
  options: z.object({
    encapsulation: z.enum(['vxlan', 'ipip', 'none']),
    crossSubnet: z.boolean(),
    mtu: z.int(),
    blockSize: z.int(),
    natOutgoing: z.boolean(),
    addressDetection: z.string(),
    imageRepository: z.string().optional(),
    manifestChecksum: z.string().optional(),
    felix: z.record(z.string(), z.unknown()).optional(),
    /** Absent without Typha. */
    typhaReplicas: z.int().optional(),
  }),
});

/** All that Calico's manifest and pools are made from. */
export type CalicoRecord = z.output<typeof calicoRecord>;

export interface Pool extends objects.KubeObject {
  spec: { cidr: string; ipipMode?: string; vxlanMode?: string; natOutgoing?: boolean };
}

export interface Peer extends objects.KubeObject {
  spec: { peerIP?: string; asNumber?: number; node?: string; nodeSelector?: string; peerSelector?: string };
}

export interface CalicoNode {
  labelled: boolean;
  clusterId?: string;
  /** What Calico detected; empty until its pod has run. */
  addresses: string[];
}

export interface Bgp {
  mesh: boolean;
  asNumber: number;
}

export interface CalicoState extends Bgp {
  record: CalicoRecord;
  /** Whether the record's settings were rolled out to the end. */
  finished: boolean;
  /** Absent without the DaemonSet. */
  nodeImage?: string;
  readyOn: Set<string>;
  /** How many controllers are available; absent without their Deployment. */
  controllers?: number;
  /** Absent without Typha's Deployment. */
  typha?: { replicas: number; available: number };
  /** The spec of the default FelixConfiguration. */
  felix?: Record<string, unknown>;
  /** The AdminNetworkPolicies and baseline ones that this Calico enforces, as KIND/NAME. */
  adminPolicies?: string[];
  pools: Pool[];
  peers: Peer[];
}

declare module '../../../observe/observed.js' {
  interface ClusterState {
    /** Absent until Kubewright has begun to install it. */
    calico?: CalicoState;
  }
}

export function calicoNode({ labels, annotations = {} }: NodeState): CalicoNode {
  const detected = ['IPv4', 'IPv6'].map((family) => annotations[`projectcalico.org/${family}Address`]?.split('/')[0]);
  return {
    labelled: labels[REFLECTOR_LABEL] === 'true',
    clusterId: annotations[CLUSTER_ID] || undefined,
    addresses: detected.flatMap((address) => (address ? canonical(address) : [])),
  };
}

export async function observeBgp(kube: Kube): Promise<Bgp> {
  const path = `${BGP_CONFIGURATIONS}/default`;
  const { spec } = (await kube.get<{ spec?: { nodeToNodeMeshEnabled?: boolean; asNumber?: number } }>(path)) ?? {};
  return { mesh: spec?.nodeToNodeMeshEnabled ?? true, asNumber: spec?.asNumber ?? DEFAULT_AS_NUMBER };
}

async function observeAdminPolicies(kube: Kube, { version }: CalicoRecord): Promise<string[]> {
  if (minorOf(version) >= NO_ADMIN_POLICIES_MINOR) return [];
  const lists = ['AdminNetworkPolicy', 'BaselineAdminNetworkPolicy'].map(async (kind) => {
    const policies = await kube.list<objects.KubeObject>(`${ADMIN_POLICY_API}/${kind.toLowerCase().slice(0, -1)}ies`);
    return policies.map(({ metadata }) => `${kind}/${metadata.name}`);
  });
  return (await Promise.all(lists)).flat();
}

export async function observeCalico(kube: Kube): Promise<CalicoState | undefined> {
  const stored = await kube.get<objects.ConfigMap>(`${objects.SYSTEM}/configmaps/${CALICO_RECORD}`);
  if (!stored) return undefined;
  const record = parseRecord(calicoRecord, stored.data?.record ?? '', `The ConfigMap kube-system/${CALICO_RECORD}`);
  const [set, controllers, pods, pools, peers, bgp, typha, felix, adminPolicies] = await Promise.all([
    kube.get<objects.Workload>(CALICO_NODE),
    kube.get<objects.Workload>(CALICO_CONTROLLERS),
    kube.list<objects.Pod>(`${objects.SYSTEM}/pods`, { labelSelector: 'k8s-app=calico-node' }),
    kube.list<Pool>(POOLS),
    kube.list<Peer>(PEERS),
    observeBgp(kube),
    kube.get<objects.Workload>(CALICO_TYPHA),
    kube.get<{ spec?: Record<string, unknown> }>(`${FELIX_CONFIGURATIONS}/default`),
    observeAdminPolicies(kube, record),
  ]);
  return {
    ...{ ...bgp, record, pools, peers, adminPolicies },
    felix: felix?.spec,
    typha: typha && { replicas: typha.spec.replicas ?? 0, available: typha.status.availableReplicas ?? 0 },
    finished: stored.data?.finished === 'true',
    nodeImage: set?.spec.template.spec.containers.find(({ name }) => name === 'calico-node')?.image,
    readyOn: new Set(pods.filter(objects.isReady).flatMap(({ spec }) => spec.nodeName ?? [])),
    controllers: controllers && (controllers.status.availableReplicas ?? 0),
  };
}
