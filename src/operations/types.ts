import type { Problem } from '../base/errors.js';
import type { AddonStatus } from '../features/addons/status.js';
import type { Loss } from '../planning/loss.js';
import type { Emit, StepInfo } from '../runner/events.js';

export type { Intent } from '../planning/intent.js';

export interface ConnectOptions {
  /** Used for hosts that have no password of their own in the file. */
  sshPassword?: string;
  sudoPassword?: string;
  /** Encrypts a backup or opens one, in place of `etcd.backup.password`. */
  backupPassword?: string;
  /** How many hosts are probed, and how many steps run, at once. */
  concurrency?: number;
  onEvent?: Emit;
  /** Once aborted, nothing new starts. */
  signal?: AbortSignal;
}

/** A plan as a person or a script sees it. */
export interface Preview {
  steps: StepInfo[];
  /** With any of these, the plan is refused. */
  problems: Problem[];
  /** What a refused plan would have done, as far as that can be told. */
  refusedSteps?: StepInfo[];
  warnings: Problem[];
  /** What the steps delete, strand or take out of service. */
  losses: Loss[];
  /** Whether the steps make a new cluster, or finish an install that an earlier run began. */
  install?: 'new' | 'resumed';
}

export interface ChangeOptions extends ConnectOptions {
  /** Asked before anything is changed, and again if the plan gains a step; not for a plan that is empty or has problems. */
  confirm: (preview: Preview) => Promise<boolean>;
}

export type Health = 'healthy' | 'unhealthy' | 'unknown';

export interface Status {
  name: string;
  clusterId: string | null;
  /** False when no host belongs to a cluster. */
  installed: boolean;
  health: Health;
  api: Health;
  hosts: {
    name: string;
    address: string;
    roles: string[];
    /** Such as Ready, NotReady, unreachable, not installed, not in the file. */
    state: string;
    version: string | null;
    cordoned: boolean;
  }[];
  etcd: {
    mode: string;
    members: { name: string; health: Health; leader: boolean; version: string | null; sizeBytes: number | null }[];
  };
  addons: AddonStatus[];
  /** The certificate that expires first. */
  nearestExpiry: { host: string; path: string; time: string } | null;
  /** `host` is null for one that `etcd backup` wrote to the machine it ran on. */
  lastBackup: { host: string | null; path: string; time: string } | null;
  /** Each unhealthy thing, with its cause and the command that repairs it. */
  problems: Problem[];
}

export interface CertificateReport {
  /** The first to expire comes first. */
  certificates: { host: string; path: string; expires: string; state: 'valid' | 'expiring' | 'expired' }[];
  problems: Problem[];
}

export interface CheckOptions extends ConnectOptions {
  /** A host pattern. */
  limit?: string;
}

export interface CheckReport {
  name: string;
  ok: boolean;
  /** No pod is tried on a node that is known to be down. */
  nodes: { name: string; tried: boolean }[];
  /** Each cause, the deepest first. */
  problems: Problem[];
}
