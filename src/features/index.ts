import type { Settings } from '../cluster/settings.js';
import { combinedNeeds, type NodeNeeds } from '../components/node-needs.js';
import { Kube } from '../kube/client.js';
import type { ClusterState } from '../observe/observed.js';
import { observeAddons } from './addons/index.js';
import { apiAccessOf } from './api-access/index.js';
import { observeNetworks, podNetworkOf } from './network/index.js';

export function nodeNeedsOf(settings: Settings): NodeNeeds {
  return combinedNeeds([podNetworkOf(settings).needs?.(settings) ?? {}, apiAccessOf(settings).needs]);
}

export async function observeFeatures(kube: Kube): Promise<Partial<ClusterState>> {
  const [networks, addons] = await Promise.all([observeNetworks(kube), observeAddons(kube)]);
  return { ...networks, addons };
}
