import type { Cluster } from '../../src/cluster/cluster.js';
import { settingsOf } from '../../src/cluster/settings.js';
import { readAddons } from '../../src/features/addons/contents.js';
import type { AddonState } from '../../src/features/addons/observe.js';
import { planAddons } from '../../src/features/addons/plan.js';
import { PlanBuilder, type Planning } from '../../src/planning/builder.js';

export interface Situation {
  /** Absent when there is no cluster yet. */
  states?: Map<string, AddonState>;
  prune?: boolean;
  limited?: boolean;
  storedPrograms?: string[];
}

export function clusterWith(spec: Record<string, unknown>): Cluster {
  const hosts = [{ name: 'cp1', roles: ['control-plane' as const] }];
  return { spec: { name: 'test', hosts, ...spec }, defaults: {}, groups: {}, locate: () => ({ file: 'cluster.yaml' }) };
}

/** The little of the inputs that add-ons are planned from. */
export function addonInputs(cluster: Cluster, { states, limited = false, storedPrograms = [] }: Situation): Planning {
  const settings = settingsOf(cluster);
  const running = states && { addons: states, nodes: new Map(), dns: { available: 1 } };
  return {
    ...{ cluster, settings, limited, inLimit: () => true, builder: new PlanBuilder() },
    localFiles: { addons: readAddons(settings) },
    observed: { hosts: new Map(), cluster: running },
    machines: settings.hosts.map((host) => ({ ...host, facts: { arch: 'amd64', storedPrograms } })),
  } as unknown as Planning;
}

export function addonPlan(cluster: Cluster, situation: Situation = {}): PlanBuilder {
  const inputs = addonInputs(cluster, situation);
  if (!situation.states)
    inputs.builder.add('cp1', {
      name: 'ready',
      reaches: 'ready',
      title: '',
      reason: '',
      phase: '',
      run: async () => {},
    });
  planAddons(inputs, { action: 'apply', prune: situation.prune });
  return inputs.builder;
}
