import { canonical, isV6 } from '../../../cluster/addresses.js';
import type { NodeState } from '../../../observe/observed.js';
import { calicoNode, CLUSTER_ID, UNCONFIRMED } from './observe.js';

/** A BGP session, as a CalicoNodeStatus reports it. */
export interface Session {
  peerIP?: string;
  type?: string;
  state?: string;
}

export interface Topology {
  nodes: NodeState[];
  mesh: boolean;
  pods: string[];
}

/** Its kubelet reports, so Calico's pod can run there. */
export function isUp({ ready, awaitsNetwork }: NodeState): boolean {
  return ready || awaitsNetwork;
}

export function isReflector({ annotations }: NodeState): boolean {
  return Boolean(annotations?.[CLUSTER_ID]);
}

/** The node's role has changed, and its new sessions have not been seen yet. */
export function isUnconfirmed({ annotations = {} }: NodeState): boolean {
  return UNCONFIRMED in annotations;
}

/** The sessions that a node should have and lacks. Nodes that are down find theirs when they come back. */
export function missingSessions(
  node: NodeState,
  reported: Session[],
  { nodes, mesh, pods }: Topology,
): { peer: string; text: string }[] {
  const others = nodes.filter((other) => other.name !== node.name && isUp(other));
  return others.flatMap((other) => {
    const meshed = !isReflector(node) && !isReflector(other);
    if (meshed && !mesh) return [];
    return pods.flatMap((range) => {
      const address = [...calicoNode(other).addresses, ...other.addresses].find((ip) => isV6(ip) === isV6(range));
      // A mesh session that is about to end says nothing of the one that replaces it.
      const states = reported
        .filter(({ peerIP = '', type }) => canonical(peerIP) === address && (type === 'NodeMesh') === meshed)
        .map(({ state }) => state);
      const text = `${other.name} (${address ?? 'no address'}): ${states[0] ?? 'no session reported'}`;
      return states.includes('Established') ? [] : { peer: other.name, text };
    });
  });
}
