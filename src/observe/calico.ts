import { z } from 'zod';
import { canonical } from '../cluster/addresses.js';
import type { Kube } from '../kube/client.js';
import * as objects from '../kube/objects.js';
import { parseRecord, RECORD_FORMAT } from './records.js';

// The manifest installs only this API group; projectcalico.org/v3 would need Calico's own API server.
export const CALICO_API = 'crd.projectcalico.org/v1';
export const POOLS = `/apis/${CALICO_API}/ippools`;
export const PEERS = `/apis/${CALICO_API}/bgppeers`;
export const BGP_CONFIGURATIONS = `/apis/${CALICO_API}/bgpconfigurations`;
export const NODE_STATUSES = `/apis/${CALICO_API}/caliconodestatuses`;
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
  unconfirmed: boolean;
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
  pools: Pool[];
  peers: Peer[];
}

export function calicoNode({ metadata: { labels = {}, annotations = {} } }: objects.Node): CalicoNode {
  const detected = ['IPv4', 'IPv6'].map((family) => annotations[`projectcalico.org/${family}Address`]?.split('/')[0]);
  return {
    labelled: labels[REFLECTOR_LABEL] === 'true',
    clusterId: annotations[CLUSTER_ID] || undefined,
    unconfirmed: UNCONFIRMED in annotations,
    addresses: detected.flatMap((address) => (address ? canonical(address) : [])),
  };
}

export async function observeBgp(kube: Kube): Promise<Bgp> {
  const path = `${BGP_CONFIGURATIONS}/default`;
  const { spec } = (await kube.get<{ spec?: { nodeToNodeMeshEnabled?: boolean; asNumber?: number } }>(path)) ?? {};
  return { mesh: spec?.nodeToNodeMeshEnabled ?? true, asNumber: spec?.asNumber ?? DEFAULT_AS_NUMBER };
}

export async function observeCalico(kube: Kube): Promise<CalicoState | undefined> {
  const stored = await kube.get<objects.ConfigMap>(`${objects.SYSTEM}/configmaps/${CALICO_RECORD}`);
  if (!stored) return undefined;
  const [set, controllers, pods, pools, peers, bgp] = await Promise.all([
    kube.get<objects.Workload>(CALICO_NODE),
    kube.get<objects.Workload>(CALICO_CONTROLLERS),
    kube.list<objects.Pod>(`${objects.SYSTEM}/pods`, { labelSelector: 'k8s-app=calico-node' }),
    kube.list<Pool>(POOLS),
    kube.list<Peer>(PEERS),
    observeBgp(kube),
  ]);
  return {
    ...{ ...bgp, pools, peers },
    record: parseRecord(calicoRecord, stored.data?.record ?? '', `The ConfigMap kube-system/${CALICO_RECORD}`),
    finished: stored.data?.finished === 'true',
    nodeImage: set?.spec.template.spec.containers.find(({ name }) => name === 'calico-node')?.image,
    readyOn: new Set(pods.filter(objects.isReady).flatMap(({ spec }) => spec.nodeName ?? [])),
    controllers: controllers && (controllers.status.availableReplicas ?? 0),
  };
}
