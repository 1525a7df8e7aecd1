import { compareVersions, componentVersionsFor, ETCD_EXITS, minorOf, newest, releaseOf } from '../cluster/versions.js';

/** The versions that the whole cluster reaches before it goes on. */
export interface Stage {
  kubernetes: string;
  etcd: string;
}

export interface Journey {
  /** What each control plane runs. */
  controlPlanes: string[];
  kubelets: string[];
  /** What each member runs; empty for an etcd that is not ours. */
  etcd: string[];
  target: Stage;
  via: string[];
}

export function oldest(versions: string[]): string | undefined {
  return versions.toSorted(compareVersions)[0];
}

/** The etcd versions to pass through between two others: one minor at a time, and each left from a late enough patch. */
export function etcdStopovers(from: string, to: string): string[] {
  const stops: string[] = [];
  for (let minor = minorOf(from); minor < minorOf(to); minor += 1) {
    const exit = ETCD_EXITS[minor];
    if (exit && (minor > minorOf(from) || compareVersions(from, exit.oldest) < 0)) stops.push(exit.through);
  }
  return stops;
}

function kubernetesPath({ controlPlanes, kubelets, target, via }: Journey): string[] {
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

/** The way to the target, one minor version at a time. The last stage is the target, also when nothing moves. */
export function stagesOf(journey: Journey): Stage[] {
  const { target, controlPlanes } = journey;
  const stages: Stage[] = [];
  let at = { kubernetes: oldest(controlPlanes) ?? target.kubernetes, etcd: oldest(journey.etcd) ?? target.etcd };
  const path = kubernetesPath(journey);
  for (const [index, kubernetes] of path.entries()) {
    const suggested = kubernetes === at.kubernetes ? at.etcd : newest(at.etcd, componentVersionsFor(kubernetes).etcd);
    const etcd = index === path.length - 1 || compareVersions(suggested, target.etcd) > 0 ? target.etcd : suggested;
    stages.push(...etcdStopovers(at.etcd, etcd).map((stop) => ({ kubernetes: at.kubernetes, etcd: stop })));
    at = { kubernetes, etcd };
    stages.push(at);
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
