import { mkdir, readFile, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { ownedName, type LabHost, type LabRecord } from '../record.js';
import { exists, kill, makeReadable, put, run, unlessGone } from '../system.js';
import { removeCgroups } from './cgroups.js';
import { bootFolder, type Machine } from './machine.js';
import { plugIn } from './network.js';
import { runtimeSpec } from './runtime-spec.js';

// Runs in a mount namespace of its own, so the overlay never shows on this machine and ends with the host.
// Without `volatile`, each power-off would wait for this machine's whole file system to be flushed.
const CREATE = `exec < /dev/null > console.log 2>&1
mount -t overlay overlay -o lowerdir=../disk/image,upperdir=../disk/files,workdir=work,volatile,index=off root
exec runc --root runc create --pid-file pid "$1"`;

const NO_SWAP = 'Filename\t\t\t\tType\t\tSize\t\tUsed\t\tPriority\n';

/** The host's init, as this machine numbers it. Its cgroup tells it from a stranger that got the same number. */
async function initPid(lab: LabRecord, host: LabHost): Promise<number | undefined> {
  const pid = Number(await unlessGone(readFile(join(bootFolder(lab, host), 'pid'), 'utf8')));
  if (!(pid > 1)) return undefined;
  const cgroups = await unlessGone(readFile(`/proc/${pid}/cgroup`, 'utf8'));
  const owned = cgroups?.split(/[/\n]/).includes(ownedName(lab, host.name));
  // A zombie has no root folder.
  return owned && (await exists(`/proc/${pid}/root`)) ? pid : undefined;
}

/** A runc container on an overlay of the host image. */
export const container: Machine = {
  pid: initPid,

  async format(lab, disk) {
    await mkdir(join(disk, 'containerd'));
    await put(join(disk, 'swaps'), NO_SWAP);
    await makeReadable(join(disk, 'containerd'), join(disk, 'swaps'));
    await symlink(join(lab.hostImage, 'root'), join(disk, 'image'));
  },

  async start(lab, host) {
    const [folder, name] = [bootFolder(lab, host), ownedName(lab, host.name)];
    await put(join(folder, 'config.json'), JSON.stringify(await runtimeSpec(lab, host), null, 2));
    await Promise.all(['root', 'work'].map((each) => mkdir(join(folder, each))));
    await run('setpriv', ['--pdeathsig=KILL', 'unshare', '--mount', 'sh', '-ec', CREATE, 'sh', name], { cwd: folder });
    await plugIn(lab, host, Number(await readFile(join(folder, 'pid'), 'utf8')));
    await run('runc', ['--root', 'runc', 'start', name], { cwd: folder });
  },

  async kill(lab, host) {
    const pid = await initPid(lab, host);
    if (pid) kill(pid);
    await removeCgroups(ownedName(lab, host.name));
  },

  bootTimeoutMs: 60_000,
  needs: 'The lab needs Linux 5.10 or later and a folder on a local disk.',
};
