import { RBAC } from '../../../observe/api.js';
import type { After, Planning, StepRef } from '../../../planning/builder.js';
import type { PodNetwork } from '../pod-network.js';
import { BRIDGE_UNIT, bridgeComponent } from './host.js';
import { allowBridge, BRIDGE_ROLE } from './role.js';

declare module '../../../observe/observed.js' {
  interface ClusterState {
    /** Whether kubelets may list the nodes. */
    bridgeRole?: boolean;
  }
}

function roleStep({ observed, builder }: Planning, after: After): StepRef | undefined {
  if (observed.cluster?.bridgeRole) return undefined;
  return builder.add(null, {
    name: 'network',
    title: 'Let nodes see each other',
    reason: 'the bridge network routes by the list of nodes',
    phase: 'cluster',
    after,
    run: allowBridge,
  });
}

export const bridge: PodNetwork = {
  agent: { unit: BRIDGE_UNIT },
  needs: () => ({ kubectl: true }),
  component: bridgeComponent,
  observe: async (kube) => ({
    bridgeRole: (await kube.get(`${RBAC}/clusterrolebindings/${BRIDGE_ROLE}`)) !== undefined,
  }),
  steps: (planning) => ({ install: (after) => roleStep(planning, after) }),
};
