import { mkdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Failure } from '../../base/errors.js';
import { waitFor } from '../../base/wait.js';
import { ownedName, pathIn, type LabHost, type LabRecord } from '../record.js';
import { accepts, exists, kill, lastLines, put, run, unlessGone } from '../system.js';
import { removeCgroups } from './cgroups.js';
import { ensureDisk } from './disk.js';
import { isConnected, plugIn, unplug } from './network.js';
import { runtimeSpec } from './runtime-spec.js';

// Runs in a mount namespace of its own, so the overlay never shows on this machine and ends with the host.
// Without `volatile`, each power-off would wait for this machine's whole file system to be flushed.
const CREATE = `exec < /dev/null > console.log 2>&1
mount -t overlay overlay -o lowerdir=../disk/image,upperdir=../disk/files,workdir=work,volatile,index=off root
exec runc --root runc create --pid-file pid "$1"`;

/** The folder for what lasts from one power-on to the next power-off. */
function bootFolder(lab: LabRecord, host: LabHost): string {
  return pathIn(lab, 'hosts', host.name, 'boot');
}

/** The host's init, as this machine numbers it. Its cgroup tells it from a stranger that got the same number. */
export async function initPid(lab: LabRecord, host: LabHost): Promise<number | undefined> {
  const pid = Number(await unlessGone(readFile(join(bootFolder(lab, host), 'pid'), 'utf8')));
  if (!(pid > 1)) return undefined;
  const cgroups = await unlessGone(readFile(`/proc/${pid}/cgroup`, 'utf8'));
  const owned = cgroups?.split(/[/\n]/).includes(ownedName(lab, host.name));
  // A zombie has no root folder.
  return owned && (await exists(`/proc/${pid}/root`)) ? pid : undefined;
}

/** Boots a host, unless it runs already, and waits for its sshd. */
export async function powerOn(lab: LabRecord, host: LabHost): Promise<void> {
  const folder = bootFolder(lab, host);
  const started = join(folder, 'started');
  if ((await exists(started)) && (await initPid(lab, host))) return;
  await powerOff(lab, host);
  await ensureDisk(lab, host);
  await put(join(folder, 'config.json'), JSON.stringify(await runtimeSpec(lab, host), null, 2));
  await Promise.all(['root', 'work'].map((name) => mkdir(join(folder, name))));
  const name = ownedName(lab, host.name);
  try {
    await run('setpriv', ['--pdeathsig=KILL', 'unshare', '--mount', 'sh', '-ec', CREATE, 'sh', name], { cwd: folder });
  } catch (error) {
    throw await bootFailure(lab, host, error);
  }
  await plugIn(lab, host, Number(await readFile(join(folder, 'pid'), 'utf8')));
  await run('runc', ['--root', 'runc', 'start', name], { cwd: folder });
  await waitFor(
    async () => {
      if (!(await initPid(lab, host))) throw await bootFailure(lab, host);
      return accepts(host.address, 22);
    },
    { timeoutMs: 60_000, explain: () => bootFailure(lab, host) },
  );
  await put(started, '');
}

/** Pulls the plug: nothing on the host gets to shut down, or to say goodbye on the network. */
export async function powerOff(lab: LabRecord, host: LabHost): Promise<void> {
  const folder = bootFolder(lab, host);
  const pid = await initPid(lab, host);
  await unplug(lab, host);
  if (pid) kill(pid);
  await removeCgroups(ownedName(lab, host.name));
  await rm(folder, { recursive: true, force: true });
}

export type HostState = 'running' | 'cut' | 'stopped';

export async function hostState(lab: LabRecord, host: LabHost): Promise<HostState> {
  if (!(await initPid(lab, host))) return 'stopped';
  return (await isConnected(lab, host)) ? 'running' : 'cut';
}

async function bootFailure(lab: LabRecord, host: LabHost, cause?: unknown): Promise<Failure> {
  const output = await unlessGone(readFile(join(bootFolder(lab, host), 'console.log'), 'utf8'));
  const problem = {
    code: 'lab-boot-failed',
    message: `${host.name} did not boot as far as sshd.`,
    host: host.name,
    evidence: lastLines(output ?? ''),
    next: "The lab needs Linux 5.10 or later and a folder on a local disk. `kubewright lab wipe` renews a host's disk.",
  };
  return new Failure(problem, { cause });
}
