import { compareVersions, componentVersionsFor, ETCD_EXITS, minorOf, newest, releaseOf } from '../cluster/versions.js';
import { acceptsContainerd, intermediateContainerdVersions } from '../cluster/versions/containerd.js';
import { heldPatch } from './stock.js';

/** The versions that the whole cluster reaches before it goes on. */
export interface Stage {
  kubernetes: string;
  etcd: string;
  containerd: string;
}

export interface UpgradePath {
  /** What each control plane runs. */
  controlPlanes: string[];
  kubelets: string[];
  /** What each member runs; empty for an etcd that is not ours. */
  etcd: string[];
  /** What each node that may change runs; empty to go straight to the target. */
  containerd: string[];
  target: Stage;
  via: string[];
  /** The versions in the bundle, if there is one. */
  held?: { etcd: string[]; containerd: string[] };
}

export function oldest(versions: string[]): string | undefined {
  return versions.toSorted(compareVersions)[0];
}

/** The etcd versions to pass through between two others: one minor at a time, and each left from a late enough patch. */
export function intermediateEtcdVersions(from: string, to: string): string[] {
  const stops: string[] = [];
  for (let minor = minorOf(from); minor < minorOf(to); minor += 1) {
    const exit = ETCD_EXITS[minor];
    if (exit && (minor > minorOf(from) || compareVersions(from, exit.oldest) < 0)) stops.push(exit.through);
  }
  return stops;
}

function kubernetesPath({ controlPlanes, kubelets, target, via }: UpgradePath): string[] {
  const start = oldest(controlPlanes) ?? target.kubernetes;
  const path: string[] = [];
  // Nodes that an earlier run left a minor behind catch up first.
  const lagging = kubelets.some((version) => minorOf(version) < minorOf(start));
  for (let minor = minorOf(start) + (lagging ? 0 : 1); minor < minorOf(target.kubernetes); minor += 1) {
    const [running, ...more] = controlPlanes.filter((version) => minorOf(version) === minor);
    path.push(
      running === undefined
        ? (via.find((version) => minorOf(version) === minor) ?? releaseOf(minor).patch)
        : newest(running, ...more),
    );
  }
  return [...path, target.kubernetes];
}

/** Takes from the bundle another patch of an etcd to pass through, if it is late enough to go on from. */
function etcdAtHand({ held }: UpgradePath, version: string): string {
  const found = heldPatch(held?.etcd ?? [], version);
  return found !== undefined && compareVersions(found, ETCD_EXITS[minorOf(version)]?.oldest ?? found) >= 0
    ? found
    : version;
}

/** The way to the target, one minor version at a time. The last stage is the target, also when nothing moves. */
export function stagesOf(upgradePath: UpgradePath): Stage[] {
  const { target, controlPlanes, held } = upgradePath;
  const stages: Stage[] = [];
  let at: Stage = {
    kubernetes: oldest(controlPlanes) ?? target.kubernetes,
    etcd: oldest(upgradePath.etcd) ?? target.etcd,
    containerd: oldest([...upgradePath.containerd, target.containerd]) ?? target.containerd,
  };
  const reach = (moves: Partial<Stage>): void => {
    at = { ...at, ...moves };
    stages.push(at);
  };
  const runtimes = [
    ...intermediateContainerdVersions(upgradePath.containerd, target.containerd).map(
      (version) => heldPatch(held?.containerd ?? [], version) ?? version,
    ),
    target.containerd,
  ];
  const path = kubernetesPath(upgradePath);
  for (const [index, kubernetes] of path.entries()) {
    const last = index === path.length - 1;
    const usual = etcdAtHand(upgradePath, componentVersionsFor(kubernetes).etcd);
    const suggested = kubernetes === at.kubernetes ? at.etcd : newest(at.etcd, usual);
    const etcd = last || compareVersions(suggested, target.etcd) > 0 ? target.etcd : suggested;
    for (const stop of intermediateEtcdVersions(at.etcd, etcd)) reach({ etcd: etcdAtHand(upgradePath, stop) });
    // containerd takes one step with each new kubelet, as the node is drained anyway, and any others before that.
    const enough = last ? runtimes.length : 1 + runtimes.findIndex((each) => acceptsContainerd(kubernetes, each));
    const steps = runtimes.splice(0, Math.max(1, enough));
    for (const containerd of steps.slice(0, -1)) reach({ containerd });
    reach({ kubernetes, etcd, containerd: steps.at(-1) ?? target.containerd });
  }
  return stages;
}

/** Splits workers into batches. A percentage is rounded down, but never to nothing. */
export function batchesOf<T>(items: T[], batch: number | string, total = items.length): T[][] {
  const size = typeof batch === 'number' ? batch : Math.max(1, Math.floor((total * parseInt(batch, 10)) / 100));
  return Array.from({ length: Math.ceil(items.length / size) }, (_, index) =>
    items.slice(index * size, (index + 1) * size),
  );
}
