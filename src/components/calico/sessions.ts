import { canonical, isV6 } from '../../cluster/addresses.js';
import type { NodeState } from '../../observe/observed.js';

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

export function isReflector({ calico }: NodeState): boolean {
  return calico?.clusterId !== undefined;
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
      const address = [...(other.calico?.addresses ?? []), ...other.addresses].find((ip) => isV6(ip) === isV6(range));
      // A mesh session that is about to end says nothing of the one that replaces it.
      const states = reported
        .filter(({ peerIP = '', type }) => canonical(peerIP) === address && (type === 'NodeMesh') === meshed)
        .map(({ state }) => state);
      const text = `${other.name} (${address ?? 'no address'}): ${states[0] ?? 'no session reported'}`;
      return states.includes('Established') ? [] : { peer: other.name, text };
    });
  });
}
