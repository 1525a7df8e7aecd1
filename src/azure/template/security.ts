import { Refusal } from '../../base/errors.js';
import type { Pool } from '../../cluster/azure/pools.js';
import { refer, type Named, type Resource } from '../resource.js';
import type { Site } from './site.js';

interface Opening {
  name: string;
  /** A group of interfaces, a list of ranges, or one of Azure's tags. */
  from: Named | string[] | string;
  /** TCP ports; without them, all traffic. */
  ports?: number[];
}

/** Rules name these groups and not addresses, so other machines in the same subnets get no access. */
export function membersOf(site: Site, name: 'nodes' | 'bastion'): Resource {
  return { kind: 'applicationSecurityGroups', name: `${site.name}-${name}-asg`, needs: [], body: { properties: {} } };
}

function sourceOf(from: Opening['from']): Record<string, unknown> {
  if (typeof from === 'string') return { sourceAddressPrefix: from };
  return Array.isArray(from) ? { sourceAddressPrefixes: from } : { sourceApplicationSecurityGroups: [refer(from)] };
}

function rule({ name, from, ports }: Opening, access: 'Allow' | 'Deny', priority: number): unknown {
  const properties = {
    priority,
    access,
    direction: 'Inbound',
    protocol: ports ? 'Tcp' : '*',
    ...sourceOf(from),
    sourcePortRange: '*',
    destinationAddressPrefix: '*',
    ...(ports ? { destinationPortRanges: ports.map(String) } : { destinationPortRange: '*' }),
  };
  return { name, properties };
}

function securityGroup(name: string, openings: Opening[]): Resource {
  const securityRules = [
    ...openings.map((opening, index) => rule(opening, 'Allow', 100 + index * 10)),
    // Azure's own rules would let in the whole virtual network, and all that is peered with it.
    rule({ name: 'nothing-else', from: '*' }, 'Deny', 4096),
  ];
  const needs = openings.flatMap(({ from }) => (typeof from === 'string' || Array.isArray(from) ? [] : [from]));
  return { kind: 'networkSecurityGroups', name: `${name}-nsg`, needs, body: { properties: { securityRules } } };
}

function rangesFor({ azure }: Site, part: 'bastion' | 'api'): string[] {
  const allow = azure[part]?.allow;
  if (allow) return allow;
  const parts = [
    ...(azure.bastion?.allow ? [] : ['bastion']),
    ...((azure.api?.allow ?? azure.api?.privateAddress) ? [] : ['api']),
  ];
  throw new Refusal(
    parts.map((each) => ({
      code: 'azure-settings',
      message: `Nothing says who may reach ${each === 'api' ? 'the API' : 'SSH on the bastion'} from the internet.`,
      next: `Set azure.${each}.allow to your own ranges, such as [203.0.113.0/24]; [0.0.0.0/0] admits everyone.`,
    })),
  );
}

export function bastionSecurity(site: Site): Resource {
  const from = rangesFor(site, 'bastion');
  return securityGroup(`${site.name}-bastion`, [{ name: 'ssh', from, ports: [22] }]);
}

export function poolSecurity(site: Site, pool: Pool): Resource {
  const services = site.services.filter(({ pools }) => pools.includes(pool));
  return securityGroup(`${site.name}-${pool.name}`, [
    { name: 'ssh', from: membersOf(site, 'bastion'), ports: [22] },
    { name: 'cluster', from: membersOf(site, 'nodes') },
    ...services.flatMap(({ name, ports, allow, privateAddress }) => [
      {
        name,
        ports,
        from: allow ?? (privateAddress ? 'VirtualNetwork' : name === 'api' ? rangesFor(site, name) : 'Internet'),
      },
      { name: `${name}-probes`, ports, from: 'AzureLoadBalancer' },
    ]),
  ]);
}
