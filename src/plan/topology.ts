import { hasRole } from '../cluster/settings.js';
import type { Place } from '../observe/access.js';
import { etcdUrl } from '../observe/observe.js';
import { controlPlanesOf, etcdNewcomersOf, newcomersOf, placeOfMachine, type World } from './world.js';

/** The control planes that the cluster has, reachable or not. */
export function currentApiServers(world: World): Place[] {
  const nodes = [...(world.observed.cluster?.nodes.values() ?? [])].filter(({ controlPlane }) => controlPlane);
  const places = [
    ...nodes.flatMap(({ name, addresses: [address] }) => (address === undefined ? [] : { name, address })),
    ...controlPlanesOf(world).map(placeOfMachine),
  ];
  return [...new Map(places.map((place) => [place.name, place])).values()];
}

/** Those, and the ones that this run adds. */
export function plannedApiServers(world: World): Place[] {
  const joining = newcomersOf(world).filter((machine) => hasRole(machine, 'control-plane'));
  return [
    ...new Map(
      [...currentApiServers(world), ...joining.map(placeOfMachine)].map((place) => [place.name, place]),
    ).values(),
  ];
}

/** Where API servers find etcd, once the `joining` members have come and the `leaving` ones have gone. */
export function etcdEndpoints(world: World, leaving: ReadonlySet<string>, joining = etcdNewcomersOf(world)): string[] {
  const { mode, endpoints = [] } = world.settings.etcd;
  if (mode !== 'dedicated') return mode === 'external' ? endpoints : [];
  const replaced = new Set([...leaving, ...joining.map(({ name }) => name)]);
  const staying = world.observed.etcd.members.filter(({ name, learner }) => !learner && !replaced.has(name));
  return [
    ...new Set([...staying.map(({ address }) => address), ...joining.map(({ nodeAddresses }) => nodeAddresses[0])]),
  ]
    .map(etcdUrl)
    .sort();
}
