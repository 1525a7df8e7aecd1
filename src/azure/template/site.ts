import { Refusal } from '../../base/errors.js';
import { ingressPools, isControlPlanePool, networkOf, poolsOf, type Pool } from '../../cluster/azure/pools.js';
import type { AzureSpec } from '../../cluster/azure/schema.js';
import { API_PORT } from '../../cluster/layout.js';
import type { Settings } from '../../cluster/settings.js';
import { resourceId, typeOf, type Named } from '../resource.js';

/** Ports that pools serve to the outside, behind a load balancer. */
export interface Service {
  name: 'api' | 'ingress';
  ports: number[];
  pools: Pool[];
  privateAddress?: string;
  allow?: string[];
}

/** The `azure` section with its defaults, and what follows from it. */
export interface Site {
  /** The cluster's name in lower case, which starts every name. */
  name: string;
  azure: AzureSpec;
  user: string;
  /** Only those with machines. */
  pools: Pool[];
  services: Service[];
  network: Named;
}

export function siteOf({ name, azure, ssh, addons }: Settings): Site {
  if (!azure) {
    const next = 'Add one, or give an azuredeploy.parameters.json with -f; see docs/azure.md.';
    throw new Refusal([{ code: 'azure-settings', message: 'The file has no azure section.', next }]);
  }
  const pools = poolsOf(azure).filter(({ count }) => count > 0);
  const hasIngress = azure.ingress !== undefined || (addons?.ingress !== undefined && addons.ingress.enabled !== false);
  const services: Service[] = [
    { name: 'api', ports: [API_PORT], pools: pools.filter(isControlPlanePool), ...azure.api },
    { name: 'ingress', ports: [80, 443], pools: hasIngress ? ingressPools(pools) : [], ...azure.ingress },
  ];
  return {
    name: name.toLowerCase(),
    azure,
    user: ssh?.user ?? '',
    pools,
    services: services.filter((service) => service.pools.length > 0),
    network: { kind: 'virtualNetworks', name: networkOf(azure).name ?? `${name.toLowerCase()}-vnet` },
  };
}

export function referToSubnet({ azure, network }: Site, subnet: string): { id: string } {
  const group = azure.network?.resourceGroup;
  return { id: resourceId(...(group ? [group] : []), `${typeOf(network.kind)}/subnets`, network.name, subnet) };
}

/** An existing network is not in the template, so nothing can wait for it. */
export function networkNeeds({ azure, network }: Site): Named[] {
  return azure.network?.existing ? [] : [network];
}

/** An address in all of the cluster's zones outlives any one of them. */
export function allZones({ azure }: Site): { zones?: string[] } {
  return azure.zones ? { zones: [...new Set(azure.zones)].sort().map(String) } : {};
}
