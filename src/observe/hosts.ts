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
  return observation.facts?.controlPlane !== undefined && observation.facts.membership === 'joined';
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
