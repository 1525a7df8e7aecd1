import type { Problem } from '../base/errors.js';
import type { Host } from '../cluster/settings.js';
import type { Finding } from '../diagnosis/rule.js';
import type { Taint } from '../kube/objects.js';
import type { EtcdRoute } from './access.js';
import type { Facts } from './facts.js';
import type { Holdings } from './holdings.js';
import type { ControlPlaneRecord, EncryptionKey } from './records.js';

export type Health = 'healthy' | 'unhealthy' | 'unknown';

/** With neither facts nor a problem, the host was not asked: it is outside the limit. */
export interface HostObservation {
  host: Host;
  /** The cluster has it, and the file does not. */
  unlisted?: boolean;
  facts?: Facts;
  problem?: Problem;
  /** Of its own API server. */
  api?: { health: Health; reason?: string };
}

/** What Kubewright set on a node, so that it takes away nothing else and can find the host again. */
export interface Managed {
  labels: string[];
  taints: string[];
  ssh: { address: string; user?: string; port?: number };
}

export interface NodeState {
  name: string;
  version: string;
  ready: boolean;
  /** The kubelet reports, and lacks only a pod network. */
  awaitsNetwork: boolean;
  reason?: string;
  /** Such as DiskPressure. */
  pressures?: string[];
  controlPlane: boolean;
  addresses: string[];
  machineId: string;
  cordoned: boolean;
  cordonedByUs: boolean;
  labels: Record<string, string>;
  annotations?: Record<string, string>;
  taints: Taint[];
  managed?: Managed;
}

/** A disruption budget that allows no eviction although all of its pods are healthy. */
export interface BlockingBudget {
  name: string;
  nodes: string[];
}

/** The content of those of kubeadm's ConfigMaps that someone else wrote last. */
export interface EditedConfigs {
  kubeProxy?: unknown;
  kubelet?: unknown;
}

/** A feature declares its own fields in its own folder. */
export interface ClusterState {
  editedConfigs?: EditedConfigs;
  nodes: Map<string, NodeState>;
  /** What was last uploaded for kubeadm. */
  uploaded?: ControlPlaneRecord;
  /** The key with which every secret was last rewritten. */
  secretsKey?: EncryptionKey;
  /** The upgrade for which etcd was saved within the last hour. */
  snapshotFor?: string;
  kubeProxy?: { inputs?: string; readyOn: Set<string> };
  dns?: { inputs?: string; available: number; corefile?: string };
  /** The addresses, by name, of etcd hosts whose removal is unfinished. */
  leaving?: Record<string, string>;
  /** Join tokens that a run left behind. */
  tokens: string[];
  budgets: BlockingBudget[];
}

export interface EtcdMember {
  id: string;
  name: string;
  address: string;
  learner: boolean;
  health: Health;
  leader: boolean;
  version?: string;
  sizeBytes?: number;
  /** The rest of its size is free space inside the file. */
  usedBytes?: number;
  /** Only etcd 3.6 and later tell. */
  quotaBytes?: number;
  /** Such as NOSPACE. */
  alarms?: string[];
  route?: EtcdRoute;
}

/** What lies under the cluster's key prefix. */
export interface EtcdData {
  count: number;
  /** Read only when the data is to be wiped. */
  nested: string[];
  /** The addresses of API servers that still use it. */
  users: string[];
}

export interface EtcdState {
  /** Healthy when a quorum answers. */
  health: Health;
  members: EtcdMember[];
  /** The ways to a healthy member. */
  routes: EtcdRoute[];
  data?: EtcdData;
  /** Without a quorum: how many log entries the member on each host has applied, if it runs. */
  applied?: Map<string, number>;
  problem?: Problem;
}

/** A pod that does not run, with the log or the event that may say why. */
export interface FailingPod {
  pod: string;
  node: string;
  trouble: 'crash' | 'image' | 'sandbox';
  text: string;
}

/** How well a cluster works, as far as looking can tell. */
export interface Vitals {
  findings: Finding[];
  failingPods: FailingPod[];
  /** By the name of a node or of a leader's lease: its age by this machine's clock, and how long it is to last. */
  leases: Map<string, { ageMs: number; durationMs: number }>;
}

export interface Observed {
  hosts: Map<string, HostObservation>;
  /** Absent when no API server answers. */
  cluster?: ClusterState;
  apiProblem?: Problem;
  vitals?: Vitals;
  /** Read only for the nodes that a plan empties. */
  holdings?: Holdings;
  etcd: EtcdState;
  /** This machine's, in milliseconds. */
  time: number;
  /** The id that a new cluster would get. */
  freshId: string;
}
