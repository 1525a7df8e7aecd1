import { hasRole } from '../cluster/settings.js';
import type { NodeEndpoint } from '../observe/access.js';
import { etcdUrl } from '../observe/observe.js';
import type { PlanInputs } from './inputs.js';
import { controlPlanesOf, endpointOf, joiningEtcdHostsOf, joiningHostsOf } from './members.js';

/** The control planes that the cluster has, reachable or not. */
export function currentApiServers(inputs: PlanInputs): NodeEndpoint[] {
  const nodes = [...(inputs.observed.cluster?.nodes.values() ?? [])].filter(({ controlPlane }) => controlPlane);
  const places = [
    ...nodes.flatMap(({ name, addresses: [address] }) => (address === undefined ? [] : { name, address })),
    ...controlPlanesOf(inputs).map(endpointOf),
  ];
  return [...new Map(places.map((place) => [place.name, place])).values()];
}

/** Those, and the ones that this run adds. */
export function plannedApiServers(inputs: PlanInputs): NodeEndpoint[] {
  const joining = joiningHostsOf(inputs).filter((machine) => hasRole(machine, 'control-plane'));
  return [
    ...new Map([...currentApiServers(inputs), ...joining.map(endpointOf)].map((place) => [place.name, place])).values(),
  ];
}

/** Where API servers find etcd, once the `joining` members have come and the `leaving` ones have gone. */
export function etcdEndpoints(
  inputs: PlanInputs,
  leaving: ReadonlySet<string>,
  joining = joiningEtcdHostsOf(inputs),
): string[] {
  const { mode, endpoints = [] } = inputs.settings.etcd;
  if (mode !== 'dedicated') return mode === 'external' ? endpoints : [];
  const replaced = new Set([...leaving, ...joining.map(({ name }) => name)]);
  const staying = inputs.observed.etcd.members.filter(({ name, learner }) => !learner && !replaced.has(name));
  return [
    ...new Set([...staying.map(({ address }) => address), ...joining.map(({ nodeAddresses }) => nodeAddresses[0])]),
  ]
    .map(etcdUrl)
    .sort();
}
