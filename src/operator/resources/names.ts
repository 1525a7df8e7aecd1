import { sha256 } from '../../base/digest.js';
import { FORMAT, type Owner, type Stored } from './schema.js';

export const GROUP = 'kubean.io';
export const VERSION = 'v1alpha1';
export const API_VERSION = `${GROUP}/${VERSION}`;
export const CLUSTERS = `/apis/${API_VERSION}/clusters`;
export const OPERATIONS = `/apis/${API_VERSION}/clusteroperations`;

export const OPERATOR = 'kubewright-operator';
export const KUBEAN_LEASE = 'kubean-controller';
/** The image's user. */
export const USER_ID = 65532;

export const FORMAT_ANNOTATION = 'kubewright.io/format';
export const CLUSTER_ANNOTATION = 'kubewright.io/cluster';
/** On a Job that was made suspended and has not been let go yet. */
export const HELD_ANNOTATION = 'kubewright.io/held';
/** On all that the operator makes, saying what it is. */
export const PART_LABEL = 'kubewright.io/part';
/** The uid of the operation. */
export const OPERATION_LABEL = 'kubewright.io/operation';

const BASES = {
  configmaps: '/api/v1',
  secrets: '/api/v1',
  pods: '/api/v1',
  events: '/api/v1',
  serviceaccounts: '/api/v1',
  jobs: '/apis/batch/v1',
  deployments: '/apis/apps/v1',
  leases: '/apis/coordination.k8s.io/v1',
  roles: '/apis/rbac.authorization.k8s.io/v1',
  rolebindings: '/apis/rbac.authorization.k8s.io/v1',
};

export function pathIn(namespace: string, resource: keyof typeof BASES, name?: string): string {
  const collection = `${BASES[resource]}/namespaces/${encodeURIComponent(namespace)}/${resource}`;
  return name === undefined ? collection : `${collection}/${encodeURIComponent(name)}`;
}

export const isName = (text: string): boolean => /^[a-z0-9][a-z0-9.-]*$/.test(text);

const LONGEST_NAME = 63;

/** A name that also fits a label's value. One that must be cut gets a digest, so that it stays distinct. */
export function fitted(prefix: string, name: string, suffix: string): string {
  const room = LONGEST_NAME - prefix.length - suffix.length;
  const middle =
    name.length <= room ? name : `${name.slice(0, room - 9).replace(/\W+$/, '')}-${sha256(name).slice(0, 8)}`;
  return prefix + middle + suffix;
}

/** With the uid, an operation that is deleted and made again shares nothing with its earlier self. */
function partName({ metadata }: Stored, part: string, prefix = ''): string {
  return fitted(prefix, metadata.name, `-${metadata.uid.slice(0, 8)}-${part}`);
}

export const inputsName = (operation: Stored): string => partName(operation, 'inputs');
export const reportName = (operation: Stored): string => partName(operation, 'report');
export const accountName = (cluster: string): string => fitted('kubewright-job-', cluster, '');
export const hostKeysName = (cluster: string): string => fitted('kubewright-', cluster, '-host-keys');
export const unavailableAnnotation = (step: string): string => `kubewright.io/unavailable-${step}`;

/** Kubean's name, and one for when another Job has that. */
export function jobNames(operation: Stored): string[] {
  return [fitted('kubean-', operation.metadata.name, '-job'), partName(operation, 'job', 'kubean-')];
}

export function ownerOf(kind: 'Cluster' | 'ClusterOperation', { metadata: { name, uid } }: Stored): Owner {
  return { apiVersion: API_VERSION, kind, name, uid };
}

export interface Marks {
  labels: Record<string, string>;
  annotations: Record<string, string>;
}

export function marksOf(part: string, cluster: string, operation?: Stored): Marks {
  return {
    labels: { [PART_LABEL]: part, ...(operation && { [OPERATION_LABEL]: operation.metadata.uid }) },
    annotations: { [FORMAT_ANNOTATION]: String(FORMAT), [CLUSTER_ANNOTATION]: cluster },
  };
}

export function belongsTo({ metadata }: Stored, operation: Stored): boolean {
  const { uid } = operation.metadata;
  return (
    metadata.labels?.[OPERATION_LABEL] === uid || (metadata.ownerReferences ?? []).some((each) => each.uid === uid)
  );
}
