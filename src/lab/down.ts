import { readdir, rm, rmdir } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { removeNetwork } from './machine/network.js';
import { powerOff } from './machine/power.js';
import { requireRoot } from './prerequisites.js';
import { ENTRIES, pathIn, readRecord } from './record.js';
import { haltService, servicesOf } from './services/services.js';
import { run, together, withLock } from './system.js';

/** Removes a lab and all that it made, in whatever state. Gives false, having touched nothing, where there is none. */
export async function labDown(folder: string): Promise<boolean> {
  requireRoot();
  const directory = resolve(folder);
  return withLock(directory, async () => {
    const lab = await readRecord(directory);
    if (!lab) return false;
    await together([
      ...lab.hosts.map((host) => powerOff(lab, host)),
      ...servicesOf(lab).map((name) => haltService(lab, name)),
    ]);
    await removeNetwork(lab);
    // Unlike Node's, this rm stops at anything that somebody has mounted on a host's disk.
    await run('rm', ['-rf', '--one-file-system', pathIn(lab, 'hosts')]);
    for (const entry of Object.values(ENTRIES)) await rm(join(directory, entry), { recursive: true, force: true });
    if (lab.madeDirectory && (await readdir(directory)).length === 0) await rmdir(directory);
    return true;
  });
}
