import type { HostSpec } from '../schema.js';
import type { AzureSpec, PoolSpec } from './schema.js';

export const POOL_LABEL = 'kubewright.io/pool';
const INFRA_LABEL = 'node-role.kubernetes.io/infra';

export interface Pool extends Required<PoolSpec> {
  name: string;
}

export interface PoolMachine {
  name: string;
  pool: Pool;
  zone?: number;
}

type Network = NonNullable<AzureSpec['network']>;

/** An existing network has no range or subnets here: only Azure knows them. */
export function networkOf({ network = {} }: AzureSpec): Network & { subnets: Record<string, string> } {
  if (network.existing) return { ...network, subnets: {} };
  const { range = '10.0.0.0/16', subnets = { nodes: range } } = network;
  return { ...network, range, subnets };
}

export function poolsOf(azure: AzureSpec): Pool[] {
  const [subnet = ''] = Object.keys(networkOf(azure).subnets);
  return Object.entries(azure.pools).map(([name, pool]) => ({
    name,
    roles: ['worker'],
    size: 'Standard_D4s_v3',
    osDiskGb: 64,
    disks: [],
    subnet,
    labels: {},
    taints: [],
    ...pool,
  }));
}

export const isControlPlanePool = ({ roles }: Pool): boolean => roles.includes('control-plane');

/** Where the ingress preset runs. An interface can be behind only one public load balancer, which rules out control planes. */
export function ingressPools(pools: Pool[]): Pool[] {
  const workers = pools.filter((pool) => pool.count > 0 && !isControlPlanePool(pool));
  const infra = workers.filter(({ labels }) => INFRA_LABEL in labels);
  return infra.length > 0 ? infra : workers;
}

/** A machine's name and zone follow from its number, so a change of count touches only the last ones. */
export function machinesOf(cluster: string, azure: AzureSpec): PoolMachine[] {
  return poolsOf(azure).flatMap((pool) =>
    Array.from({ length: pool.count }, (_, index) => ({
      name: `${cluster.toLowerCase()}-${pool.name}${String(index + 1).padStart(2, '0')}`,
      pool,
      zone: azure.zones?.[index % azure.zones.length],
    })),
  );
}

/** The hosts have no address but their name, which the bastion looks up in Azure's own DNS. */
export function hostsOf(cluster: string, azure: AzureSpec): HostSpec[] {
  const { location } = azure;
  return machinesOf(cluster, azure).map(({ name, pool, zone }) => ({
    name,
    roles: pool.roles,
    labels: {
      ...(zone !== undefined && location !== undefined && { 'topology.kubernetes.io/zone': `${location}-${zone}` }),
      ...pool.labels,
      [POOL_LABEL]: pool.name,
    },
    ...(pool.taints.length > 0 && { taints: pool.taints }),
  }));
}

/** Pools as groups, for host patterns. */
export function groupsOf(cluster: string, azure: AzureSpec): Record<string, string[]> {
  const machines = machinesOf(cluster, azure);
  const namesIn = (pool: string): string[] =>
    machines.filter((each) => each.pool.name === pool).map(({ name }) => name);
  return Object.fromEntries(Object.keys(azure.pools).map((pool) => [pool, namesIn(pool)]));
}
