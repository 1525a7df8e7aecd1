import { canonical, isV6 } from '../addresses.js';
import type { Settings } from '../settings.js';
import { CALICO_MANIFESTS } from '../versions.js';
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

/** Values that the API server would take, and that Calico's pods would then fail on. */
export function* checkCalicoValues(settings: Settings): Generator<Finding> {
  const { plugin, pods, calico = {} } = settings.network;
  if (plugin !== 'calico') return;
  yield* checkVersion(settings);
  const { clusterId, addressDetection, blockSize = 26, peers = [] } = calico;
  if (clusterId !== undefined && isV6(clusterId))
    yield finding(['clusterId'], "The reflectors' cluster id must be an IPv4 address.", 'Use one such as 244.0.0.1.');
  if (addressDetection !== undefined && !DETECTION.test(addressDetection)) {
    const next = 'Use kubernetes-internal-ip, first-found, can-reach=, interface=, skip-interface= or cidr=.';
    yield finding(['addressDetection'], `Calico has no address detection "${addressDetection}".`, next);
  }
  for (const range of pods) {
    const size = isV6(range) ? BLOCK_SIZE_V6 : blockSize;
    if (Number(range.split('/')[1]) <= size) continue;
    const message = `The pod range ${range} is smaller than one of Calico's /${size} blocks.`;
    yield finding(['blockSize'], message, 'Widen network.pods, or raise network.calico.blockSize.');
  }
  const numbers = new Map<string, number>();
  for (const [index, { address, asNumber }] of peers.entries()) {
    const first = numbers.get(canonical(address)) ?? asNumber;
    numbers.set(canonical(address), first);
    if (first !== asNumber)
      yield finding(['peers', index], `The peer ${address} has two AS numbers.`, `Choose ${first} or ${asNumber}.`);
  }
}
