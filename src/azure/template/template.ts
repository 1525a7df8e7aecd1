import { fingerprint } from '../../base/digest.js';
import { keyOf, KINDS, literal, refer, typeOf, type Resource } from '../resource.js';
import { TAG_FORMAT, TAGS } from '../tags.js';
import { bastion, poolResources } from './machines.js';
import { loadBalancers, virtualNetwork } from './network.js';
import { membersOf } from './security.js';
import type { Site } from './site.js';

/** Everything that the cluster needs, each after what it refers to. */
export function resourcesOf(site: Site): Resource[] {
  const resources = [
    ...virtualNetwork(site),
    membersOf(site, 'nodes'),
    membersOf(site, 'bastion'),
    ...loadBalancers(site),
    ...bastion(site),
    ...site.pools.flatMap((pool) => poolResources(site, pool)),
  ];
  return resources.map((resource) => {
    // A new tag is no reason to deploy a machine again, or a network that others may have added to.
    const keepsTags = resource.kind === 'virtualMachines' || resource.kind === 'virtualNetworks';
    const inputs = [resource.body, keepsTags ? undefined : site.azure.tags];
    const tags = {
      ...site.azure.tags,
      [TAGS.format]: TAG_FORMAT,
      [TAGS.cluster]: site.name,
      [TAGS.name]: resource.name,
      [TAGS.inputs]: fingerprint(inputs),
      ...resource.tags,
    };
    return { ...resource, tags };
  });
}

/** A flat template of these resources. What they need and the list lacks must exist already. */
export function templateOf({ azure }: Site, resources: Resource[]): Record<string, unknown> {
  const listed = new Set(resources.map(keyOf));
  return {
    $schema: 'https://schema.management.azure.com/schemas/2019-04-01/deploymentTemplate.json#',
    contentVersion: '1.0.0.0',
    resources: resources.map(({ kind, name, needs, tags = {}, body }) => ({
      type: typeOf(kind),
      apiVersion: KINDS[kind].apiVersion,
      name,
      location: azure.location ?? '[resourceGroup().location]',
      tags: Object.fromEntries(Object.entries(tags).map(([key, value]) => [literal(key), literal(value)])),
      dependsOn: [...new Set(needs.filter((need) => listed.has(keyOf(need))).map((need) => refer(need).id))],
      ...body,
    })),
  };
}
