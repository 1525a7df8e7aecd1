import type { Kube } from '../../src/kube/client.js';
import { NODES, SYSTEM, type Node, type Pod, type Workload } from '../../src/kube/objects.js';
import * as calico from '../../src/features/network/calico/observe.js';

export async function registerNode(kube: Kube, name: string, address: string): Promise<void> {
  await kube.create(NODES, { metadata: { name } });
  const status = {
    addresses: [{ type: 'InternalIP', address }],
    nodeInfo: { kubeletVersion: 'v1.34.3', machineID: name },
    conditions: [{ type: 'Ready', status: 'True' }],
  };
  await kube.patch(`${NODES}/${name}/status`, { status });
}

/** Plays the workload controllers and Calico's pods, which cannot run without a kubelet. */
export class CalicoPods {
  /** Nodes whose sessions with reflectors stay down. */
  cutOff = new Set<string>();
  /** The pool's VXLAN mode, and whether the pods probe BGP, each time that they were replaced. */
  readonly rollouts: string[] = [];

  constructor(private readonly kube: Kube) {}

  async play(): Promise<void> {
    const nodes = await this.kube.list<Node>(NODES);
    await this.runPods(nodes);
    await this.reportSessions(nodes);
  }

  private async runPods(nodes: Node[]): Promise<void> {
    const { kube } = this;
    const controllers = await kube.get<Workload>(calico.CALICO_CONTROLLERS);
    const observedGeneration = controllers?.metadata.generation;
    if (controllers?.status.observedGeneration !== observedGeneration) {
      const status = { observedGeneration, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
      await kube.patch(`${calico.CALICO_CONTROLLERS}/status`, { status });
    }
    const set = await kube.get<Workload>(calico.CALICO_NODE);
    const [pod] = await kube.list<Pod>(`${SYSTEM}/pods`, { labelSelector: 'k8s-app=calico-node' });
    const { metadata, spec } = set?.spec.template ?? {};
    if (!set || JSON.stringify(pod?.metadata.annotations) === JSON.stringify(metadata?.annotations)) return;
    const [pool] = await kube.list<calico.Pool>(calico.POOLS);
    this.rollouts.push(`vxlan ${pool?.spec.vxlanMode}, ${/-bird-ready/.test(JSON.stringify(spec)) ? '' : 'no '}probe`);
    for (const nodeName of nodes.map((node) => node.metadata.name)) {
      const name = `calico-node-${nodeName}`;
      const ownerReferences = [
        { apiVersion: 'apps/v1', kind: 'DaemonSet', name: 'calico-node', uid: set.metadata.uid, controller: true },
      ];
      await kube.delete(`${SYSTEM}/pods/${name}`, { gracePeriodSeconds: 0 });
      await kube.create(`${SYSTEM}/pods`, {
        metadata: { ...metadata, name, ownerReferences },
        spec: { ...spec, nodeName },
      });
      const status = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
      await kube.patch(`${SYSTEM}/pods/${name}/status`, { status });
    }
  }

  /** As Calico does it: the annotation takes a node out of the mesh, and the label and the peering give it sessions. */
  private async reportSessions(nodes: Node[]): Promise<void> {
    const { kube } = this;
    const requests = await kube.list<{ metadata: { name: string }; spec: { node: string } }>(calico.NODE_STATUSES);
    if (requests.length === 0) return;
    const { mesh } = await calico.observeBgp(kube);
    const peered = (await kube.list<calico.Peer>(calico.PEERS)).some(
      ({ spec }) => spec.nodeSelector === 'all()' && spec.peerSelector === "route-reflector == 'true'",
    );
    for (const { metadata, spec } of requests) {
      const own = nodes.filter((node) => node.metadata.name === spec.node);
      const peersV4 = nodes
        .filter((other) => !own.includes(other))
        .flatMap((other) => {
          const ends = [...own, other].map((node) => node.metadata);
          const peerIP = other.status.addresses?.[0]?.address;
          const state = ends.some(({ name }) => this.cutOff.has(name)) ? 'Connect' : 'Established';
          const meshed =
            mesh && !ends.some(({ annotations }) => annotations?.['projectcalico.org/RouteReflectorClusterID']);
          const reflected = peered && ends.some(({ labels }) => labels?.['route-reflector'] === 'true');
          return [
            ...(meshed ? [{ peerIP, type: 'NodeMesh', state: 'Established' }] : []),
            ...(reflected ? [{ peerIP, type: 'NodePeer', state }] : []),
          ];
        });
      const bgp = {
        numberEstablishedV4: 0,
        numberEstablishedV6: 0,
        numberNotEstablishedV4: 0,
        numberNotEstablishedV6: 0,
      };
      await kube.patch(`${calico.NODE_STATUSES}/${metadata.name}`, { status: { bgp: { ...bgp, peersV4 } } });
    }
  }
}
