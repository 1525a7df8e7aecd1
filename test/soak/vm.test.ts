import { readFile } from 'node:fs/promises';
import { execa } from 'execa';
import { describe, expect, it } from 'vitest';
import * as labs from '../../src/lab/index.js';
import { eventually, useRig, type Rig } from '../support/rig.js';

const MINUTE = 60_000;
const ONE_VM = { vm: 'emulated', workers: 0 } as const;
const BOOT_ID = 'cat /proc/sys/kernel/random/boot_id';

/** Reboots from the inside, as an administrator would, and waits until every unit has started. */
async function reboot(rig: Rig) {
  const before = await rig.on('cp1', BOOT_ID);
  await rig.on('cp1', 'systemd-run --on-active=1 --timer-property=AccuracySec=100ms systemctl reboot');
  const ssh = ['-F', rig.lab.sshConfig, '-o', 'ConnectTimeout=30', '-o', 'ServerAliveInterval=10', 'cp1', BOOT_ID];
  const bootId = async () => (await execa('ssh', ssh, { reject: false })).stdout || before;
  await eventually(bootId, 10 * MINUTE).not.toBe(before);
  await rig.on('cp1', 'systemctl is-system-running --wait || true');
}

describe.runIf(process.arch === 'x64')('a virtual machine of the lab', () => {
  const rig = useRig(ONE_VM);
  const host = async () => (await labs.labStatus(rig.lab.directory)).hosts[0]!;

  it('is an emulated Debian 13 with cgroup v2, AppArmor and its own modules', async () => {
    expect(await readFile(`/proc/${(await host()).pid}/cmdline`, 'utf8')).not.toContain('kvm');
    expect(await rig.on('cp1', 'systemctl is-system-running --wait || systemctl --failed')).toBe('running');
    const facts = 'hostname; . /etc/os-release; echo $VERSION_ID; stat -fc %T /sys/fs/cgroup; aa-enabled';
    expect(await rig.on('cp1', facts)).toBe('cp1\n13\ncgroup2fs\nYes');
    await rig.on('ops@cp1', 'sudo modprobe -a zram br_netfilter overlay vxlan ipip ip_vs nf_tables ip_set dummy');
  });

  it('is cut off and repaired', async () => {
    await labs.cutHost(rig.lab.directory, 'cp1');
    expect((await host()).state).toBe('cut');
    expect((await rig.ssh('cp1', 'true')).exitCode).toBe(255);
    await labs.mendHost(rig.lab.directory, 'cp1');
    await eventually(async () => (await rig.ssh('cp1', 'true')).exitCode).toBe(0);
  });

  it('keeps through a power cut what was synced, and loses what was not', async () => {
    await rig.on('cp1', 'sysctl -q vm.dirty_writeback_centisecs=0; echo kept >kept; sync kept .; echo lost >lost');
    await labs.stopHost(rig.lab.directory, 'cp1');
    expect((await host()).state).toBe('stopped');
    await labs.startHost(rig.lab.directory, 'cp1');
    expect(await rig.on('cp1', 'cat kept; cat lost || true')).toBe('kept');
  });

  it('is wiped, and keeps its host key', async () => {
    await labs.wipeHost(rig.lab.directory, 'cp1');
    expect(await rig.on('cp1', 'ls')).toBe('');
  });

  it('is started again after a crash, and goes without a trace', async () => {
    const { directory, id } = rig.lab;
    process.kill((await host()).pid!, 'SIGKILL');
    await eventually(async () => (await host()).state).toBe('stopped');
    await expect(labs.labUp({ directory, vm: 'auto' })).rejects.toMatchObject({ problems: [{ code: 'lab-exists' }] });
    await labs.labUp({ directory });
    await rig.on('cp1', 'true');
    await labs.labDown(directory);
    const { stdout } = await execa('sh', ['-c', 'cat /proc/[0-9]*/cmdline; ip netns; ip link']);
    expect(stdout).not.toContain(id);
  });
});

describe.runIf(process.arch === 'x64')('a cluster on a virtual machine with firewalld and zram swap', () => {
  const rig = useRig(ONE_VM);
  const output = async (args: string) =>
    (await rig.ssh('cp1', `kubectl --kubeconfig /etc/kubernetes/admin.conf ${args}`)).stdout;

  /** Only the pod of this boot can give this boot's id. */
  async function expectWorking() {
    const bootId = await rig.on('cp1', BOOT_ID);
    const fetched = 'exec deployment/web -- timeout 20 wget -qO- http://web.default.svc.cluster.local';
    await eventually(() => output(fetched), 15 * MINUTE).toBe(bootId);
    await eventually(() => output('get nodes --no-headers'), 5 * MINUTE).toMatch(/^cp1 +Ready /);
    expect(await rig.on('cp1', 'firewall-cmd --state; swapon --show')).toBe('running');
  }

  it('installs', async () => {
    await rig.on('cp1', 'apt-get install -y firewalld zram-tools && systemctl start firewalld zramswap');
    expect(await rig.on('cp1', 'swapon --show=NAME --noheadings; firewall-cmd --state')).toBe('/dev/zram0\nrunning');
    await rig.succeed(['apply']);

    const labels = { app: 'web' };
    const command = ['sh', '-c', `${BOOT_ID} >/tmp/index.html; exec httpd -f -p 80 -h /tmp`];
    const spec = { containers: [{ name: 'web', image: 'busybox:lab', command }], terminationGracePeriodSeconds: 1 };
    const metadata = { name: 'web' };
    await rig.create(
      {
        apiVersion: 'apps/v1',
        kind: 'Deployment',
        metadata,
        spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
      },
      { apiVersion: 'v1', kind: 'Service', metadata, spec: { selector: labels, ports: [{ port: 80 }] } },
    );
    await expectWorking();
  });

  it('comes back from a reboot by itself, with nothing to repair', async () => {
    await reboot(rig);
    await expectWorking();
    await rig.expectConverged();
  });
});
