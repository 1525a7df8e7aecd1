import type { OperationSpec } from '../../src/operator/resources/schema.js';

export const NAMESPACE = 'kubean-system';
export const API_VERSION = 'kubean.io/v1alpha1';

export const ref = (name: string) => ({ namespace: NAMESPACE, name });
export const playbook = (action: string, extraArgs?: string) => ({ actionType: 'playbook', action, extraArgs });
export const shell = (action: string) => ({ actionType: 'shell', action });

export function configMap(name: string, data: Record<string, string>) {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: ref(name), data };
}

export function secret(name: string, stringData: Record<string, string>) {
  return { apiVersion: 'v1', kind: 'Secret', metadata: ref(name), stringData };
}

export function cluster(name: string, spec: object) {
  return { apiVersion: API_VERSION, kind: 'Cluster', metadata: { name }, spec };
}

export function operation(name: string, spec: OperationSpec) {
  return { apiVersion: API_VERSION, kind: 'ClusterOperation', metadata: { name }, spec };
}

/** Each step's name and status, as one line. */
export function stepsOf(status: { steps?: { name: string; status: string }[] }) {
  return (status.steps ?? []).map(({ name, status }) => `${name}:${status}`).join(' ');
}
