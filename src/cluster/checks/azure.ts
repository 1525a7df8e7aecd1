import ipaddr from 'ipaddr.js';
import { contains, overlaps } from '../addresses.js';
import { ingressPools, isControlPlanePool, networkOf, poolsOf, type Pool } from '../azure/pools.js';
import type { AzureSpec } from '../azure/schema.js';
import type { Settings } from '../settings.js';
import type { Finding } from './finding.js';

/** A template holds 800 resources, and a machine takes two. */
const MOST_MACHINES = 300;
const MOST_POOLS = 20;
/** Azure keeps the first four addresses of a subnet, and the last. */
const RESERVED_ADDRESSES = 5;
const REFUSED_USERS =
  /^(root|admin[12]?|administrator|user[1-5]?|test[1-3]?|a|actuser|adm|aspnet|backup|console|david|guest|john|owner|server|sql|support(_388945a0)?|sys)$/;

function finding(path: Finding['path'], message: string, next: string): Finding {
  return { code: 'azure-settings', path, message, next };
}

const prefixOf = (range: string): number => ipaddr.parseCIDR(range)[1];
const startOf = (range: string): string => ipaddr.IPv4.networkAddressFromCIDR(range).toString();
const numberOf = (address: string): number => ipaddr.IPv4.parse(address).octets.reduce((sum, part) => sum * 256 + part);
const total = (pools: Pool[]): number => pools.reduce((sum, { count }) => sum + count, 0);

function* checkNames({ name, ssh }: Settings): Generator<Finding> {
  if (!/^[a-z]([a-z0-9-]{0,28}[a-z0-9])?$/i.test(name)) {
    const message = `The name ${name} cannot start the names of machines on Azure.`;
    yield finding(['name'], message, 'Use up to 30 letters, digits and "-", starting with a letter.');
  }
  const user = ssh?.user ?? '';
  if (REFUSED_USERS.test(user) || !/^[a-z_][\w-]{0,31}$/i.test(user)) {
    const message = `Azure does not make an account called ${user}.`;
    yield finding(['ssh', 'user'], message, 'Choose another name, such as ops; it gets sudo.');
  }
}

function* checkPools(azure: AzureSpec, pools: Pool[]): Generator<Finding> {
  const path = ['azure', 'pools'];
  if (total(pools) > MOST_MACHINES || pools.length > MOST_POOLS) {
    const message = `One template holds at most ${MOST_MACHINES} machines in ${MOST_POOLS} pools.`;
    yield finding(path, message, 'Use fewer, larger machines.');
  }
  if (total(pools) === 0) yield finding(path, 'No pool has a machine.', 'Add a pool with the role control-plane.');
  if (azure.ingress && total(pools) > 0 && ingressPools(pools).length === 0) {
    const message = 'The load balancer for ingress needs workers that are not control planes.';
    yield finding(['azure', 'ingress'], message, 'Add a pool of workers, or leave out azure.ingress.');
  }
  for (const { name, disks } of pools) {
    const within = (inner: string, outer: string): boolean => `${inner}/`.startsWith(`${outer}/`);
    const index = disks.findIndex(({ mount }, at) => disks.slice(0, at).some((each) => within(each.mount, mount)));
    if (index < 0) continue;
    const message = `A disk of the pool ${name} would be mounted over another.`;
    yield finding([...path, name, 'disks', index], message, 'Give each disk its own folder, outer folders first.');
  }
}

function* checkExisting({ network = {} }: AzureSpec, pools: Pool[]): Generator<Finding> {
  const path = ['azure', 'network'];
  if (!network.name) yield finding(path, 'The existing network has no name.', 'Set azure.network.name.');
  for (const key of ['range', 'subnets'] as const) {
    if (network[key]) yield finding([...path, key], `An existing network keeps its own ${key}.`, 'Remove the setting.');
  }
  for (const { name } of pools.filter(({ subnet }) => subnet === '')) {
    const message = `The pool ${name} names no subnet of the existing network.`;
    yield finding(['azure', 'pools', name], message, `Set azure.pools.${name}.subnet.`);
  }
}

function* checkRanges(azure: AzureSpec, { pods, services }: Settings['network']): Generator<Finding> {
  const path = ['azure', 'network'];
  const { range = '', subnets, resourceGroup } = networkOf(azure);
  if (resourceGroup !== undefined) {
    const message = 'A new network is made in azure.resourceGroup.';
    yield finding([...path, 'resourceGroup'], message, 'Remove the setting, or set azure.network.existing.');
  }
  for (const own of [...pods, ...services].filter((each) => overlaps(each, range))) {
    const message = `The network ${range} overlaps the cluster's range ${own}.`;
    const next = 'Change azure.network.range, network.pods or network.services.';
    yield { code: 'range-overlap', path: [...path, 'range'], message, next };
  }
  if (!range.startsWith(`${startOf(range)}/`)) {
    const next = `Write ${startOf(range)}/${prefixOf(range)}.`;
    yield finding([...path, 'range'], `${range} does not start at its first address.`, next);
    return;
  }
  const entries = Object.entries(subnets);
  for (const [index, [name, own]] of entries.entries()) {
    const other = entries.slice(0, index).find(([, each]) => overlaps(each, own));
    const fits = overlaps(range, own) && prefixOf(own) >= prefixOf(range) && own.startsWith(`${startOf(own)}/`);
    if (fits && !other) continue;
    const fault = other ? `overlaps the subnet ${other[0]}` : `is not a block of the network ${range}`;
    yield finding([...path, 'subnets', name], `The subnet ${name}, ${own}, ${fault}.`, 'Correct the range.');
  }
}

/** Whether the machines and private load balancers fit the subnets, whose ranges are given by name. */
export function* checkSubnets(azure: AzureSpec, subnets: Record<string, string>): Generator<Finding> {
  const pools = poolsOf(azure).filter(({ count }) => count > 0);
  const rangeOf = (name = ''): string | undefined => (Object.hasOwn(subnets, name) ? subnets[name] : undefined);
  const homes = { api: pools.find(isControlPlanePool)?.subnet, ingress: ingressPools(pools)[0]?.subnet };
  for (const { name, subnet } of pools) {
    const range = rangeOf(subnet);
    const path = ['azure', 'pools', name];
    // The bastion and two private load balancers may be there too.
    const needed = total(pools.filter((each) => each.subnet === subnet)) + RESERVED_ADDRESSES + 3;
    if (range === undefined) {
      const next = `Name one of ${Object.keys(subnets).join(', ')}.`;
      yield finding([...path, 'subnet'], `The network has no subnet ${subnet}.`, next);
    } else if (2 ** (32 - prefixOf(range)) < needed) {
      const next = `Use a subnet of at least ${needed} addresses.`;
      yield finding([...path, 'count'], `The subnet ${subnet}, ${range}, is too small for its machines.`, next);
    }
  }
  for (const part of ['api', 'ingress'] as const) {
    const [address, range] = [azure[part]?.privateAddress, rangeOf(homes[part])];
    if (address === undefined || range === undefined) continue;
    const offset = numberOf(address) - numberOf(startOf(range));
    const isTaken = part === 'ingress' && address === azure.api?.privateAddress;
    if (contains(range, address) && offset >= 4 && offset < 2 ** (32 - prefixOf(range)) - 1 && !isTaken) continue;
    const message = `The private ${part} address ${address} is not a free address of the subnet ${homes[part] ?? ''}, ${range}.`;
    yield finding(['azure', part, 'privateAddress'], message, 'Choose one there, past the first four.');
  }
}

/** Azure refuses both in a security rule. */
function* checkAllowed(azure: AzureSpec): Generator<Finding> {
  for (const part of ['api', 'ingress', 'bastion'] as const) {
    const ranges = azure[part]?.allow ?? [];
    for (const [index, range] of ranges.entries()) {
      const path = ['azure', part, 'allow', index];
      const other = ranges.slice(0, index).find((each) => overlaps(each, range));
      if (!range.startsWith(`${startOf(range)}/`))
        yield finding(
          path,
          `${range} does not start at its first address.`,
          `Write ${startOf(range)}/${prefixOf(range)}.`,
        );
      else if (other) yield finding(path, `${range} overlaps ${other}.`, 'Keep the wider one.');
    }
  }
}

function* checkPodNetwork({ network: { plugin, calico = {} }, etcd }: Settings): Generator<Finding> {
  if (plugin === 'calico' && (calico.encapsulation !== 'vxlan' || calico.crossSubnet)) {
    const message = "Azure carries pods' traffic only inside VXLAN.";
    yield finding(['network', 'calico'], message, 'Leave out network.calico.encapsulation and crossSubnet.');
  }
  if (etcd.mode === 'dedicated') yield finding(['etcd', 'mode'], 'Pools hold no etcd hosts.', 'Leave out etcd.mode.');
}

export function* checkAzure(settings: Settings): Generator<Finding> {
  const { azure } = settings;
  if (!azure) return;
  const pools = poolsOf(azure);
  yield* checkNames(settings);
  yield* checkPools(azure, pools);
  yield* checkAllowed(azure);
  yield* checkPodNetwork(settings);
  if (azure.network?.existing) {
    yield* checkExisting(azure, pools);
  } else {
    yield* checkRanges(azure, settings.network);
    yield* checkSubnets(azure, networkOf(azure).subnets);
  }
}
