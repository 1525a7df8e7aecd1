import { canonical, isV6, prefixFor, subnetsIn } from '../addresses.js';
import { isNode, type Settings } from '../settings.js';
import { CALICO_MANIFESTS, minorOf, releaseOf } from '../versions.js';
import { checkFelix } from './felix.js';
import type { Finding } from './finding.js';

const DETECTION = /^(first-found|kubernetes-internal-ip|(can-reach|interface|skip-interface|cidr)=.+)$/;
const BLOCK_SIZE_V6 = 122;

function finding(path: (string | number)[], message: string, next: string): Finding {
  return { code: 'calico-settings', message, next, path: ['network', 'calico', ...path] };
}

function* checkVersion({ versions: { calico: version }, network }: Settings): Generator<Finding> {
  const pinned = network.calico?.manifestChecksum !== undefined;
  if (version === undefined && pinned)
    yield finding(['manifestChecksum'], 'A checksum belongs to one version of Calico.', 'Set versions.calico too.');
  if (version === undefined || pinned || version in CALICO_MANIFESTS) return;
  yield {
    code: 'calico-version',
    message: `Kubewright has no checksum for the manifest of Calico ${version}.`,
    next: `Use one of ${Object.keys(CALICO_MANIFESTS).join(', ')}, or set network.calico.manifestChecksum.`,
    path: ['versions', 'calico'],
  };
}

/** Calico ignores the nodes' own pod ranges. It hands out blocks, and each node needs at least one. */
function* checkBlocks({ network: { pods, calico }, hosts }: Settings): Generator<Finding> {
  const nodes = hosts.filter(isNode).length;
  for (const range of pods) {
    const size = isV6(range) ? BLOCK_SIZE_V6 : (calico?.blockSize ?? 26);
    const blocks = subnetsIn(range, size);
    const widen = `Widen network.pods to a /${prefixFor(nodes, size)} or more`;
    const next = isV6(range) ? `${widen}.` : `${widen}, or raise network.calico.blockSize.`;
    if (blocks === 0) {
      yield finding(['blockSize'], `The pod range ${range} is smaller than one of Calico's /${size} blocks.`, next);
    } else if (blocks < nodes) {
      const message = `The pod range ${range} is too small: it holds ${blocks} of Calico's /${size} blocks for ${nodes} nodes.`;
      yield { code: 'range-size', message, next, path: ['network', 'pods'] };
    }
  }
}

/** Values that the API server would take, and that Calico's pods would then fail on. */
export function* checkCalicoValues(settings: Settings): Generator<Finding> {
  const { plugin, calico = {} } = settings.network;
  if (plugin !== 'calico') return;
  yield* checkVersion(settings);
  const { clusterId, addressDetection, peers = [], felix = {}, typhaReplicas = 0 } = calico;
  const { kubernetes, versions, hosts } = settings;
  yield* checkFelix(felix, versions.calico ?? releaseOf(minorOf(kubernetes.version)).calico);
  yield* checkBlocks(settings);
  const nodes = hosts.filter(isNode).length;
  if (nodes > 0 && typhaReplicas > nodes) {
    const message = `A node runs at most one Typha, and there are ${nodes} nodes for ${typhaReplicas} replicas.`;
    yield finding(['typhaReplicas'], message, `Set network.calico.typhaReplicas to ${nodes} or less.`);
  }
  if (clusterId !== undefined && isV6(clusterId))
    yield finding(['clusterId'], "The reflectors' cluster id must be an IPv4 address.", 'Use one such as 244.0.0.1.');
  if (addressDetection !== undefined && !DETECTION.test(addressDetection)) {
    const next = 'Use kubernetes-internal-ip, first-found, can-reach=, interface=, skip-interface= or cidr=.';
    yield finding(['addressDetection'], `Calico has no address detection "${addressDetection}".`, next);
  }
  const numbers = new Map<string, number>();
  for (const [index, { address, asNumber }] of peers.entries()) {
    const first = numbers.get(canonical(address)) ?? asNumber;
    numbers.set(canonical(address), first);
    if (first !== asNumber)
      yield finding(['peers', index], `The peer ${address} has two AS numbers.`, `Choose ${first} or ${asNumber}.`);
  }
}
