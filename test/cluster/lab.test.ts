import { createHash } from 'node:crypto';
import { mkdir, mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import * as labs from '../../src/lab/index.js';
import { digestOf, named, OciArchive, writeAt } from '../support/oci-archive.js';

describe('the lab', { timeout: 120_000 }, () => {
  let root: string;
  let lab: labs.Lab;

  const ssh = (host: string, command: string) =>
    execa('ssh', ['-F', lab.sshConfig, '-o', 'ConnectTimeout=2', host, command], { reject: false, stdin: 'ignore' });
  const output = async (host: string, command: string): Promise<string> => {
    const result = await ssh(host, command);
    expect(result.exitCode, result.stderr).toBe(0);
    return result.stdout;
  };
  const states = async (): Promise<string[]> => (await labs.labStatus(lab.directory)).hosts.map((host) => host.state);
  const refusal = (code: string): object => ({ problems: [{ code }] });

  /** Every process, mount, namespace, link and cgroup that carries a lab's id. */
  async function traces(id: string): Promise<string[]> {
    const script = 'cat /proc/mounts /proc/[0-9]*/cgroup /proc/[0-9]*/cmdline; ip netns; ip link; find /sys/fs/cgroup';
    const { stdout } = await execa('sh', ['-c', script], { reject: false });
    return stdout.split(/[\n\0]/).filter((line) => line.includes(id));
  }

  // A host's dead init is listed until this machine's init reaps it.
  const expectNoTraces = (id: string) => expect.poll(() => traces(id), { timeout: 10_000 }).toEqual([]);

  beforeAll(async () => {
    root = await mkdtemp(join(tmpdir(), 'kubewright lab,'));
    lab = await labs.labUp({ directory: join(root, 'first'), controlPlanes: 1, workers: 0, spare: 1 });
  }, 900_000);

  afterAll(async () => {
    for (const name of await readdir(root)) await labs.labDown(join(root, name));
    await rm(root, { recursive: true });
  }, 120_000);

  it('starts distinct blank hosts that answer by name and by address', async () => {
    const identity = 'hostname; cat /etc/machine-id /etc/ssh/ssh_host_ed25519_key.pub /proc/sys/kernel/random/boot_id';
    const lines = `${await output('cp1', identity)}\n${await output(lab.hosts[1]!.address, identity)}`.split('\n');
    expect(new Set(lines).size).toBe(8);
    expect(await output('cp1', 'systemctl is-system-running --wait')).toBe('running');
    expect(await output('ops@cp1', 'sudo id -u')).toBe('0');
    expect(await output('cp1', 'which python3 haproxy containerd kubeadm || true')).toBe('');
  });

  it('serves packages, releases and images', async () => {
    await output('spare1', 'apt-get install -y haproxy');
    const path = `/dl.k8s.io/release/v1.34.3/bin/linux/${process.arch === 'arm64' ? 'arm64' : 'amd64'}/kubectl`;
    const program = Buffer.from(await (await fetch(lab.mirror.url + path)).arrayBuffer());
    const published = await (await fetch(`${lab.mirror.url}${path}.sha256`)).text();
    expect(createHash('sha256').update(program).digest('hex')).toBe(published.trim());
    expect(await readFile(lab.mirror.accessLog, 'utf8')).toContain(`GET ${path} 200`);

    await labs.stopService(lab.directory, 'registry');
    await expect(fetch(`${lab.registry.url}/v2/`)).rejects.toThrow();
    await labs.startService(lab.directory, 'registry');
    const tags = await fetch(`${lab.registry.url}/v2/library/busybox/tags/list`);
    expect(await tags.json()).toMatchObject({ tags: ['lab'] });
  });

  // These look at the guards without pushing on them, so a broken guard cannot harm the machine.
  it("keeps a host away from the machine's global state", async () => {
    const writable = await output(
      'cp1',
      "find /proc/sys -path /proc/sys/net -prune -o -type f -writable -printf '%F\\n'",
    );
    expect(new Set(writable.split('\n'))).toEqual(new Set(['tmpfs']));
    expect(await output('cp1', 'findmnt -no OPTIONS /sys')).toMatch(/^ro,/);
    expect(await output('cp1', 'setpriv --dump')).not.toMatch(/sys_time|sys_module|sys_rawio/);
    // Without the filter, the kernel would answer that this file is no swap area.
    expect((await ssh('cp1', 'swapoff /etc/hostname')).stderr).toMatch(/Not superuser|not permitted/);

    await writeFile(lab.hosts[0]!.swapsFile, 'pretend\n');
    expect(await output('cp1', 'cat /proc/swaps')).toBe('pretend');
    expect(await output('spare1', 'cat /proc/swaps')).toMatch(/^Filename/);
  });

  it('has no way out, and refuses DNS queries at once', async () => {
    const { stdout } = await execa('ip', ['netns', 'exec', `kubewright-lab-${lab.id}-switch`, 'ip', 'route']);
    expect(stdout.split('\n').map((line) => line.split(' ')[0])).toEqual([lab.subnet]);
    expect(await readFile(`/proc/sys/net/ipv4/conf/kwlab${lab.id}/forwarding`, 'utf8')).toBe('0\n');
    await output('cp1', "timeout 3 sh -c 'for n in $(seq 20); do getent hosts name$n.test; done; true'");
  });

  it('keeps the disk through a power cycle, and nothing else', async () => {
    await output('spare1', 'touch /root/kept /run/lost; ip link add lost type bridge');
    await labs.stopHost(lab.directory, 'spare1');
    expect(await states()).toEqual(['running', 'stopped']);
    await labs.startHost(lab.directory, 'spare1');
    await output('spare1', 'test -e /root/kept && ! test -e /run/lost && ! test -e /sys/class/net/lost');
  });

  it('runs an enabled timer after a restart, and none of its own', async () => {
    await output(
      'spare1',
      `cd /etc/systemd/system
      printf '[Timer]\\nOnCalendar=daily\\n[Install]\\nWantedBy=timers.target\\n' >mine.timer
      printf '[Service]\\nExecStart=/bin/true\\n' >mine.service
      systemctl enable mine.timer`,
    );
    await labs.restartHost(lab.directory, 'spare1');
    const active = await output('spare1', 'systemctl list-units --type=timer --state=active --plain --no-legend');
    expect(active.split('\n').map((line) => line.split(' ')[0])).toEqual(['mine.timer']);
  });

  it('offers the firewall, shell and Rust tools of other systems, and stays Debian 12', async () => {
    await output('spare1', 'apt-get update && apt-get install -y firewalld fish rust-coreutils sudo-rs zram-tools');
    expect(await output('spare1', 'systemctl start firewalld && firewall-cmd --state')).toBe('running');
    expect(await output('spare1', "fish -c 'math 6 x 7'")).toBe('42');
    expect(await output('ops@spare1', 'sudo-rs -n /usr/lib/cargo/bin/coreutils/id -un')).toBe('root');
    expect(await output('spare1', 'dpkg-query -W libc6')).toMatch(/\t2\.36-/);
    await labs.wipeHost(lab.directory, 'spare1');
  });

  it('cuts a host off and repairs it', async () => {
    await labs.cutHost(lab.directory, 'spare1');
    expect(await states()).toEqual(['running', 'cut']);
    expect((await ssh('spare1', 'true')).exitCode).toBe(255);
    await labs.mendHost(lab.directory, 'spare1');
    await expect.poll(async () => (await ssh('spare1', 'true')).exitCode, { timeout: 10_000 }).toBe(0);
  });

  it('wipes a host, which keeps its host key', async () => {
    await output('spare1', 'touch /root/gone /var/lib/containerd/gone');
    await labs.wipeHost(lab.directory, 'spare1');
    await output('spare1', '! test -e /root/gone && ! test -e /var/lib/containerd/gone');
  });

  it('leaves a running lab as it is, and refuses to reshape it', async () => {
    const before = await labs.labStatus(lab.directory);
    expect(await labs.labUp({ directory: lab.directory })).toEqual(before);
    await expect(labs.labUp({ directory: lab.directory, workers: 3 })).rejects.toMatchObject(refusal('lab-exists'));
  });

  it('serves supplied files and images in place of its own', async () => {
    const artifacts = join(root, 'artifacts');
    const oci = new OciArchive();
    const [node, busybox] = [oci.image('node'), oci.image('busybox')];
    const index = oci.index(node);
    const images = [named(index, 'example.test/calico/node:v1'), named(busybox, 'docker.io/library/busybox:lab')];
    await oci.write(join(artifacts, 'images/both.tar'), ...images);
    writeAt(join(artifacts, 'files/example.test/a/file'), 'supplied');
    await rm(lab.clusterFile);
    await labs.labUp({ directory: lab.directory, artifacts });
    await labs.labUp({ directory: lab.directory });

    const served = async (path: string, accept = '*/*') =>
      Buffer.from(await (await fetch(`${lab.registry.url}/v2/${path}`, { headers: { accept } })).arrayBuffer());
    expect(digestOf(await served('calico/node/manifests/v1', index.mediaType))).toBe(index.digest);
    const { layers } = JSON.parse(String(await served(`calico/node/manifests/${node.digest}`, node.mediaType)));
    expect(digestOf(await served(`calico/node/blobs/${layers[0].digest}`))).toBe(layers[0].digest);
    expect(digestOf(await served('library/busybox/manifests/lab', busybox.mediaType))).toBe(busybox.digest);
    expect(await (await fetch(`${lab.mirror.url}/example.test/a/file`)).text()).toBe('supplied');
    const { registries } = parse(await readFile(lab.clusterFile, 'utf8')).artifacts;
    expect(Object.keys(registries)).toEqual(['registry.k8s.io', 'docker.io', 'quay.io', 'example.test']);

    const refused = labs.labUp({ directory: join(root, 'never'), artifacts: join(artifacts, 'files') });
    await expect(refused).rejects.toMatchObject(refusal('lab-bad-artifacts'));
    await rm(artifacts, { recursive: true });
    expect(await readdir(root)).toEqual(['first']);
  });

  it('leaves alone a folder that is not a lab', async () => {
    const directory = join(root, 'other');
    await mkdir(directory);
    await writeFile(join(directory, 'cluster.yaml'), 'mine');
    await expect(labs.labUp({ directory })).rejects.toMatchObject(refusal('lab-folder-in-use'));
    expect(await labs.labDown(directory)).toBe(false);
    expect(await readdir(directory)).toEqual(['cluster.yaml']);
  });

  it('runs beside a second lab, which goes without a trace', async () => {
    const second = await labs.labUp({ directory: join(root, 'second'), workers: 0 });
    expect(second.subnet).not.toBe(lab.subnet);
    expect(await traces(second.id)).not.toEqual([]);
    await labs.labDown(second.directory);
    await expectNoTraces(second.id);
    expect(await readdir(root)).not.toContain('second');
    await output('cp1', 'true');
  });

  it('removes all that it made after a crash, and only that', async () => {
    // One host dies; of the other, nothing on disk says that it runs.
    process.kill((await labs.labStatus(lab.directory)).hosts[0]!.pid!, 'SIGKILL');
    await rm(join(lab.directory, 'hosts/spare1/boot'), { recursive: true });
    await writeFile(join(lab.directory, 'notes.txt'), 'mine');
    expect(await labs.labDown(lab.directory)).toBe(true);
    await expectNoTraces(lab.id);
    expect(await readdir(lab.directory)).toEqual(['notes.txt']);
  });
});
