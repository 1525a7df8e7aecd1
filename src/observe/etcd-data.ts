import { waitFor } from '../base/wait.js';
import { canonical } from '../cluster/addresses.js';
import type { Entry, Etcd } from '../etcd/client.js';
import type { EtcdData } from './observed.js';

/** Keys that every cluster has once, right below its prefix. */
const CLUSTER_MARK =
  /\/(?:namespaces\/(?:default|kube-system)|ranges\/(?:serviceips|servicenodeports)|masterleases\/[^/]+)$/;
/** An API server renews its lease every 10 s, and the lease of one that has gone runs out after 15 s. */
const LEASE_WAIT_MS = 25_000;

/** The prefix of the cluster that a key gives away, if it does. */
export function clusterPrefixOf(key: string): string | undefined {
  const mark = CLUSTER_MARK.exec(key);
  return mark ? key.slice(0, mark.index) : undefined;
}

/** The prefixes of other clusters whose keys would go with this one's. */
async function entangled(etcd: Etcd, prefix: string): Promise<string[]> {
  const found = new Set<string>();
  for await (const { key } of etcd.keys(prefix)) found.add(clusterPrefixOf(key) ?? '');
  found.delete('');
  if (!found.delete(prefix)) {
    // No cluster starts here, so this may be a branch of one further up.
    const parts = prefix.split('/');
    for (let length = 2; length < parts.length; length += 1) {
      const above = parts.slice(0, length).join('/');
      if ((await etcd.count(`${above}/namespaces`)) > 0) found.add(above);
    }
  }
  return [...found];
}

/** Watches the API servers' leases until each has run out or one is renewed. */
async function liveApiServers(etcd: Etcd, prefix: string, excused: string[], signal?: AbortSignal): Promise<string[]> {
  const addressOf = ({ key }: Entry): string => canonical(key.slice(key.lastIndexOf('/') + 1));
  const read = async (): Promise<Entry[]> => {
    const leases: Entry[] = [];
    for await (const lease of etcd.keys(`${prefix}/masterleases`)) leases.push(lease);
    return leases.filter((lease) => !excused.includes(addressOf(lease)));
  };
  const first = new Set((await read()).map(({ revision }) => revision));
  const deadline = Date.now() + LEASE_WAIT_MS;
  return waitFor(
    async () => {
      const leases = await read();
      const settled =
        leases.length === 0 || leases.some(({ revision }) => !first.has(revision)) || Date.now() > deadline;
      return settled && leases.map(addressOf);
    },
    { timeoutMs: Infinity, signal, explain: () => new Error('The wait for leases has its own deadline') },
  );
}

export interface DataQuestion {
  prefix: string;
  /** Set when the data is to be wiped, to the addresses of API servers that are known to be gone by then. */
  wipeExcusing?: string[];
  signal?: AbortSignal;
}

export async function observeData(etcd: Etcd, { prefix, wipeExcusing, signal }: DataQuestion): Promise<EtcdData> {
  const count = await etcd.count(prefix);
  if (count === 0 || !wipeExcusing) return { count, nested: [], users: [] };
  const [nested, users] = await Promise.all([
    entangled(etcd, prefix),
    liveApiServers(etcd, prefix, wipeExcusing, signal),
  ]);
  return { count, nested, users };
}
