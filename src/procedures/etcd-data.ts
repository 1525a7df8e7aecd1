import { join } from 'node:path';
import { ENCRYPTION_CONFIG } from '../cluster/layout.js';
import { Failure, type Problem } from '../base/errors.js';
import { stateDirectory } from '../base/paths.js';
import { writePrivately } from '../base/private-file.js';
import { takeSnapshot } from '../etcd/snapshot.js';
import { observeData } from '../observe/etcd-data.js';
import type { EtcdData } from '../observe/observed.js';
import type { Context } from './context.js';
import { awaitEtcd, through } from './etcd-members.js';

/** On this machine, where no reset deletes it. */
export function savedPath({ settings }: Context, ending: string): string {
  const time = new Date().toISOString().replace(/[-:]|\.\d+/g, '');
  return join(stateDirectory(), 'snapshots', `${settings.name}-${time}-${ending}`);
}

/** Without these keys, the Secrets in a snapshot or in an etcd that stays could never be read again. */
export async function saveEncryptionKeys(context: Context, host: string): Promise<void> {
  const [keys = ''] = await context.access.readFiles(host, [ENCRYPTION_CONFIG]);
  const path = savedPath(context, 'encryption.json');
  await writePrivately(path, [Buffer.from(keys)]);
  context.notice(`Saved the keys that decrypt the cluster's Secrets to ${path}`);
}

export async function snapshot(context: Context, occasion: string): Promise<void> {
  const { routes } = await awaitEtcd(context, 'etcd');
  const path = savedPath(context, `${occasion}.db`);
  await writePrivately(path, (await takeSnapshot(through(context, routes[0]), context.progress)).content());
  context.notice(`Saved an etcd snapshot to ${path}`);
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
  const etcd = through(context, (await awaitEtcd(context, 'etcd')).routes[0]);
  const [problem] = wipeProblems(
    prefix,
    await observeData(etcd, { prefix, wipeExcusing: stopped, signal: context.signal }),
  );
  if (problem) throw new Failure(problem);
  context.notice(`Deleted ${await etcd.deleteBelow(prefix)} keys under ${prefix}.`);
}
