import { dnsLabel, type PublicPart } from '../../cluster/azure/place.js';
import { networkOf, type Pool } from '../../cluster/azure/pools.js';
import { refer, referToPart, type Named, type Resource } from '../resource.js';
import { allZones, networkNeeds, referToSubnet, type Service, type Site } from './site.js';

const FRONT = 'front';
const BACK = 'machines';

export function virtualNetwork({ azure, network }: Site): Resource[] {
  const { existing, range, subnets } = networkOf(azure);
  if (existing) return [];
  const properties = {
    addressSpace: { addressPrefixes: [range] },
    subnets: Object.entries(subnets).map(([name, addressPrefix]) => ({ name, properties: { addressPrefix } })),
  };
  return [{ ...network, needs: [], body: { properties } }];
}

export function publicAddress(site: Site, part: PublicPart | 'outbound'): Resource {
  const properties = {
    publicIPAllocationMethod: 'Static',
    ...(part !== 'outbound' && { dnsSettings: { domainNameLabel: dnsLabel(site.name, site.azure, part) } }),
  };
  const body = { sku: { name: 'Standard' }, ...allZones(site), properties };
  return { kind: 'publicIPAddresses', name: `${site.name}-${part}-ip`, needs: [], body };
}

/** A load balancer cannot change between public and private, so each has a name of its own. */
function balancerOf(site: Site, service?: Service): Named {
  const suffix = service?.privateAddress ? 'private-lb' : 'lb';
  return { kind: 'loadBalancers', name: `${site.name}-${service?.name ?? 'outbound'}-${suffix}` };
}

/** A pool's one public load balancer is also its way out, which needs no change to the subnet. */
export function balancersOf(site: Site, pool: Pool): Named[] {
  const services = site.services.filter(({ pools }) => pools.some(({ name }) => name === pool.name));
  const hasWayOut = services.some(({ privateAddress }) => !privateAddress);
  return [...services.map((service) => balancerOf(site, service)), ...(hasWayOut ? [] : [balancerOf(site)])];
}

export function privateBalancers(site: Site): Named[] {
  return site.services.filter(({ privateAddress }) => privateAddress).map((service) => balancerOf(site, service));
}

export function referToBackend(balancer: Named): { id: string } {
  return referToPart(balancer, 'backendAddressPools', BACK);
}

function inboundRules(balancer: Named, { name, ports, privateAddress }: Service): Record<string, unknown> {
  // An API server listens before it can answer.
  const check = name === 'api' ? { protocol: 'Https', requestPath: '/readyz' } : { protocol: 'Tcp' };
  return {
    probes: ports.map((port) => ({
      name: `port-${port}`,
      properties: { ...check, port, intervalInSeconds: 5, probeThreshold: 2 },
    })),
    loadBalancingRules: ports.map((port) => ({
      name: `port-${port}`,
      properties: {
        frontendIPConfiguration: referToPart(balancer, 'frontendIPConfigurations', FRONT),
        backendAddressPool: referToBackend(balancer),
        probe: referToPart(balancer, 'probes', `port-${port}`),
        protocol: 'Tcp',
        frontendPort: port,
        backendPort: port,
        idleTimeoutInMinutes: 30,
        enableTcpReset: true,
        ...(!privateAddress && { disableOutboundSnat: true }),
      },
    })),
  };
}

function outboundRule(balancer: Named): Record<string, unknown> {
  const properties = {
    frontendIPConfigurations: [referToPart(balancer, 'frontendIPConfigurations', FRONT)],
    backendAddressPool: referToBackend(balancer),
    protocol: 'All',
    enableTcpReset: true,
  };
  return { outboundRules: [{ name: 'outbound', properties }] };
}

function loadBalancer(site: Site, service?: Service): Resource[] {
  const balancer = balancerOf(site, service);
  const make = (needs: Named[], front: object, more: object): Resource => {
    const properties = {
      frontendIPConfigurations: [{ name: FRONT, ...front }],
      backendAddressPools: [{ name: BACK }],
      ...(service && inboundRules(balancer, service)),
      ...more,
    };
    return { ...balancer, needs, body: { sku: { name: 'Standard' }, properties } };
  };
  if (service?.privateAddress) {
    const properties = {
      subnet: referToSubnet(site, service.pools[0]?.subnet ?? ''),
      privateIPAllocationMethod: 'Static',
      privateIPAddress: service.privateAddress,
    };
    return [make(networkNeeds(site), { ...allZones(site), properties }, {})];
  }
  const address = publicAddress(site, service?.name ?? 'outbound');
  return [address, make([address], { properties: { publicIPAddress: refer(address) } }, outboundRule(balancer))];
}

export function loadBalancers(site: Site): Resource[] {
  const outbound = balancerOf(site).name;
  const isNeeded = site.pools.some((pool) => balancersOf(site, pool).some(({ name }) => name === outbound));
  return [...site.services.flatMap((service) => loadBalancer(site, service)), ...(isNeeded ? loadBalancer(site) : [])];
}
