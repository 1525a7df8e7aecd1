import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { sh } from '../../src/base/shell.js';
import { wipeHost } from '../../src/lab/index.js';
import { GROUP, SUBSCRIPTION, type Held } from '../support/azure/cloud.js';
import { ResourceManager, TOKEN } from '../support/azure/resource-manager.js';
import { useRig, type Line } from '../support/rig.js';
import { deployWeb } from '../support/workloads.js';

const COMMAND = fileURLToPath(new URL('../support/azure/command.mjs', import.meta.url));
/** The lab host that stands for each machine. */
const HOSTS: Record<string, string> = {
  'lab-bastion': 'spare1',
  'lab-master01': 'cp1',
  'lab-node01': 'w1',
  'lab-node02': 'w2',
};
const DISK = '/dev/disk/azure/scsi1/lun0';
const READY = 'Ready v1.34.3';

const rig = useRig({ controlPlanes: 1, workers: 2, spare: 1 });
const manager = new ResourceManager();
const nodesAtDeletion: string[][] = [];

/**
 * A lab host may use no block device, so a disk is a plain file. The real mke2fs formats it, from this machine's
 * copy, and a stand-in for mount puts a tmpfs under its name.
 */
async function attachDisk(host: string) {
  const { stdout } = await execa('ldd', ['/sbin/mke2fs']);
  const files = ['/sbin/mke2fs', ...(stdout.match(/\/\S+/g) ?? [])];
  await execa('tar', ['ch', '--transform=s,.*/,,', ...files], { buffer: false }).pipe('ssh', [
    ...['-F', rig.lab.sshConfig, host],
    'mkdir -p /srv/e2fs && tar x -C /srv/e2fs',
  ]);
  const mkfs =
    '#!/bin/sh\necho "$*" >>/srv/formatted\nexec /srv/e2fs/ld-* --library-path /srv/e2fs /srv/e2fs/mke2fs -t ext4 "$@"\n';
  const mount = '#!/bin/sh\ncase "$3" in /srv/lun*) exec /bin/mount -t tmpfs "$3" "$4" ;; esac\nexec /bin/mount "$@"\n';
  await rig.on(
    host,
    sh`cd /usr/local/sbin; printf %s ${mkfs} >mkfs.ext4; printf %s ${mount} >mount; chmod +x mkfs.ext4 mount
      truncate -s 64M /srv/lun0; mkdir -p $(dirname ${DISK}); ln -s /srv/lun0 ${DISK}`,
  );
}

/** Does what Azure and cloud-init do: the account, its key, the name in DNS, and the security group's rule for SSH. */
async function boot({ name, properties: { osProfile, storageProfile } }: Held) {
  const host = HOSTS[name]!;
  const user: string = osProfile.adminUsername;
  const [{ path, keyData }] = osProfile.linuxConfiguration.ssh.publicKeys;
  const from = name === 'lab-bastion' ? '*' : rig.address('spare1');
  if (storageProfile.dataDisks.length > 0) await attachDisk(host);
  await rig.on(
    host,
    sh`useradd -m -p '*' ${user}; echo ${`${user} ALL=(ALL) NOPASSWD: ALL`} >/etc/sudoers.d/azure
      mkdir -p $(dirname ${path}); echo ${keyData} >${path}
      echo ${`AllowUsers root ${user}@${from}`} >/etc/ssh/sshd_config.d/0.conf; systemctl reload ssh`,
  );
  if (name !== 'lab-bastion') dns.push(`${rig.address(host)} ${name}`);
  if (manager.names('virtualMachines').includes('lab-bastion'))
    await rig.on('spare1', 'cat >>/etc/hosts', dns.splice(0).join('\n') + '\n');
}
const dns: string[] = [];

async function azure(...words: string[]) {
  const { exitCode, stdout, all } = await execa(process.execPath, [COMMAND, 'azure', ...words, '--yes', '-o', 'json'], {
    cwd: rig.lab.directory,
    env: { ...rig.env, STAND_IN_TOKEN: TOKEN, NODE_EXTRA_CA_CERTS: rig.path('ca.pem') },
    reject: false,
    all: true,
  });
  const lines: Line[] = stdout.split('\n').flatMap((line) => (line ? JSON.parse(line) : []));
  const done = lines.flatMap(({ state, id }) => (state === 'done' ? id! : []));
  return { exitCode, all, done, error: lines.at(-1)?.error };
}

async function succeed(...words: string[]) {
  const result = await azure(...words);
  expect(result.exitCode, JSON.stringify(result.error) ?? result.all).toBe(0);
  return result;
}

const setNodes = (count: number) => rig.edit({ azure: { pools: { node: { count } } } });

beforeAll(async () => {
  await manager.start();
  writeFileSync(rig.path('ca.pem'), manager.ca);
  manager.add({ type: 'Microsoft.Network/publicIPAddresses', name: 'lab-foreign-ip' });
  manager.onCreate = async (resource) => resource.type.endsWith('/virtualMachines') && boot(resource);
  manager.onDelete = async ({ name }) => {
    if (name !== 'lab-node02') return;
    nodesAtDeletion.push(Object.keys(await rig.nodes()));
    await wipeHost(rig.lab.directory, 'w2');
  };
  // A key that the lab's hosts do not know, so only the template's can let it in.
  await execa('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', rig.path('key')]);
  const config = [
    `Host lab-bastion-*.westeurope.cloudapp.test\n  HostName ${rig.address('spare1')}`,
    `Host *\n  IdentitiesOnly yes\n  UserKnownHostsFile ${rig.path('known_hosts')}\n`,
  ];
  writeFileSync(rig.path('ssh_config'), config.join('\n'));
  delete rig.spec.hosts;
  rig.edit({
    ssh: { user: 'azureops', keyFile: rig.path('key'), configFile: rig.path('ssh_config') },
    timeouts: { ready: '90s', retry: '30s' },
    azure: {
      ...{ subscription: SUBSCRIPTION, resourceGroup: GROUP, location: 'westeurope', zones: [1, 2] },
      publicKey: readFileSync(rig.path('key.pub'), 'utf8'),
      cloud: { resourceManager: manager.url, dnsSuffix: 'cloudapp.test' },
      ingress: {},
      ...{ bastion: { allow: ['203.0.113.0/24'] }, api: { allow: ['203.0.113.0/24'] } },
      pools: {
        master: { count: 1, roles: ['control-plane'] },
        node: { count: 1, labels: { tier: 'web' }, disks: [{ sizeGb: 32, mount: '/var/lib/data' }] },
      },
    },
  });
});
afterAll(() => manager.stop());

describe('a cluster on the stand-in for Azure', () => {
  it('stops at a machine that Azure cannot make, and names it', async () => {
    manager.faults.set('lab-node01', { code: 'ZonalAllocationFailed', message: 'There is no capacity in this zone.' });
    const { exitCode, error, all } = await azure('up');
    expect([exitCode, error], all).toMatchObject([1, { code: 'azure-size', host: 'lab-node01' }]);
    manager.faults.clear();
  });

  it('carries on to Ready nodes through the bastion, with labels and a mounted disk', async () => {
    const { done } = await succeed('up');
    expect(done.filter((id) => /^azure\/(create|update)/.test(id))).toEqual([
      'azure/update/virtualMachines/lab-node01',
    ]);
    expect(await rig.nodes()).toEqual({ 'lab-master01': READY, 'lab-node01': READY });
    const selector = 'tier=web,kubewright.io/pool=node,topology.kubernetes.io/zone=westeurope-1';
    expect(await rig.kubectl(`get nodes -l ${selector} -o name`)).toBe('node/lab-node01');
    expect(await rig.on('w1', `findmnt -no SOURCE /var/lib/data; blkid -p -s LABEL -o value ${DISK}`)).toBe(
      '/srv/lun0\nkubewright-0',
    );
  });

  it('changes nothing the second time, and takes every other command without asking Azure', async () => {
    const writes = manager.writes.length;
    expect((await succeed('up')).done).toEqual([]);
    expect(manager.writes).toHaveLength(writes);
    const { requests } = manager.counts;
    await rig.expectConverged('--limit', 'node');
    expect(JSON.parse((await rig.kubewright(['status', '-o', 'json'])).stdout)).toMatchObject({ health: 'healthy' });
    const [, api] = /server: https:\/\/(lab-api-\w+\.westeurope\.cloudapp\.test):6443/.exec(
      (await rig.kubewright(['kubeconfig'])).stdout,
    )!;
    expect(await rig.on('cp1', 'openssl x509 -noout -text -in /etc/kubernetes/pki/apiserver.crt')).toContain(api);
    expect(manager.counts.requests).toBe(requests);
  });

  it('mounts its own disk again before the runtime starts, without formatting it', async () => {
    await rig.on('w1', 'umount /var/lib/data; systemctl restart containerd');
    expect(await rig.on('w1', 'findmnt -no SOURCE /var/lib/data; wc -l </srv/formatted')).toBe('/srv/lun0\n1');
  });

  it('grows, past an old host key, and formats no disk that holds anything', async () => {
    appendFileSync(rig.path('known_hosts'), `lab-node02 ${readFileSync(rig.path('key.pub'), 'utf8')}`);
    const { onCreate } = manager;
    manager.onCreate = async (resource) => {
      await onCreate(resource);
      if (resource.name === 'lab-node02') await rig.on('w2', '/usr/local/sbin/mkfs.ext4 -q -L theirs /srv/lun0');
    };
    setNodes(2);
    const { exitCode, error, all } = await azure('up');
    expect([exitCode, error], all).toMatchObject([
      1,
      { host: 'lab-node02', message: expect.stringContaining('the disk at LUN 0 holds data') },
    ]);
    expect(await rig.on('w2', 'blkid -p -s LABEL -o value /srv/lun0')).toBe('theirs');

    const blank = 'truncate -s 0 /srv/lun0; truncate -s 64M /srv/lun0';
    const refusal = (setUp: string) => rig.on('w2', `${blank}; ${setUp}; ! bash /etc/kubewright/disks.sh 2>&1`);
    for (const offset of ['1M', '63M'])
      expect(await refusal(`echo raw | dd of=/srv/lun0 bs=1 seek=${offset} conv=notrunc`)).toContain('holds data');
    expect(await refusal('mkdir /var/lib/data; touch /var/lib/data/mine')).toContain('would hide');
    expect(await rig.on('w2', 'rm /var/lib/data/mine; wc -l </srv/formatted')).toBe('1');

    const writes = manager.writes.length;
    await succeed('up');
    expect(manager.writes).toHaveLength(writes);
    expect(await rig.nodes()).toEqual({ 'lab-master01': READY, 'lab-node01': READY, 'lab-node02': READY });
  });

  it('drains a node before it deletes the machine', async () => {
    await deployWeb(rig, 'web', 2);
    setNodes(1);
    const { done } = await succeed('up');
    expect(done.slice(0, 4)).toEqual([
      ...['lab-node02/drain', 'lab-node02/reset', 'lab-node02/delete-node'],
      'azure/delete/virtualMachines/lab-node02',
    ]);
    expect(nodesAtDeletion).toEqual([['lab-master01', 'lab-node01']]);
    expect(manager.names().filter((name) => name.includes('node02'))).toEqual([]);
    await rig.kubectl('rollout status deployment/web --timeout=60s');
    expect((await succeed('up')).done).toEqual([]);
  });

  it('goes down, and spares what is not its own', async () => {
    expect((await succeed('down')).done[0]).toBe('backup');
    expect(manager.names()).toEqual(['lab-foreign-ip']);
    expect((await succeed('down')).done).toEqual([]);
  });
});
