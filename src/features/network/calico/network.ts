import { cniPluginsComponent } from '../cni-plugins.js';
import type { PodNetwork } from '../pod-network.js';
import { calicoNeeds, CNI_PLUGINS } from './host.js';
import { observeCalico } from './observe.js';
import { CalicoRollout } from './plan/rollout.js';
import { planRoutingWithout } from './plan/routing.js';
import { calicoRefusals, calicoWarnings, keptCalico } from './plan/settings.js';
import { calicoImages, calicoRecordOf, manifestOf, withCalicoOnTheWay } from './release.js';
import { awaitCalicoOn } from './run/health.js';
import { calicoProblems } from './status.js';

export const calico: PodNetwork = {
  agent: { pods: { title: 'Calico', app: 'calico-node' } },
  needs: calicoNeeds,
  component: (machine, settings) => cniPluginsComponent(machine, settings, CNI_PLUGINS),
  downloads: (settings) => [manifestOf(calicoRecordOf(settings))],
  images: calicoImages,
  onTheWay: withCalicoOnTheWay,
  observe: async (kube) => ({ calico: await observeCalico(kube) }),
  keptSettings: keptCalico,
  refusals: calicoRefusals,
  warnings: calicoWarnings,
  steps: (planning) => new CalicoRollout(planning),
  readiness: {
    lack: (cluster, node) => (cluster?.calico?.readyOn.has(node) ? undefined : 'Calico is not ready on it'),
    wait: awaitCalicoOn,
  },
  beforeRemoval: planRoutingWithout,
  problems: calicoProblems,
};
