import type { Problem } from '../base/errors.js';
import type { Cluster } from '../cluster/cluster.js';
import type { Settings } from '../cluster/settings.js';
import type { LocalFiles } from '../components/local-files.js';
import type { Machine } from '../components/machine.js';
import type { NodeNeeds } from '../components/node-needs.js';
import { codeOf } from '../diagnosis/causes.js';
import type { Finding } from '../diagnosis/rule.js';
import { findingsOf } from '../observe/health-findings.js';
import { isLiveControlPlane, isProbed, runningRecord } from '../observe/hosts.js';
import type { HostObservation, Observed } from '../observe/observed.js';
import type { ControlPlaneRecord } from '../observe/records.js';
import { nodeAddressesOf } from './node-address.js';
import type { VersionStock } from './stock.js';

/** The file and the observation, put together. Planning reads them, and never changes them. */
export interface PlanInputs {
  cluster: Cluster;
  observed: Observed;
  localFiles: LocalFiles;
  settings: Settings;
  /** Absent when any version can be downloaded. */
  stock?: VersionStock;
  /** Absent when there is no cluster yet. */
  running?: ControlPlaneRecord;
  clusterId: string;
  hosts: HostObservation[];
  /** Every host that answered, whatever the limit, and whether or not the file lists it. */
  machines: Machine[];
  machine: (name: string) => Machine | undefined;
  /** Whether the run may change a host of the file. */
  inLimit: (name: string) => boolean;
  limited: boolean;
  mayLoseData?: boolean;
  /** What is wrong on the cluster's hosts and in it, apart from what is waived. */
  findings: Finding[];
  /** Where the settings had to give way to the hosts. */
  warnings: Problem[];
}

type Sources = Pick<PlanInputs, 'cluster' | 'observed' | 'localFiles' | 'settings' | 'stock' | 'warnings'>;

/** The id that most of the file's hosts carry; a control plane's word counts for more than all others'. */
function clusterIdOf(hosts: HostObservation[], name: string): string | undefined {
  const votes = new Map<string, number>();
  for (const observation of hosts) {
    const { record } = observation.facts ?? {};
    if (record?.clusterName !== name || observation.unlisted) continue;
    votes.set(
      record.clusterId,
      (votes.get(record.clusterId) ?? 0) + (isLiveControlPlane(observation) ? hosts.length : 1),
    );
  }
  return [...votes].sort(([, left], [, right]) => right - left)[0]?.[0];
}

export function joinInputs(sources: Sources, needs: NodeNeeds, limit: Set<string> | undefined): PlanInputs {
  const { observed, settings, localFiles } = sources;
  const hosts = [...observed.hosts.values()];
  const machines = hosts.filter(isProbed).map(({ host, facts }): Machine => {
    const found = nodeAddressesOf(host, facts, settings);
    // Preflight reports a host without an address; a reset needs none.
    const [first = host.address, ...rest] = Array.isArray(found) ? found : (facts.record?.nodeAddresses ?? []);
    return { ...host, facts, needs, nodeAddresses: [first, ...rest] };
  });
  const byName = new Map(machines.map((machine) => [machine.name, machine]));
  const clusterId = clusterIdOf(hosts, settings.name) ?? localFiles.backup?.clusterId ?? observed.freshId;
  // Another cluster's host is refused as a whole.
  const ours = machines.filter(
    ({ name, facts }) =>
      !observed.hosts.get(name)?.unlisted &&
      (facts.record ? facts.record.clusterId === clusterId : facts.foreign.cluster.length === 0),
  );
  const waived = settings.preflight?.waive ?? [];
  return {
    ...{ ...sources, hosts, machines, clusterId },
    findings: findingsOf(observed, ours, settings).filter((finding) => !waived.includes(codeOf(finding) ?? '')),
    machine: (name) => byName.get(name),
    running: runningRecord(hosts),
    inLimit: (name) => observed.hosts.get(name)?.unlisted === undefined && (limit?.has(name) ?? true),
    limited: limit !== undefined,
  };
}
