import { DEFINITION_NAMES } from './crds.js';
import { GROUP, KUBEAN_LEASE, OPERATOR } from './names.js';

export const RBAC = 'rbac.authorization.k8s.io';
const LEASES = 'coordination.k8s.io';

export function rule(group: string, resources: string[], verbs: string, resourceNames?: string[]): object {
  return { apiGroups: [group], resources, verbs: verbs.split(' '), ...(resourceNames && { resourceNames }) };
}

interface Grant {
  /** Without a namespace, the rules hold in the whole cluster. */
  metadata: { name: string; namespace?: string };
  account: { name: string; namespace: string };
  rules: object[];
}

type Granted = Pick<Grant, 'metadata'> & Record<string, unknown>;

/** A role and its binding. */
export function grant({ metadata, account, rules }: Grant): [Granted, Granted] {
  const kind = metadata.namespace === undefined ? 'ClusterRole' : 'Role';
  const apiVersion = `${RBAC}/v1`;
  const roleRef = { apiGroup: RBAC, kind, name: metadata.name };
  return [
    { apiVersion, kind, metadata, rules },
    { apiVersion, kind: `${kind}Binding`, metadata, roleRef, subjects: [{ kind: 'ServiceAccount', ...account }] },
  ];
}

const EVERYWHERE = [
  rule(GROUP, ['clusters'], 'get list watch patch'),
  rule(GROUP, ['clusteroperations'], 'list watch patch delete'),
  rule(GROUP, ['clusters/status', 'clusteroperations/status'], 'update'),
  rule('apiextensions.k8s.io', ['customresourcedefinitions'], 'get', DEFINITION_NAMES),
  rule(LEASES, ['leases'], 'list watch', [KUBEAN_LEASE]),
];

const AT_HOME = [
  rule('', ['secrets'], 'get list watch create patch delete'),
  rule('', ['configmaps'], 'get create patch delete'),
  rule('', ['pods'], 'list watch patch delete'),
  rule('', ['serviceaccounts'], 'create patch'),
  rule(RBAC, ['roles', 'rolebindings'], 'create patch'),
  rule('batch', ['jobs'], 'get list watch create patch delete'),
  rule('apps', ['deployments'], 'list'),
  rule(LEASES, ['leases'], 'create'),
  rule(LEASES, ['leases'], 'get list watch update', [OPERATOR]),
];

export function operatorGrants(namespace: string, inputNamespaces: string[]): object[] {
  const account = { name: OPERATOR, namespace };
  const readInputs = [rule('', ['configmaps', 'secrets'], 'get')];
  return [
    { metadata: { name: OPERATOR }, rules: EVERYWHERE },
    { metadata: account, rules: AT_HOME },
    // Kubernetes keeps the Events of objects without a namespace in `default`.
    { metadata: { name: `${OPERATOR}-events`, namespace: 'default' }, rules: [rule('', ['events'], 'create')] },
    ...inputNamespaces.map((each) => ({
      metadata: { name: `${OPERATOR}-inputs`, namespace: each },
      rules: readInputs,
    })),
  ].flatMap((each) => grant({ ...each, account }));
}
