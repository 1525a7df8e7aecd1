import type { Problem } from '../../base/errors.js';
import { isBehind, minorOf, newest } from '../../cluster/versions.js';
import { nameList } from '../name-list.js';
import { intermediateEtcdVersions, type Stage } from '../upgrade-path.js';

/** What one host runs, and whether this run may change it. */
export interface Versions {
  name: string;
  changeable: boolean;
  apiServer?: string;
  kubelet?: string;
  etcd?: string;
  containerd?: string;
}

const KUBELET_LAG = 3;

const lagsBy = (version: string | undefined, target: string, minors: number): boolean =>
  version !== undefined && minorOf(target) - minorOf(version) > minors;

export function downgrades(fleet: Versions[], target: Pick<Stage, 'kubernetes' | 'etcd'>): Problem[] {
  const running = {
    Kubernetes: [target.kubernetes, fleet.flatMap(({ apiServer, kubelet }) => [apiServer ?? [], kubelet ?? []].flat())],
    etcd: [target.etcd, fleet.flatMap(({ etcd }) => etcd ?? [])],
  } as const;
  return Object.entries(running).flatMap(([what, [wanted, versions]]) => {
    const ahead = newest(wanted, ...new Set(versions));
    if (ahead === wanted) return [];
    return [
      {
        code: 'downgrade',
        message: `The cluster runs ${what} ${ahead}, and cannot go back to ${wanted}.`,
        next: `Set the version to ${ahead} or later, or build a new cluster.`,
      },
    ];
  });
}

function violation(fleet: Versions[], { kubernetes, etcd }: Stage): string | undefined {
  const fixed = fleet.filter(({ changeable }) => !changeable);
  const moving = fleet.filter(({ changeable }) => changeable);
  const say = (hosts: Versions[], text: string): string | undefined =>
    hosts.length > 0 ? text.replace('%', nameList(hosts)) : undefined;
  const apiServerMoves = moving.some(({ apiServer }) => isBehind(apiServer, kubernetes));
  const workerMoves = moving.some(({ apiServer, kubelet }) => apiServer === undefined && isBehind(kubelet, kubernetes));
  const etcdMoves = moving.some((host) => isBehind(host.etcd, etcd));
  return (
    say(
      fixed.filter(({ apiServer }) => workerMoves && lagsBy(apiServer, kubernetes, 0)),
      `A kubelet at ${kubernetes} would be newer than the API server on %.`,
    ) ??
    say(
      fixed.filter(({ apiServer }) => apiServerMoves && lagsBy(apiServer, kubernetes, 1)),
      `An API server at ${kubernetes} would be more than one minor version ahead of the one on %.`,
    ) ??
    say(
      fixed.filter(({ kubelet }) => apiServerMoves && lagsBy(kubelet, kubernetes, KUBELET_LAG)),
      `An API server at ${kubernetes} would be more than three minor versions ahead of the kubelet on %.`,
    ) ??
    say(
      fixed.filter((host) => etcdMoves && !canFollow(host.etcd, etcd)),
      `etcd ${etcd} cannot run beside the older member on %.`,
    )
  );
}

/** A member may stay behind only if it could reach the version in one step. */
function canFollow(from: string | undefined, to: string): boolean {
  return from === undefined || intermediateEtcdVersions(from, to).length === 0;
}

/** Why the hosts that the run may change cannot pass through the stages while the others stay as they are. */
export function skewProblems(fleet: Versions[], stages: Stage[]): Problem[] {
  const message = stages.map((stage) => violation(fleet, stage)).find((text) => text !== undefined);
  if (message === undefined) return [];
  const minors = [...new Set(stages.map(({ kubernetes }) => kubernetes))];
  const order = `the control planes (${nameList(fleet.filter(({ apiServer }) => apiServer))}) first, then the workers`;
  const next = `Upgrade ${order}${minors.length > 1 ? `, through ${minors.join(', then ')}` : ''}. apply without --limit does this, once all hosts answer.`;
  return [{ code: 'version-skew', message, next }];
}
