import type { Finding } from '../diagnosis/rule.js';
import { METADATA_ONLY, type Kube } from '../kube/client.js';
import { SYSTEM, type KubeObject, type Workload } from '../kube/objects.js';
import { COREDNS, KUBE_PROXY, RBAC } from './api.js';

const COLLECTIONS = {
  ClusterRoleBinding: `${RBAC}/clusterrolebindings`,
  ClusterRole: `${RBAC}/clusterroles`,
  ConfigMap: `${SYSTEM}/configmaps`,
  ServiceAccount: `${SYSTEM}/serviceaccounts`,
};

const both = (...names: string[]): string[] =>
  names.flatMap((name) => [`ClusterRole ${name}`, `ClusterRoleBinding ${name}`]);

const CONTROLLERS = ['daemon-set', 'deployment', 'endpointslice', 'job', 'node', 'replicaset', 'service-account'];

/** The objects that each part of a cluster needs, by the finding for one that is gone. */
const NEEDS: Record<string, string[]> = {
  'kube-proxy-broken': ['ConfigMap kube-proxy', 'ServiceAccount kube-proxy', 'ClusterRoleBinding kubeadm:node-proxier'],
  'dns-broken': ['ConfigMap coredns', 'ServiceAccount coredns', ...both('system:coredns')],
  'joining-broken': [
    ...['ConfigMap kubeadm-config', 'ConfigMap kubelet-config'],
    ...['kubelet-bootstrap', 'node-autoapprove-bootstrap', 'node-autoapprove-certificate-rotation'].map(
      (name) => `ClusterRoleBinding kubeadm:${name}`,
    ),
  ],
  'role-missing': [
    'ClusterRole system:node-proxier',
    ...both('system:kube-scheduler', 'system:kube-controller-manager'),
    ...both(...CONTROLLERS.map((name) => `system:controller:${name}-controller`)),
  ],
};

async function presentObjects(kube: Kube): Promise<Set<string>> {
  const lists = Object.entries(COLLECTIONS).map(async ([kind, path]) => {
    const list = await kube.call<{ items: KubeObject[] | null }>({ path, accept: METADATA_ONLY });
    return (list?.items ?? []).map(({ metadata }) => `${kind} ${metadata.name}`);
  });
  return new Set((await Promise.all(lists)).flat());
}

type Rolled = Workload & { status: { numberUnavailable?: number; desiredNumberScheduled?: number } };

/** An edit that does no harm is left alone. */
function harmfulEdit({ metadata, status }: Rolled, nodes: number): boolean {
  const isEdited = metadata.managedFields?.some(
    ({ manager, fieldsV1 }) => manager?.startsWith('kubectl') && fieldsV1?.['f:spec']?.['f:template'],
  );
  const { desiredNumberScheduled = nodes, numberUnavailable = 0, replicas = 0, availableReplicas = 0 } = status;
  return isEdited === true && (desiredNumberScheduled < nodes || numberUnavailable > 0 || availableReplicas < replicas);
}

/** What is gone or spoilt of kube-proxy, CoreDNS and the access rules that a cluster starts with. */
export async function observeCoreAddons(kube: Kube, readyNodes: number, proxied: boolean): Promise<Finding[]> {
  const [present, proxy, dns, service] = await Promise.all([
    presentObjects(kube),
    kube.get<Rolled>(KUBE_PROXY),
    kube.get<Rolled>(COREDNS),
    kube.get<{ spec: { selector?: Record<string, string> } }>(`${SYSTEM}/services/kube-dns`),
  ]);
  const edited = 'has been edited, and pods of it do not run';
  const faults: Record<string, (string | false | undefined)[]> = {
    'kube-proxy-broken': [
      !proxy && 'its DaemonSet is gone',
      proxy && harmfulEdit(proxy, readyNodes) && `its DaemonSet ${edited}`,
    ],
    'dns-broken': [
      !dns && 'its Deployment is gone',
      dns?.spec.replicas === 0 && 'its Deployment is scaled to 0',
      dns && harmfulEdit(dns, 0) && `its Deployment ${edited}`,
      !service && 'the Service kube-dns is gone',
      service && service.spec.selector?.['k8s-app'] !== 'kube-dns' && 'the Service kube-dns does not select its pods',
    ],
  };
  // An API server that does not use RBAC makes none of its own roles.
  const usesRoles = present.has('ClusterRole system:discovery');
  return Object.entries(NEEDS).flatMap(([kind, needs]) => {
    const isRole = kind === 'role-missing';
    const gone = needs.filter((name) => !present.has(name)).map((name) => (isRole ? name : `the ${name} is gone`));
    const reason = [...(faults[kind] ?? []), ...gone].find((each) => typeof each === 'string');
    const applies = isRole ? usesRoles : proxied || kind !== 'kube-proxy-broken';
    return reason !== undefined && applies ? { kind, details: [reason] } : [];
  });
}
