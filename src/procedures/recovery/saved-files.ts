import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { encrypted } from '../../backup/cipher.js';
import { stateDirectory } from '../../base/paths.js';
import { writePrivately } from '../../base/private-file.js';
import type { Context } from '../context.js';

// What Kubewright saves unasked on the workstation, where no reset deletes it.

/** How many files of one kind are kept for clusters of one name. */
const KEPT = 10;

/** An upgrade's snapshots are one kind, whatever their version, and a password does not make another. */
function kindOf(name: string): string {
  return name.replace(/-\d{8}T\d{6}Z-(before-)?(\d[\d.]*(?=\.db))?/, '/$1').replace(/\.enc$/, '');
}

export function compactTime(): string {
  return new Date().toISOString().replace(/[-:]|\.\d+/g, '');
}

/** Has `write` make a new file, then deletes the oldest of its kind. Gives the path. */
export async function saveNewest(
  { settings }: Pick<Context, 'settings'>,
  ending: string,
  write: (path: string) => Promise<void>,
): Promise<string> {
  const [folder, name] = [join(stateDirectory(), 'snapshots'), `${settings.name}-${compactTime()}-${ending}`];
  await write(join(folder, name));
  // An etcd that stays may need its keys for as long as it lives, and they are small.
  if (ending.startsWith('encryption.json')) return join(folder, name);
  const others = (await readdir(folder)).filter((each) => each !== name && kindOf(each) === kindOf(name));
  for (const old of others.sort().slice(0, 1 - KEPT)) await rm(join(folder, old));
  return join(folder, name);
}

export function saveEncrypted(
  context: Pick<Context, 'settings'>,
  ending: string,
  content: AsyncIterable<Buffer> | Iterable<Buffer>,
  password: string | undefined,
): Promise<string> {
  return saveNewest(context, password === undefined ? ending : `${ending}.enc`, (path) =>
    writePrivately(path, encrypted(content, password)),
  );
}
