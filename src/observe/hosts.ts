import { compareVersions } from '../cluster/versions.js';
import type { Facts } from './facts.js';
import type { HostObservation } from './observed.js';
import type { ControlPlaneRecord } from './records.js';

export type Probed = HostObservation & { facts: Facts };

export function isProbed(observation: HostObservation): observation is Probed {
  return observation.facts !== undefined;
}

/** A control plane that has finished joining, whatever the file now says of it. */
export function isLiveControlPlane(observation: HostObservation): observation is Probed {
  const { controlPlane, membership, superseded } = observation.facts ?? {};
  return controlPlane !== undefined && membership === 'joined' && !superseded;
}

/** Marks the hosts that missed a restore. Should they be a majority, they would pass for the cluster. */
export function markSuperseded(hosts: HostObservation[]): void {
  const holders = hosts
    .filter(isProbed)
    .filter(
      ({ facts }) =>
        facts.etcdData && (facts.controlPlane?.etcd.mode === 'stacked' || 'etcd' in facts.installed.components),
    );
  for (const observation of holders) {
    const { facts } = observation;
    const newest = Math.max(
      ...holders.map((other) =>
        other.facts.record?.clusterId === facts.record?.clusterId ? other.facts.generation : 0,
      ),
    );
    const takesPart = holders.some(
      ({ facts: { restore } }) =>
        restore?.phase === 'replacing' &&
        restore.generation >= newest &&
        restore.peers.some(({ name }) => name === observation.host.name),
    );
    if (facts.generation >= newest || takesPart) continue;
    facts.superseded = true;
    delete observation.api;
  }
}

/** The settings of the running cluster: those of the control plane that is furthest ahead. */
export function runningRecord(hosts: HostObservation[]): ControlPlaneRecord | undefined {
  const live = hosts.filter(isLiveControlPlane).flatMap(({ facts }) => facts.controlPlane ?? []);
  // A first install that is half done starts over, unless its objects lie in an etcd that stays.
  const founding = hosts.flatMap(({ facts }) =>
    facts?.membership === 'founding' && facts.controlPlane?.etcd.mode !== 'stacked' ? (facts.controlPlane ?? []) : [],
  );
  const ahead = (left: ControlPlaneRecord, right: ControlPlaneRecord): number =>
    compareVersions(right.kubernetes.version, left.kubernetes.version) ||
    compareVersions(right.versions.etcd, left.versions.etcd);
  return live.sort(ahead)[0] ?? founding[0];
}
