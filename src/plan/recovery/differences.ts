import type { Backup } from '../../backup/format.js';
import type { Problem } from '../../base/errors.js';
import { isNode } from '../../cluster/settings.js';
import type { ClusterState } from '../../observe/observed.js';
import type { ControlPlaneRecord } from '../../observe/records.js';
import { dnsInputs, kubeProxyInputs } from '../../procedures/core-addons.js';
import { ClusterWide } from '../cluster-wide.js';
import type { After } from '../draft.js';
import { nameList } from '../skew.js';
import { controlPlanesOf, isJoined, type World } from '../world.js';
import { unfinishedRestore } from './state.js';

// What has happened to the hosts since a backup, and how the restored objects are brought up to them.

const named = (names: string[]): string => nameList(names.map((name) => ({ name })));

/** The Nodes of the backup that have been removed since. Without an API server, only a blank host shows that. */
export function removedSince(world: World, { nodes }: Backup): string[] {
  const { cluster } = world.observed;
  const known = unfinishedRestore(world)?.lost ?? [];
  return nodes.filter((name) => {
    const machine = world.machine(name);
    if (machine && isJoined(world, machine)) return false;
    return known.includes(name) || (cluster ? !cluster.nodes.has(name) : machine?.facts.membership === 'none');
  });
}

/** Names how the backup differs from the hosts, and what the restore does about each difference. */
export function differencesOf(world: World, backup: Backup, removed: string[]): Problem[] {
  const { running, settings } = world;
  const inFile = settings.hosts.filter(isNode).map(({ name }) => name);
  const added = inFile.filter((name) => {
    const machine = world.machine(name);
    return !backup.nodes.includes(name) && (!running || (machine !== undefined && isJoined(world, machine)));
  });
  const unlisted = backup.nodes.filter((name) => !inFile.includes(name) && !removed.includes(name));
  const [then, now] = [backup.record, running ?? backup.record].map(({ kubernetes }) => kubernetes.version);
  const evidence = [
    added.length > 0 && `${named(added)}: not in the backup; registered anew, with labels and taints`,
    removed.length > 0 && `${named(removed)}: removed since the backup; deleted from the restored data`,
    unlisted.length > 0 && `${named(unlisted)}: not in the file; left to kubewright remove`,
    then !== now && `Kubernetes ${then} in the backup; the hosts keep ${now}, and kube-proxy and CoreDNS follow them`,
  ].filter((line) => line !== false);
  return evidence.length > 0
    ? [{ code: 'backup-differs', message: 'The backup differs from the hosts.', evidence }]
    : [];
}

function restoredState(record: ControlPlaneRecord): ClusterState {
  return {
    ...{ nodes: new Map(), bridgeRole: true, tokens: [], budgets: [] },
    uploaded: record,
    secretsKey: record.keys[0],
    kubeProxy: { inputs: kubeProxyInputs(record), readyOn: new Set() },
    dns: { inputs: dnsInputs(record), available: 0, corefile: record.network.dns.corefile },
  };
}

/** Gives the restored cluster the hosts' settings. Half-way through an upgrade, the next apply does that. */
export function planCatchUp(world: World, backup: Backup, after: After): void {
  const controlPlanes = controlPlanesOf(world);
  const [machine] = controlPlanes;
  const record = machine?.facts.controlPlane;
  const versions = new Set(controlPlanes.map(({ facts }) => facts.controlPlane?.kubernetes.version));
  if (!record || versions.size > 1) return;
  const wide = new ClusterWide({ ...world, observed: { ...world.observed, cluster: restoredState(backup.record) } });
  const speaker = { machine, record };
  const stored = [...after, wide.configStep(speaker, after)];
  wide.dnsStep(speaker, [...stored, wide.kubeProxyStep(speaker, stored)]);
  wide.secretsStep(record, after);
}
