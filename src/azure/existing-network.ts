import { z } from 'zod';
import type { Problem } from '../base/errors.js';
import { isRange, isV6, overlaps } from '../cluster/addresses.js';
import { networkOf } from '../cluster/azure/pools.js';
import { checkSubnets } from '../cluster/checks/azure.js';
import type { Cluster } from '../cluster/cluster.js';
import type { Settings } from '../cluster/settings.js';
import type { Site } from './template/site.js';

const prefixes = z.object({ addressPrefix: z.string().nullish(), addressPrefixes: z.array(z.string()).nullish() });
const networkSchema = z.object({ subnets: z.array(z.object({ name: z.string(), properties: prefixes })).default([]) });

/** The checks that a new network gets offline, on the `properties` that Azure gives for an existing one. */
export function checkExistingNetwork(
  { site, settings, cluster }: { site: Site; settings: Settings; cluster: Cluster },
  properties: unknown,
): Problem[] {
  const network = networkSchema.safeParse(properties).data;
  if (!network) {
    const next = 'Correct azure.network.name and azure.network.resourceGroup.';
    const message = `The existing network ${site.network.name} was not found.`;
    return [{ code: 'azure-settings', message, ...cluster.locate(['azure', 'network', 'name']), next }];
  }
  const spelled = (name: string): string =>
    site.pools.find(({ subnet }) => subnet.toLowerCase() === name.toLowerCase())?.subnet ?? name;
  const subnets = network.subnets.flatMap(({ name, properties: { addressPrefix, addressPrefixes } }) => {
    const range = [addressPrefix ?? '', ...(addressPrefixes ?? [])].find((each) => isRange(each) && !isV6(each));
    return range === undefined ? [] : [[spelled(name), range] as const];
  });
  const clashes = subnets.flatMap(([name, range]) =>
    [...settings.network.pods, ...settings.network.services]
      .filter((own) => overlaps(own, range) && !settings.preflight?.waive?.includes('range-overlap'))
      .map((own) => ({
        code: 'range-overlap',
        message: `The subnet ${name}, ${range}, overlaps the cluster's range ${own}.`,
        next: 'Choose other network.pods or network.services.',
      })),
  );
  const findings = [...checkSubnets(site.azure, Object.fromEntries(subnets))];
  return [...clashes, ...findings.map(({ path, ...problem }) => ({ ...problem, ...cluster.locate(path) }))];
}

const ATTACHMENTS = ['routeTable', 'natGateway', 'networkSecurityGroup', 'serviceEndpoints', 'delegations'];
const addedSchema = z.object({
  subnets: z.array(z.object({ name: z.string(), properties: z.record(z.string(), z.unknown()) })).default([]),
  virtualNetworkPeerings: z.array(z.object({ name: z.string() })).default([]),
});

/** Deploying our own network again would take away whatever else it has. */
export function checkAdditions({ azure, network }: Site, properties: unknown): Problem[] {
  const { subnets, virtualNetworkPeerings } = addedSchema.parse(properties ?? {});
  const listed = Object.keys(networkOf(azure).subnets).map((name) => name.toLowerCase());
  const evidence = [
    ...virtualNetworkPeerings.map(({ name }) => `the peering ${name}`),
    ...subnets.flatMap(({ name, properties: own }) =>
      listed.includes(name.toLowerCase())
        ? ATTACHMENTS.filter((key) => [own[key] ?? []].flat().length > 0).map((key) => `${key} of the subnet ${name}`)
        : `the subnet ${name}`,
    ),
  ];
  if (evidence.length === 0) return [];
  const message = `Changing the network ${network.name} would take away parts that the file does not have.`;
  const next = 'Delete them, or change the network by hand and set azure.network.existing.';
  return [{ code: 'azure-in-use', message, evidence, next }];
}
