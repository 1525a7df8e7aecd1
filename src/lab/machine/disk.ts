import { randomUUID } from 'node:crypto';
import { chmod, mkdir, readFile, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { gatewayAddress } from '../layout.js';
import { pathIn, type LabHost, type LabRecord } from '../record.js';
import { serviceUrl } from '../services/services.js';
import { exists, makeReadable, put } from '../system.js';
import type { Machine } from './machine.js';

export function diskOf(lab: LabRecord, host: LabHost): string {
  return pathIn(lab, 'hosts', host.name, 'disk');
}

/** Gives a host that has no disk a blank one: the image, under a layer with the host's identity. */
export async function ensureDisk(lab: LabRecord, host: LabHost, machine: Machine): Promise<void> {
  const disk = diskOf(lab, host);
  if (await exists(disk)) return;
  const draft = await emptyDraft(disk);
  // The image has setuid programs, and a host may add more: keep other users of this machine out.
  await mkdir(pathIn(lab, 'hosts'), { recursive: true, mode: 0o700 });
  for (const [path, content] of Object.entries(await identityFiles(lab, host))) {
    await put(join(draft, 'files', path), content);
  }
  await makeReadable(draft);
  await chmod(join(draft, 'files/etc/ssh/ssh_host_ed25519_key'), 0o600);
  await machine.format(lab, draft);
  await rename(draft, disk);
}

export async function eraseDisk(lab: LabRecord, host: LabHost): Promise<void> {
  const disk = diskOf(lab, host);
  // Renamed first, so that an interruption cannot leave half a disk to boot from.
  if (await exists(disk)) await rename(disk, await emptyDraft(disk));
  await emptyDraft(disk);
}

async function emptyDraft(disk: string): Promise<string> {
  const draft = `${disk}.partial`;
  await rm(draft, { recursive: true, force: true });
  return draft;
}

async function identityFiles(lab: LabRecord, host: LabHost): Promise<Record<string, string>> {
  const key = (name: string): Promise<string> => readFile(pathIn(lab, 'keys', name), 'utf8');
  return {
    'etc/hostname': `${host.name}\n`,
    'etc/hosts': `127.0.0.1 localhost\n::1 localhost ip6-localhost\n${host.address} ${host.name}\n`,
    'etc/resolv.conf': `nameserver ${gatewayAddress(lab)}\noptions timeout:1 attempts:1\n`,
    'etc/machine-id': `${randomUUID().replaceAll('-', '')}\n`,
    'etc/product-uuid': `${randomUUID()}\n`,
    'etc/ssh/ssh_host_ed25519_key': await key(host.name),
    'etc/ssh/ssh_host_ed25519_key.pub': await key(`${host.name}.pub`),
    'etc/ssh/lab_authorized_keys': await key('id_ed25519.pub'),
    ...(await aptFiles(lab)),
  };
}

async function aptFiles(lab: LabRecord): Promise<Record<string, string>> {
  const files: Record<string, string> = {};
  const sources: string[] = [];
  for (const [name, folder] of Object.entries({ apt: lab.hostImage, backports: lab.backports })) {
    if (folder === undefined) continue;
    const repository = `${serviceUrl(lab, 'mirror')}/${name}`;
    sources.push(`deb [trusted=yes] ${repository} ./\n`);
    // This is what `apt-get update` would leave, under the name that it would choose.
    const list = `${repository}/./Packages`.replace('http://', '').replaceAll('/', '_');
    files[`var/lib/apt/lists/${list}`] = await readFile(join(folder, 'mirror', name, 'Packages'), 'utf8');
  }
  return { ...files, 'etc/apt/sources.list': sources.join('') };
}
