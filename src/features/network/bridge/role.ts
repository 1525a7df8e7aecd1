import { RBAC } from '../../../observe/api.js';
import type { Context } from '../../../procedures/context.js';

export const BRIDGE_ROLE = 'kubewright:bridge';

/** Lets each node's bridge service watch the other nodes' pod ranges. */
export async function allowBridge({ kube }: Context): Promise<void> {
  const [apiGroup, metadata] = ['rbac.authorization.k8s.io', { name: BRIDGE_ROLE }];
  const apiVersion = `${apiGroup}/v1`;
  await kube.apply(`${RBAC}/clusterroles`, {
    apiVersion,
    kind: 'ClusterRole',
    metadata,
    rules: [{ apiGroups: [''], resources: ['nodes'], verbs: ['list', 'watch'] }],
  });
  await kube.apply(`${RBAC}/clusterrolebindings`, {
    apiVersion,
    kind: 'ClusterRoleBinding',
    metadata,
    roleRef: { apiGroup, kind: 'ClusterRole', name: BRIDGE_ROLE },
    subjects: [{ apiGroup, kind: 'Group', name: 'system:nodes' }],
  });
}
