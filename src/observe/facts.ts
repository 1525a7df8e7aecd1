import type { StaticPod } from '../cluster/layout.js';
import type { Finding } from '../diagnosis/rule.js';
import type { Certificate } from './certificates.js';
import type { Firewalld } from './firewall.js';
import type { ControlPlaneRecord, HostRecord, RestoreRecord } from './records.js';

export interface ComponentRecord {
  /** Files and links. */
  paths: string[];
  units: string[];
  /** Set while a change is neither confirmed nor rolled back. */
  pending?: 'written' | 'restarted';
}

export interface FileState {
  mode: number;
  /** Absent for a file that holds a secret. */
  content?: string;
  digest: string;
}

/** What Kubewright put on a host, as it is now. */
export interface Installed {
  components: Record<string, ComponentRecord>;
  files: Record<string, FileState>;
  /** The file in the store that each program comes from. */
  links: Record<string, string>;
  units: Record<string, { active: boolean; enabled: boolean }>;
}

/** How far the host has come as a Kubernetes node. */
export type Membership = 'none' | 'founding' | 'joining' | 'joined' | 'leaving' | 'resetting';

export interface Interface {
  name: string;
  address: string;
  /** The address with its prefix length. */
  range: string;
}

/** What a host says of its certificates, and of backups and restores. */
export interface RecoveryFacts {
  certificates: Certificate[];
  /** A renewal has written new certificates and not yet seen them served. */
  renewing: boolean;
  /** Of the restore that its etcd data descends from; 0 for none. */
  generation: number;
  restore?: RestoreRecord;
  /** Its etcd data is from before a restore that other hosts took part in. */
  superseded?: boolean;
  backups: { time: string; path: string; scheduled: boolean }[];
  /** Its systemd cannot read the file's backup schedule. */
  refusesSchedule?: boolean;
  /** Why the last scheduled backup failed. */
  backupError?: string;
}

/** What bears on whether pods work on a host. */
export interface Evidence {
  findings: Finding[];
  /** The last lines of units that keep failing and of static pods that do not run. */
  logs: Record<string, string>;
  /** The command line of each static pod's process. */
  processes: Record<string, string[]>;
  /** The filter table, without the chains of kube-proxy and Calico. */
  iptables: string[];
  /** The same of iptables-legacy, where the host's iptables is the other kind. */
  legacyIptables?: string[];
  /** The nftables tables of others. */
  nftables: string;
  /** The routes that no pod network made. */
  routes: string[];
  routingRules: string[];
}

export interface Facts extends RecoveryFacts {
  evidence?: Evidence;
  /** It has joined or changed since it last passed a check. */
  unproven?: boolean;
  os: { id: string; like: string[]; version: string; name: string };
  systemd: boolean;
  kernel?: string;
  glibc?: string;
  lacksX86V2?: boolean;
  arch: string;
  cpus: number;
  memoryMb: number;
  freeMb: { data: number; programs: number };
  /** Where the free space for data was measured. */
  dataFolder?: string;
  /** How far the host's clock is ahead of this machine's. */
  clockOffsetMs: number;
  machineId: string;
  productUuid: string;
  interfaces: Interface[];
  defaultAddress?: string;
  /** The program behind each TCP port. */
  listening: Record<number, string>;
  swapOn: boolean;
  nameservers: string[];
  /** The servers behind systemd-resolved. */
  resolvedNameservers: string[];
  cgroupV2: boolean;
  /** How many pods its kubelet keeps. */
  pods?: number;
  /** Its pods run in cgroups that systemd does not manage. */
  cgroupfsPods?: boolean;
  hasResourceCapability: boolean;
  ipvs: boolean;
  selinuxEnforcing: boolean;
  firewalld?: Firewalld;
  /** The rules of a ufw that is active. */
  ufw?: string;
  commands: string[];
  missingPackages: string[];
  /** Traces of a runtime or a cluster on a host that has no record. */
  foreign: { runtime: string[]; cluster: string[] };
  lockHolder?: string;
  /** A command of some run is still in flight. */
  busy: boolean;
  record?: HostRecord;
  membership: Membership;
  controlPlane?: ControlPlaneRecord;
  /** What a rollback would return to, while a change to the control plane is unconfirmed. */
  confirmedControlPlane?: ControlPlaneRecord;
  etcdData: boolean;
  installed: Installed;
  /** Whole files in the store. */
  storedPrograms: string[];
  images: string[];
  manifests: Partial<Record<StaticPod, { generated: string; actual?: string }>>;
  /** Set when the kubelet's base configuration is not as kubeadm wrote it. */
  editedKubeletConfig?: { generated: string; actual?: string };
  /** containerd's configuration without its logins. */
  containerdSettings?: string;
  driftedSysctls: string[];
}
