import { readdir, readFile, rmdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Failure, hasCode } from '../../base/errors.js';
import { waitFor } from '../../base/wait.js';
import { exists, kill, unlessGone } from '../system.js';

async function children(folder: string): Promise<string[]> {
  const entries = (await unlessGone(readdir(folder, { withFileTypes: true }))) ?? [];
  return entries.filter((entry) => entry.isDirectory()).map((entry) => entry.name);
}

/** A host nests below whoever started it, in every hierarchy, so its cgroups are found by name. */
async function find(folder: string, name: string): Promise<string[]> {
  const found = await Promise.all(
    (await children(folder)).map(async (child) => {
      if (child === name) return [join(folder, child)];
      return child.startsWith('kubewright-lab-') ? [] : find(join(folder, child), name);
    }),
  );
  return found.flat();
}

/** Kills what is in a cgroup and below it, and says whether the cgroup is now gone. */
async function sweep(folder: string): Promise<boolean> {
  const members = (await unlessGone(readFile(join(folder, 'cgroup.procs'), 'utf8'))) ?? '';
  // A process outside this pid namespace is listed as 0, which `kill` would take for our own group.
  for (const pid of members.split('\n').map(Number)) if (pid > 0) kill(pid);
  // Under cgroup v1, a frozen process does not die until it is thawed.
  const freezer = join(folder, 'freezer.state');
  if (await exists(freezer)) await unlessGone(writeFile(freezer, 'THAWED'));
  await Promise.all((await children(folder)).map((child) => sweep(join(folder, child))));
  try {
    await unlessGone(rmdir(folder));
    return true;
  } catch (error) {
    if (hasCode(error, 'EBUSY')) return false;
    throw error;
  }
}

/** Ends every process in the cgroups of this name and removes them. It needs no state, so it works after any crash. */
export async function removeCgroups(name: string): Promise<void> {
  const folders = await find('/sys/fs/cgroup', name);
  await waitFor(async () => (await Promise.all(folders.map(sweep))).every(Boolean), {
    timeoutMs: 60_000,
    explain: () =>
      new Failure({
        code: 'lab-host-stuck',
        message: `Some processes in the cgroup ${name} do not die.`,
        evidence: folders.slice(0, 3),
        next: 'Look for processes in state D, then run the same command.',
      }),
  });
}
