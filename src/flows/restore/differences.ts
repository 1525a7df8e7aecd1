import type { Backup } from '../../backup/format.js';
import type { Problem } from '../../base/errors.js';
import { isNode } from '../../cluster/settings.js';
import type { ClusterState } from '../../observe/observed.js';
import type { ControlPlaneRecord } from '../../observe/records.js';
import type { After, Planning } from '../../planning/builder.js';
import type { PlanInputs } from '../../planning/inputs.js';
import { controlPlanesOf, isJoined } from '../../planning/members.js';
import { nameList } from '../../planning/name-list.js';
import { unfinishedRestore } from '../../planning/safety/recovery-state.js';
import { dnsInputs, kubeProxyInputs } from '../../procedures/core-addons.js';
import { ClusterWide } from '../phases/cluster-wide.js';

// What has happened to the hosts since a backup, and how the restored objects are brought up to them.

const named = (names: string[]): string => nameList(names.map((name) => ({ name })));

/** The Nodes of the backup that have been removed since. Without an API server, only a blank host shows that. */
export function removedSince(inputs: PlanInputs, { nodes }: Backup): string[] {
  const { cluster } = inputs.observed;
  const known = unfinishedRestore(inputs)?.lost ?? [];
  return nodes.filter((name) => {
    const machine = inputs.machine(name);
    if (machine && isJoined(inputs, machine)) return false;
    return known.includes(name) || (cluster ? !cluster.nodes.has(name) : machine?.facts.membership === 'none');
  });
}

/** Names how the backup differs from the hosts, and what the restore does about each difference. */
export function differencesOf(inputs: PlanInputs, backup: Backup, removed: string[]): Problem[] {
  const { running, settings } = inputs;
  const inFile = settings.hosts.filter(isNode).map(({ name }) => name);
  const added = inFile.filter((name) => {
    const machine = inputs.machine(name);
    return !backup.nodes.includes(name) && (!running || (machine !== undefined && isJoined(inputs, machine)));
  });
  const missingFromFile = backup.nodes.filter((name) => !inFile.includes(name) && !removed.includes(name));
  const [then, now] = [backup.record, running ?? backup.record].map(({ kubernetes }) => kubernetes.version);
  const evidence = [
    added.length > 0 && `${named(added)}: not in the backup; registered anew, with labels and taints`,
    removed.length > 0 && `${named(removed)}: removed since the backup; deleted from the restored data`,
    missingFromFile.length > 0 && `${named(missingFromFile)}: not in the file; left to kubewright remove`,
    then !== now && `Kubernetes ${then} in the backup; the hosts keep ${now}, and kube-proxy and CoreDNS follow them`,
  ].filter((line) => line !== false);
  return evidence.length > 0
    ? [{ code: 'backup-differs', message: 'The backup differs from the hosts.', evidence }]
    : [];
}

function restoredState(record: ControlPlaneRecord): ClusterState {
  return {
    ...{ nodes: new Map(), tokens: [], budgets: [] },
    uploaded: record,
    secretsKey: record.keys[0],
    kubeProxy: { inputs: kubeProxyInputs(record), readyOn: new Set() },
    dns: { inputs: dnsInputs(record), available: 0, corefile: record.network.dns.corefile },
  };
}

/** Gives the restored cluster the hosts' settings. Half-way through an upgrade, the next apply does that. */
export function planCatchUp(planning: Planning, backup: Backup, after: After): void {
  const controlPlanes = controlPlanesOf(planning);
  const [machine] = controlPlanes;
  const record = machine?.facts.controlPlane;
  const versions = new Set(controlPlanes.map(({ facts }) => facts.controlPlane?.kubernetes.version));
  if (!record || versions.size > 1) return;
  const wide = new ClusterWide({
    ...planning,
    observed: { ...planning.observed, cluster: restoredState(backup.record) },
  });
  const kubeadmHost = { machine, record };
  const stored = [...after, wide.configStep(kubeadmHost, after)];
  wide.dnsStep(kubeadmHost, [...stored, wide.kubeProxyStep(kubeadmHost, stored)]);
  wide.secretsStep(record, after);
}
