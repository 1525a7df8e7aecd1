import type { Fault } from '../../support/faults.js';

const fault = (name: string, inject: string, cause: RegExp, tidy?: string): Fault => ({
  name,
  host: 'cp1',
  inject,
  cause,
  tidy,
});
const SYSTEM = 'kubectl -n kube-system';
const gone = (kind: string, name: string, cause: RegExp) =>
  fault(`the ${kind} ${name} is deleted`, `${SYSTEM} delete ${kind} ${name}`, cause);
const patch = (object: string, change: unknown) =>
  `${SYSTEM} patch ${object} --type merge -p '${JSON.stringify(change)}'`;
const create = (...objects: unknown[]) =>
  objects.map((object) => `kubectl create -f - <<'END'\n${JSON.stringify(object)}\nEND`).join('\n');

export const RBAC = [
  fault(
    "CoreDNS's role loses a rule",
    `kubectl patch clusterrole system:coredns --type json -p '[{"op":"remove","path":"/rules/1"}]'`,
    /CoreDNS cannot work: its role no longer lets it list endpointslices/,
  ),
  fault(
    "the scheduler's binding loses its subject",
    patch('clusterrolebinding system:kube-scheduler', { subjects: [] }),
    /system:kube-scheduler may not list/,
  ),
  gone('clusterrolebinding', 'kubeadm:cluster-admins', /kubeadm:cluster-admins is gone/),
  gone('clusterrolebinding', 'kubeadm:node-proxier', /kube-proxy cannot work: .*kubeadm:node-proxier is gone/),
  gone('clusterrole', 'system:coredns', /CoreDNS cannot work: .*system:coredns is gone/),
  gone('clusterrolebinding', 'system:kube-scheduler', /ClusterRoleBinding system:kube-scheduler is gone/),
  gone(
    'clusterrolebinding',
    'kubeadm:node-autoapprove-certificate-rotation',
    /renew their certificates: .*rotation is gone/,
  ),
];

export const CORE_ADDONS = [
  gone('daemonset', 'kube-proxy', /kube-proxy cannot work: its DaemonSet is gone/),
  gone('configmap', 'kube-proxy', /ConfigMap kube-proxy is gone/),
  gone('serviceaccount', 'coredns', /ServiceAccount coredns is gone/),
  gone('deployment', 'coredns', /CoreDNS cannot work: its Deployment is gone/),
  gone('service', 'kube-dns', /the Service kube-dns is gone/),
  fault('CoreDNS is scaled to 0', `${SYSTEM} scale deployment coredns --replicas 0`, /scaled to 0/),
  fault(
    'kube-dns selects nothing',
    patch('service kube-dns', { spec: { selector: { 'k8s-app': 'dns' } } }),
    /does not select its pods/,
  ),
  fault(
    'kube-proxy fits no node',
    patch('daemonset kube-proxy', { spec: { template: { spec: { nodeSelector: { a: 'b' } } } } }),
    /its DaemonSet has been edited/,
  ),
];

const ADMISSION = 'admissionregistration.k8s.io/v1';
const PODS = { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] };
const metadata = { name: 'guard' };

export const ADMITTING = [
  fault(
    'a webhook has no server',
    create({
      ...{ apiVersion: ADMISSION, kind: 'ValidatingWebhookConfiguration', metadata },
      webhooks: [
        {
          ...{ name: 'guard.example.test', sideEffects: 'None', admissionReviewVersions: ['v1'], rules: [PODS] },
          clientConfig: { service: { namespace: 'default', name: 'guard' } },
        },
      ],
    }),
    /webhook guard.example.test fails.*default\/guard does not exist/,
    'kubectl delete validatingwebhookconfiguration guard',
  ),
  fault(
    'a policy denies all pods',
    create(
      {
        ...{ apiVersion: ADMISSION, kind: 'ValidatingAdmissionPolicy', metadata },
        spec: { matchConstraints: { resourceRules: [PODS] }, validations: [{ expression: 'false' }] },
      },
      {
        apiVersion: ADMISSION,
        kind: 'ValidatingAdmissionPolicyBinding',
        metadata,
        spec: { policyName: 'guard', validationActions: ['Deny'] },
      },
    ),
    /ValidatingAdmissionPolicy guard denies/,
    'kubectl delete validatingadmissionpolicy guard',
  ),
  fault(
    'a quota allows no pod',
    `${SYSTEM} create quota none --hard pods=0`,
    /ResourceQuota none/,
    `${SYSTEM} delete quota none`,
  ),
  fault(
    'an extension API is down',
    create({
      ...{ apiVersion: 'apiregistration.k8s.io/v1', kind: 'APIService', metadata: { name: 'v1.shop.example.test' } },
      spec: {
        group: 'shop.example.test',
        version: 'v1',
        groupPriorityMinimum: 100,
        versionPriority: 1,
        service: { namespace: 'default', name: 'shop' },
      },
    }),
    /APIService v1.shop.example.test is not available/,
    'kubectl delete apiservice v1.shop.example.test',
  ),
];
