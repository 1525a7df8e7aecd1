import type { Settings } from '../../cluster/settings.js';
import { Kube } from '../../kube/client.js';
import type { ClusterState } from '../../observe/observed.js';
import { bridge } from './bridge/network.js';
import { calico } from './calico/network.js';
import { none } from './none/network.js';
import type { PodNetwork } from './pod-network.js';

type Plugin = Settings['network']['plugin'];

const POD_NETWORKS: Record<Plugin, PodNetwork> = { calico, bridge, none };

export function podNetworkOf({ network }: { network: { plugin: Plugin } }): PodNetwork {
  return POD_NETWORKS[network.plugin];
}

/** Every network looks for itself, because the file may be silent on which one runs. */
export async function observeNetworks(kube: Kube): Promise<Partial<ClusterState>> {
  const found = await Promise.all(Object.values(POD_NETWORKS).flatMap(({ observe }) => observe?.(kube) ?? []));
  return found.reduce((all, own) => ({ ...all, ...own }), {});
}
