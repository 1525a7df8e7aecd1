// The parts of Kubernetes's objects that Kubewright reads.
import { CHECK_LABEL } from '../cluster/layout.js';

export interface Metadata {
  name: string;
  namespace?: string;
  uid?: string;
  creationTimestamp?: string;
  resourceVersion?: string;
  generation?: number;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  managedFields?: { manager?: string; fieldsV1?: Record<string, Record<string, unknown>> }[];
  ownerReferences?: { kind: string; name: string; controller?: boolean }[];
}

export interface KubeObject {
  metadata: Metadata;
}

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
}

export interface Taint {
  key: string;
  value?: string;
  effect: string;
}

export interface Toleration extends Partial<Taint> {
  operator?: string;
  tolerationSeconds?: number;
}

export interface Node extends KubeObject {
  spec: { unschedulable?: boolean; taints?: Taint[]; podCIDRs?: string[] };
  status: {
    conditions?: Condition[];
    addresses?: { type: string; address: string }[];
    nodeInfo: { kubeletVersion: string; machineID: string };
  };
}

export interface ContainerStatus {
  name: string;
  image: string;
  containerID?: string;
  ready: boolean;
  restartCount: number;
  state?: {
    running?: unknown;
    waiting?: { reason?: string; message?: string };
    terminated?: { exitCode: number; reason?: string; message?: string };
  };
  lastState?: { terminated?: { exitCode: number; reason?: string } };
}

export interface Pod extends KubeObject {
  spec: {
    nodeName?: string;
    runtimeClassName?: string;
    nodeSelector?: Record<string, string>;
    terminationGracePeriodSeconds?: number;
    volumes?: { name: string; emptyDir?: unknown; persistentVolumeClaim?: { claimName: string } }[];
    tolerations?: Toleration[];
  };
  status: {
    phase?: string;
    reason?: string;
    message?: string;
    podIPs?: { ip: string }[];
    conditions?: Condition[];
    containerStatuses?: ContainerStatus[];
    initContainerStatuses?: ContainerStatus[];
  };
}

export interface Selector {
  matchLabels?: Record<string, string>;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

/** A Deployment or a DaemonSet. */
export interface Workload extends KubeObject {
  spec: {
    replicas?: number;
    selector: Selector;
    template: {
      metadata?: { annotations?: Record<string, string> };
      spec: { containers: { name: string; image: string }[] };
    };
  };
  status: {
    observedGeneration?: number;
    replicas?: number;
    updatedReplicas?: number;
    availableReplicas?: number;
  };
}

export interface ConfigMap extends KubeObject {
  data?: Record<string, string>;
}

export interface DisruptionBudget extends KubeObject {
  spec: { selector?: Selector };
  status: { disruptionsAllowed: number; currentHealthy: number; expectedPods: number };
}

export const NODES = '/api/v1/nodes';
export const PODS = '/api/v1/pods';
export const SYSTEM = '/api/v1/namespaces/kube-system';
export const SYSTEM_APPS = '/apis/apps/v1/namespaces/kube-system';
export const CONTROL_PLANE_LABEL = 'node-role.kubernetes.io/control-plane';

export function conditionOf(object: { status: { conditions?: Condition[] } }, type: string): Condition | undefined {
  return object.status.conditions?.find((condition) => condition.type === type);
}

export function isReady(object: { status: { conditions?: Condition[] } }): boolean {
  return conditionOf(object, 'Ready')?.status === 'True';
}

export function isRunning({ status }: Pod): boolean {
  return status.phase !== 'Succeeded' && status.phase !== 'Failed';
}

export function qualifiedName({ metadata }: KubeObject): string {
  return metadata.namespace ? `${metadata.namespace}/${metadata.name}` : metadata.name;
}

export function podPath({ metadata }: KubeObject): string {
  return `/api/v1/namespaces/${metadata.namespace ?? 'default'}/pods/${metadata.name}`;
}

export function selectorText({ matchLabels = {}, matchExpressions = [] }: Selector): string {
  const expressions = matchExpressions.map(({ key, operator, values = [] }) => {
    if (operator === 'Exists') return key;
    return operator === 'DoesNotExist' ? `!${key}` : `${key} ${operator.toLowerCase()} (${values.join(',')})`;
  });
  return [...Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`), ...expressions].join(',');
}

export function controllerOf({ metadata }: KubeObject): string | undefined {
  return metadata.ownerReferences?.find(({ controller }) => controller)?.kind;
}

export function isStatic({ metadata }: Pod): boolean {
  return metadata.annotations?.['kubernetes.io/config.mirror'] !== undefined;
}

/** Static pods and those of DaemonSets belong to their node and stay through a drain. A check's go by themselves. */
export function isEvictable(pod: Pod): boolean {
  return controllerOf(pod) !== 'DaemonSet' && !isStatic(pod) && pod.metadata.labels?.[CHECK_LABEL] === undefined;
}

/** The scheduler places such a pod on a cordoned node too. */
export function toleratesCordon({ spec }: Pod): boolean {
  return (spec.tolerations ?? []).some(
    ({ key, effect }) => (!key || key === 'node.kubernetes.io/unschedulable') && (!effect || effect === 'NoSchedule'),
  );
}

export function tolerates({ key, operator, value = '', effect }: Toleration, taint: Taint): boolean {
  return (
    (!effect || effect === taint.effect) &&
    (!key || key === taint.key) &&
    (operator === 'Exists' || value === (taint.value ?? ''))
  );
}
