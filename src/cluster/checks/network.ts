import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';
import { canonical, isV6, overlaps, prefixFor, splitEndpoint, subnetsIn } from '../addresses.js';
import { identitiesOf } from '../identity.js';
import { installsPodNetwork, isNode, type Settings } from '../settings.js';
import type { Finding } from './finding.js';

const KINDS = ['pods', 'services'] as const;
const NOUN = { pods: 'pod range', services: 'service range' };

// kubeadm's limits, in bits.
const MOST_SERVICE_BITS = 20;
const FEWEST_SERVICE_BITS = 4;
const MOST_NODE_BITS = 16;

function prefixOf(range: string): number {
  return ipaddr.parseCIDR(range)[1];
}

function* checkFamilies({ network, hosts }: Settings): Generator<Finding> {
  const code = 'address-family';
  const families = (ranges: string[]): string => ranges.map((range) => (isV6(range) ? 'IPv6' : 'IPv4')).join(' and ');
  const doubled = KINDS.filter((kind) => new Set(network[kind].map(isV6)).size < network[kind].length);
  for (const kind of doubled) {
    const message = `network.${kind} has two ranges of one family.`;
    yield { code, message, path: ['network', kind], next: 'Give one range, or one IPv4 and one IPv6 range.' };
  }
  if (doubled.length === 0 && families(network.pods) !== families(network.services)) {
    const message = `Pods use ${families(network.pods)}, but services use ${families(network.services)}.`;
    yield { code, message, path: ['network', 'pods'], next: 'Give both the same families, in the same order.' };
  }
  for (const [index, host] of hosts.entries()) {
    if (host.nodeAddress6 === undefined || isV6(host.nodeAddress6)) continue;
    const message = `The nodeAddress6 of ${host.name} is an IPv4 address.`;
    yield { code, message, host: host.name, path: ['hosts', index, 'nodeAddress6'], next: 'Move it to nodeAddress.' };
  }
}

function* checkOverlaps({ network, hosts }: Settings): Generator<Finding> {
  const code = 'range-overlap';
  for (const pods of network.pods) {
    for (const services of network.services.filter((range) => overlaps(pods, range))) {
      const message = `The pod range ${pods} overlaps the service range ${services}.`;
      yield { code, message, path: ['network', 'pods'], next: 'Change network.pods or network.services.' };
    }
  }
  // Parsed once, and by family: ipaddr.js finds a family by throwing, which is slow for thousands of hosts.
  const addresses = hosts.flatMap((host, index) =>
    ([host.nodeAddress ? 'nodeAddress' : 'address', 'nodeAddress6'] as const).flatMap((key) => {
      const text = host[key] ?? '';
      return isIP(text) ? { host, index, key, ip: (isV6(text) ? ipaddr.IPv6 : ipaddr.IPv4).parse(text) } : [];
    }),
  );
  for (const kind of KINDS) {
    for (const range of network[kind]) {
      const cidr = ipaddr.parseCIDR(range);
      const inside = addresses.filter(({ ip }) => ip.kind() === cidr[0].kind() && ip.match(cidr));
      if (!inside[0]) continue;
      const { host, index, key } = inside[0];
      const others = inside.length > 1 ? ` and ${inside.length - 1} more` : '';
      const message = `The ${NOUN[kind]} ${range} overlaps the hosts' network: it holds ${host.name} (${host[key] ?? ''})${others}.`;
      yield { code, message, path: ['hosts', index, key], next: `Set network.${kind} to a range that no host uses.` };
    }
  }
}

function* checkEndpoint({ network, kubernetes }: Settings): Generator<Finding> {
  const { host = '' } = splitEndpoint(kubernetes.endpoint ?? '') ?? {};
  for (const kind of isIP(host) ? KINDS : []) {
    for (const range of network[kind].filter((each) => overlaps(each, `${host}/${isV6(host) ? 128 : 32}`))) {
      const message = `The ${NOUN[kind]} ${range} holds the API endpoint ${host}, which nodes could then not reach.`;
      const next = `Set network.${kind} to a range that the load balancer is not in.`;
      yield { code: 'range-overlap', message, path: ['kubernetes', 'endpoint'], next };
    }
  }
}

function* checkSizes({ network, hosts, kubernetes }: Settings): Generator<Finding> {
  const code = 'range-size';
  const nodes = hosts.filter(isNode).length;
  // Calico hands out blocks of its own, and a user's network may say that it needs no range for each node.
  const allocates = installsPodNetwork({ network })
    ? network.plugin !== 'calico'
    : kubernetes.controllerManager?.args?.['allocate-node-cidrs'] !== 'false';
  for (const range of network.pods) {
    const key = isV6(range) ? 'nodePrefix6' : 'nodePrefix';
    const bits = network[key] - prefixOf(range);
    const path = ['network', 'pods'];
    if (bits > MOST_NODE_BITS) {
      const message = `The pod range ${range} is more than ${MOST_NODE_BITS} bits wider than a node's /${network[key]}, which kubeadm refuses.`;
      yield { code, message, path, next: `Narrow network.pods to a /${network[key] - MOST_NODE_BITS}.` };
    } else if (!allocates && bits < 0) {
      const message = `The pod range ${range} is smaller than a node's /${network[key]}, which kubeadm refuses.`;
      yield { code, message, path, next: `Set network.${key} to ${prefixOf(range)} or more.` };
    } else if (allocates && subnetsIn(range, network[key]) < nodes) {
      const room = subnetsIn(range, network[key]);
      const message = `The pod range ${range} is too small: at a /${network[key]} each, it has room for ${room} of ${nodes} nodes.`;
      const needed = prefixFor(nodes, network[key]);
      yield { code, message, path, next: `Widen network.pods to a /${needed} or more, or raise network.${key}.` };
    }
  }
  for (const range of network.services) {
    const width = isV6(range) ? 128 : 32;
    const bits = width - prefixOf(range);
    if (bits >= FEWEST_SERVICE_BITS && bits <= MOST_SERVICE_BITS) continue;
    const message = `The service range ${range} is too ${bits > MOST_SERVICE_BITS ? 'large' : 'small'} for kubeadm.`;
    const next = `Use a prefix from /${width - MOST_SERVICE_BITS} to /${width - FEWEST_SERVICE_BITS}.`;
    yield { code, message, path: ['network', 'services'], next };
  }
  const [low = 0, high = 0] = network.nodePorts.split('-').map(Number);
  if (low < 1 || low > high || high > 65535) {
    const message = `network.nodePorts must rise within 1-65535, but is ${network.nodePorts}.`;
    yield { code, message, path: ['network', 'nodePorts'], next: 'Give a range such as 30000-32767.' };
  }
}

function* checkCalico({ network: { calico, plugin }, hosts }: Settings): Generator<Finding> {
  const { routeReflectors = [], peers = [], encapsulation } = calico ?? {};
  if (routeReflectors.length + peers.length === 0) return;
  if (encapsulation === 'vxlan' && plugin === 'calico') {
    const message = 'Route reflectors and peers need BGP, which Calico does not run with the encapsulation vxlan.';
    const next = 'Set network.calico.encapsulation to ipip or none.';
    yield { code: 'calico-settings', message, path: ['network', 'calico', 'encapsulation'], next };
  }
  // findHosts' rule, indexed: there may be a peer for every host.
  const matches = new Map<string, number>();
  const nodes = hosts.filter(isNode);
  for (const identity of nodes.flatMap(identitiesOf)) matches.set(identity, (matches.get(identity) ?? 0) + 1);
  for (const { name } of nodes) matches.set(name, 1);
  const references = [
    ...routeReflectors.map((name, index) => ({ name, path: ['routeReflectors', index] })),
    ...peers.flatMap(({ hosts: names = [] }, peer) =>
      names.map((name, index) => ({ name, path: ['peers', peer, 'hosts', index] })),
    ),
  ];
  for (const { name, path } of hosts.length > 0 ? references : []) {
    const count = matches.get(canonical(name)) ?? 0;
    if (count === 1) continue;
    const message = `Calico's settings name ${name}, which is ${count === 0 ? 'not a node' : 'several nodes'} of this cluster.`;
    const next = 'Use the name or address of one control plane or worker.';
    yield { code: 'unknown-host', message, path: ['network', 'calico', ...path], next };
  }
}

export function* checkNetwork(settings: Settings): Generator<Finding> {
  yield* checkFamilies(settings);
  yield* checkOverlaps(settings);
  yield* checkEndpoint(settings);
  yield* checkSizes(settings);
  yield* checkCalico(settings);
}
