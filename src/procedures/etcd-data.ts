import { Failure, type Problem } from '../base/errors.js';
import { ENCRYPTION_CONFIG } from '../cluster/layout.js';
import { takeSnapshot } from '../etcd/snapshot.js';
import { observeData } from '../observe/etcd-data.js';
import type { EtcdData } from '../observe/observed.js';
import type { Context } from './context.js';
import { awaitEtcd, etcdClientFor } from './etcd-members.js';
import { saveEncrypted } from './recovery/saved-files.js';

/** Without these keys, the Secrets in a snapshot or in an etcd that stays could never be read again. */
export async function saveEncryptionKeys(context: Context, host: string, password: string | undefined): Promise<void> {
  const [keys = ''] = await context.access.readFiles(host, [ENCRYPTION_CONFIG]);
  const path = await saveEncrypted(context, 'encryption.json', [Buffer.from(keys)], password);
  context.notice(`Saved the keys that decrypt the cluster's Secrets to ${path}`);
}

/** Gives the path and the size of the snapshot in it. */
export async function snapshot(
  context: Context,
  occasion: string,
  password: string | undefined,
): Promise<{ path: string; size: number }> {
  const { routes } = await awaitEtcd(context, 'etcd');
  const { size, content } = await takeSnapshot(etcdClientFor(context, routes[0]), context.progress);
  const path = await saveEncrypted(context, `${occasion}.db`, content(), password);
  context.notice(`Saved an etcd snapshot to ${path}`);
  return { path, size };
}

/** Why the keys under a prefix must not be deleted. */
export function wipeProblems(prefix: string, { nested, users }: EtcdData): Problem[] {
  const entangled = {
    code: 'etcd-prefix-shared',
    message: `Wiping ${prefix} would delete keys of the cluster at ${nested.join(' and ')}.`,
    next: 'Choose another etcd.prefix, or remove that cluster first.',
  };
  const inUse = {
    code: 'etcd-in-use',
    message: `An API server at ${users.join(', ')} is still using ${prefix}.`,
    next: 'Stop that cluster first, or choose another etcd.prefix.',
  };
  return [...(nested.length > 0 ? [entangled] : []), ...(users.length > 0 ? [inUse] : [])];
}

/** Deletes one cluster's keys, after looking once more. `stopped` are the addresses of API servers that are known to be gone. */
export async function wipe(context: Context, prefix: string, stopped: string[]): Promise<void> {
  const etcd = etcdClientFor(context, (await awaitEtcd(context, 'etcd')).routes[0]);
  const [problem] = wipeProblems(
    prefix,
    await observeData(etcd, { prefix, wipeExcusing: stopped, signal: context.signal }),
  );
  if (problem) throw new Failure(problem);
  context.notice(`Deleted ${await etcd.deleteBelow(prefix)} keys under ${prefix}.`);
}
