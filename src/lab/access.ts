import { mkdir, readFile, rm } from 'node:fs/promises';
import { pathIn, type LabRecord } from './record.js';
import { exists, put, run, together } from './system.js';

/** Makes the client's key and each host's. They are kept apart from the disks, so a wiped host keeps its key. */
export async function ensureKeys(lab: LabRecord): Promise<void> {
  await mkdir(pathIn(lab, 'keys'), { recursive: true, mode: 0o700 });
  const [, ...knownHosts] = await together([
    ensureKey(lab, 'id_ed25519'),
    ...lab.hosts.map(async (host) => `${host.name},${host.address} ${await ensureKey(lab, host.name)}`),
  ]);
  await put(pathIn(lab, 'keys', 'known_hosts'), knownHosts.join(''));
}

async function ensureKey(lab: LabRecord, name: string): Promise<string> {
  const file = pathIn(lab, 'keys', name);
  if (!(await exists(`${file}.pub`))) {
    await rm(file, { force: true });
    await run('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-C', 'kubewright-lab', '-f', file]);
  }
  return readFile(`${file}.pub`, 'utf8');
}

export function sshConfig(lab: LabRecord): string {
  const quoted = (name: string): string => JSON.stringify(pathIn(lab, 'keys', name).replaceAll('%', '%%'));
  return [
    ...lab.hosts.flatMap((host) => [`Host ${host.name}`, `  HostName ${host.address}`]),
    '',
    `Host ${lab.hosts.map((host) => host.name).join(' ')} ${lab.network}.*`,
    '  User root',
    `  IdentityFile ${quoted('id_ed25519')}`,
    '  IdentitiesOnly yes',
    `  UserKnownHostsFile ${quoted('known_hosts')}`,
    '  GlobalKnownHostsFile /dev/null',
    '  StrictHostKeyChecking yes',
    // The default, post-quantum exchange makes each login slower.
    '  KexAlgorithms curve25519-sha256',
    '',
  ].join('\n');
}
