import { scalar, type Scalar } from '../tree.js';
import type { Parameters } from './parameters.js';

export type PoolName = 'master' | 'infra' | 'node' | 'cns';

interface Network {
  subscription?: Scalar;
  network: Record<string, unknown>;
  subnets: Partial<Record<PoolName, Scalar>>;
}

const SUBNET_ID =
  /^\/subscriptions\/([^/]+)\/resourceGroups\/([^/]+)\/providers\/Microsoft\.Network\/virtualNetworks\/([^/]+)\/subnets\/([^/]+)$/i;

/** 3.11 names each existing subnet by its resource id. */
function byReference(parameters: Parameters, pools: PoolName[]): Network {
  const found: Network = { network: { existing: true }, subnets: {} };
  let first: string | undefined;
  for (const pool of pools) {
    const name = `existing${pool.charAt(0).toUpperCase()}${pool.slice(1)}SubnetReference`;
    const id = parameters.text(name);
    if (!id) continue;
    const [subscription, resourceGroup, network, subnet] = (SUBNET_ID.exec(id.text) ?? [])
      .slice(1)
      .map((part) => scalar(part, id.at));
    const parent = id.text.toLowerCase().replace(/[^/]+$/, '');
    if (!subnet || (first ??= parent) !== parent) {
      const message = `${name} must be the resource id of a subnet, in the same network as the others.`;
      parameters.report('invalid-value', id, message, 'Copy the id from `az network vnet subnet list`.');
      continue;
    }
    found.subscription = subscription;
    found.network = { existing: true, resourceGroup, name: network };
    found.subnets[pool] = subnet;
  }
  return found;
}

/** Before 3.11 the infra nodes share the masters' subnet. */
export function readNetwork(parameters: Parameters, pools: PoolName[], isOld: boolean): Network {
  const existing = parameters.choice('virtualNetworkNewOrExisting', ['new', 'existing']) === 'existing';
  if (existing && !isOld) return byReference(parameters, pools);
  const name = parameters.textOr('virtualNetworkName', 'openshiftvnet');
  const master = parameters.textOr('masterSubnetName', 'mastersubnet');
  const infra = isOld ? master : parameters.textOr('infraSubnetName', 'infrasubnet');
  const node = parameters.textOr('nodeSubnetName', 'nodesubnet');
  const subnets = { master, infra, node, cns: node };
  if (existing) {
    return { subnets, network: { existing, name, resourceGroup: parameters.text('virtualNetworkResourceGroupName') } };
  }
  const ranges: [Scalar, Scalar][] = [
    [master, parameters.textOr('masterSubnetPrefix', '10.1.0.0/16')],
    [node, parameters.textOr('nodeSubnetPrefix', isOld ? '10.2.0.0/16' : '10.3.0.0/16')],
  ];
  if (!isOld) ranges.push([infra, parameters.textOr('infraSubnetPrefix', '10.2.0.0/16')]);
  for (const [index, [own]] of ranges.entries()) {
    if (!ranges.slice(0, index).some(([each]) => each.text.toLowerCase() === own.text.toLowerCase())) continue;
    parameters.report('invalid-value', own, `Two subnets are called ${own.text}.`, 'Give each its own name.');
  }
  const range = parameters.textOr('addressPrefixes', '10.0.0.0/14');
  return {
    subnets,
    network: { name, range, subnets: Object.fromEntries(ranges.map(([key, own]) => [key.text, own])) },
  };
}
