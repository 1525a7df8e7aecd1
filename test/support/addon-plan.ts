import type { Cluster } from '../../src/cluster/cluster.js';
import { settingsOf } from '../../src/cluster/settings.js';
import { readAddons } from '../../src/components/addons/contents.js';
import type { AddonState } from '../../src/observe/addons.js';
import { planAddons } from '../../src/plan/addons.js';
import { Draft } from '../../src/plan/draft.js';
import type { World } from '../../src/plan/world.js';

export interface Situation {
  /** Absent when there is no cluster yet. */
  states?: Map<string, AddonState>;
  prune?: boolean;
  limited?: boolean;
  staged?: string[];
}

export function clusterWith(spec: Record<string, unknown>): Cluster {
  const hosts = [{ name: 'cp1', roles: ['control-plane' as const] }];
  return { spec: { name: 'test', hosts, ...spec }, defaults: {}, groups: {}, locate: () => ({ file: 'cluster.yaml' }) };
}

/** The little of a world that add-ons are planned from. */
export function addonWorld(cluster: Cluster, { states, limited = false, staged = [] }: Situation): World {
  const settings = settingsOf(cluster);
  const running = states && { addons: states, nodes: new Map(), dns: { available: 1 } };
  return {
    ...{ cluster, settings, limited, inLimit: () => true, draft: new Draft() },
    materials: { addons: readAddons(settings) },
    observed: { hosts: new Map(), cluster: running },
    machines: settings.hosts.map((host) => ({ ...host, facts: { arch: 'amd64', staged } })),
  } as unknown as World;
}

export function addonPlan(cluster: Cluster, situation: Situation = {}): Draft {
  const world = addonWorld(cluster, situation);
  if (!situation.states)
    world.draft.add('cp1', { name: 'ready', title: '', reason: '', phase: '', run: async () => {} });
  planAddons(world, { action: 'apply', prune: situation.prune });
  return world.draft;
}
