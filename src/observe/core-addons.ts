import type { Finding } from '../diagnosis/rule.js';
import { METADATA_ONLY, type Kube } from '../kube/client.js';
import { SYSTEM, type KubeObject, type Workload } from '../kube/objects.js';
import { COREDNS, KUBE_PROXY, RBAC } from './api.js';

const REVIEWS = '/apis/authorization.k8s.io/v1/subjectaccessreviews';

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

/** A user, and what it cannot work without listing. */
type Rights = [user: string, resources: string[]];

const accountOf = (name: string): string => `system:serviceaccount:kube-system:${name}`;
const SLICES = 'endpointslices.discovery.k8s.io';
const DNS_RIGHTS: Rights = [accountOf('coredns'), [SLICES, 'services', 'namespaces']];
const PROXY_RIGHTS: Rights = [accountOf('kube-proxy'), [SLICES, 'services', 'nodes']];
const SCHEDULER_RIGHTS: Rights = ['system:kube-scheduler', ['pods', 'nodes']];
const CONTROLLER_RIGHTS: Rights = ['system:kube-controller-manager', ['pods']];

/** The first resource that the user may not list. A review stores nothing. */
async function deniedResource(kube: Kube, [user, resources]: Rights): Promise<string | undefined> {
  const reviews = resources.map(async (name) => {
    const [resource, ...group] = name.split('.');
    const spec = { user, resourceAttributes: { verb: 'list', resource, group: group.join('.') } };
    const review = await kube.call<{ status: { allowed: boolean } }>({ method: 'POST', path: REVIEWS, body: { spec } });
    return review?.status.allowed === false ? resource : undefined;
  });
  return (await Promise.all(reviews)).find((resource) => resource !== undefined);
}

async function missingRights(kube: Kube, users: Rights[]): Promise<Finding[]> {
  const denied = await Promise.all(users.map((rights) => deniedResource(kube, rights)));
  return users.flatMap(([user], index) => {
    const resource = denied[index];
    return resource === undefined ? [] : { kind: 'right-missing', details: [user, resource] };
  });
}

type Rolled = Workload & { status: { numberAvailable?: number; desiredNumberScheduled?: number } };

/** An edit that does no harm is left alone. A restart is no edit, and pods on nodes that are down are no harm. */
function harmfulEdit({ metadata, status }: Rolled, nodes: number): boolean {
  const isEdited = metadata.managedFields?.some(
    ({ manager, fieldsV1 }) =>
      manager?.startsWith('kubectl') && manager !== 'kubectl-rollout' && fieldsV1?.['f:spec']?.['f:template'],
  );
  const { desiredNumberScheduled, numberAvailable = 0, replicas, updatedReplicas, availableReplicas = 0 } = status;
  const isHarmed =
    desiredNumberScheduled === undefined
      ? availableReplicas === 0 || updatedReplicas !== replicas
      : numberAvailable < nodes;
  return isEdited === true && isHarmed;
}

/** What is gone or spoilt of kube-proxy, CoreDNS and the access rules that a cluster starts with. */
export async function observeCoreAddons(kube: Kube, readyNodes: number, proxied: boolean): Promise<Finding[]> {
  const [present, proxy, dns, service, deniedToDns, rights] = await Promise.all([
    presentObjects(kube),
    kube.get<Rolled>(KUBE_PROXY),
    kube.get<Rolled>(COREDNS),
    kube.get<{ spec: { selector?: Record<string, string> } }>(`${SYSTEM}/services/kube-dns`),
    deniedResource(kube, DNS_RIGHTS),
    missingRights(kube, [SCHEDULER_RIGHTS, CONTROLLER_RIGHTS, ...(proxied ? [PROXY_RIGHTS] : [])]),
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
  const forbidden = deniedToDns && `its role no longer lets it list ${deniedToDns}`;
  const findings = Object.entries(NEEDS).flatMap(([kind, needs]) => {
    const isRole = kind === 'role-missing';
    const gone = needs.filter((name) => !present.has(name)).map((name) => (isRole ? name : `the ${name} is gone`));
    const reason = [...(faults[kind] ?? []), ...gone, kind === 'dns-broken' && forbidden].find(
      (each) => typeof each === 'string',
    );
    const applies = isRole ? usesRoles : proxied || kind !== 'kube-proxy-broken';
    return reason !== undefined && applies ? { kind, details: [reason] } : [];
  });
  // An object that is gone explains the rights that it gave.
  return findings.length > 0 ? findings : rights;
}
