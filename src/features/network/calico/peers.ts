import { fingerprint } from '../../../base/digest.js';
import { canonical } from '../../../cluster/addresses.js';
import { findHosts } from '../../../cluster/identity.js';
import { isNode, type Settings } from '../../../cluster/settings.js';
import { PEER_LABEL, REFLECTOR_LABEL, REFLECTOR_PEERING, type Peer } from './observe.js';

export const DEFAULT_CLUSTER_ID = '244.0.0.1';

/** Also links the reflectors to each other. */
export const REFLECTOR_PEER: Peer = {
  metadata: { name: REFLECTOR_PEERING },
  spec: { nodeSelector: 'all()', peerSelector: `${REFLECTOR_LABEL} == 'true'` },
};

/** The API knows a node only by its name, whatever the file calls it. */
export function nodeNames({ hosts }: Settings, references: string[]): string[] {
  const nodes = hosts.filter(isNode);
  return [...new Set(references.flatMap((reference) => findHosts(nodes, reference).map(({ name }) => name)))];
}

/** One BGPPeer for a router that all nodes peer with, and otherwise one for each of its hosts. */
export function externalPeers(settings: Settings): Peer[] {
  const peers = (settings.network.calico?.peers ?? []).flatMap(({ address, asNumber, hosts }) =>
    (hosts ? nodeNames(settings, hosts) : [undefined]).map((node): Peer => {
      const peerIP = canonical(address);
      const name = `kubewright-${peerIP.replace(/[.:]+/g, '-')}-${fingerprint([peerIP, node]).slice(0, 8)}`;
      return { metadata: { name, labels: { [PEER_LABEL]: 'true' } }, spec: { peerIP, asNumber, node } };
    }),
  );
  return [...new Map(peers.map((peer) => [peer.metadata.name, peer])).values()];
}

export function isExternalPeer({ metadata }: Peer): boolean {
  return metadata.labels?.[PEER_LABEL] === 'true';
}

export function peerText({ spec: { peerIP = '', asNumber = 0, node = 'every node' } }: Peer): string {
  return `peer ${peerIP}, AS ${asNumber}, from ${node}`;
}
