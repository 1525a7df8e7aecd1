import type { Condition } from '../../kube/objects.js';
import type { Stored } from '../resources/schema.js';

// The parts of Jobs and pods that the operator reads, and all that it keeps of them.

export interface Job extends Stored {
  spec: { suspend?: boolean; activeDeadlineSeconds?: number };
  status?: { conditions?: (Condition & { lastTransitionTime?: string })[] };
}

export interface Terminated {
  exitCode: number;
  reason?: string;
  message?: string;
  startedAt?: string | null;
  finishedAt?: string | null;
}

export interface ContainerState {
  waiting?: { reason?: string; message?: string };
  running?: { startedAt?: string };
  terminated?: Terminated;
}

interface Container {
  name: string;
  state?: ContainerState;
}

export interface JobPod extends Stored {
  status?: {
    phase?: string;
    reason?: string;
    message?: string;
    conditions?: Condition[];
    initContainerStatuses?: Container[];
    containerStatuses?: Container[];
  };
}

export function slimJob({ metadata, spec: { suspend, activeDeadlineSeconds }, status }: Job): Job {
  return { metadata, spec: { suspend, activeDeadlineSeconds }, status };
}

export function slimPod({ metadata, status = {} }: JobPod): JobPod {
  const { phase, reason, message, conditions } = status;
  const [initContainerStatuses, containerStatuses] = [status.initContainerStatuses, status.containerStatuses].map(
    (list) => list?.map(({ name, state }) => ({ name, state })),
  );
  return { metadata, status: { phase, reason, message, conditions, initContainerStatuses, containerStatuses } };
}

export function containerState(pod: JobPod | undefined, name: string): ContainerState {
  const { initContainerStatuses = [], containerStatuses = [] } = pod?.status ?? {};
  return [...initContainerStatuses, ...containerStatuses].find((each) => each.name === name)?.state ?? {};
}

export function trueCondition<T extends Condition>(
  object: { status?: { conditions?: T[] } } | undefined,
  ...types: string[]
): T | undefined {
  return object?.status?.conditions?.findLast(({ type, status }) => types.includes(type) && status === 'True');
}

/** On a node that has died, a deleted pod stays for good. By then the hosts' own locks are the guard. */
const SILENT_NODE_MS = 60_000;

/** Until when a pod counts as able to change hosts. */
export function aliveUntil({ metadata, status }: JobPod): number {
  if (status?.phase === 'Succeeded' || status?.phase === 'Failed') return 0;
  return metadata.deletionTimestamp ? Date.parse(metadata.deletionTimestamp) + SILENT_NODE_MS : Infinity;
}

/** To the second, as Kubernetes writes times. */
export function timestamp(milliseconds: number = Date.now()): string {
  return new Date(milliseconds).toISOString().replace(/\.\d+/, '');
}
