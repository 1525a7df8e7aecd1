import { describe, expect, it } from 'vitest';
import { CRI, CRI_IMAGES, CRI_RUNTIME } from '../../src/cluster/containerd-config.js';
import { useRig } from '../support/rig.js';
import { deployWeb, expectServiceReachable } from '../support/workloads.js';

const PASSWORD = "s3cret 'sudo' $word";
const rig = useRig({ controlPlanes: 1, workers: 1, spare: 1 });

const codesOf = async (...args: string[]) =>
  (await rig.plan(...args)).problems.map(({ host, code }) => `${host} ${code}`);
const maxSessions = (host: string, count: number) =>
  rig.on(
    host,
    `printf 'Match User ops\\nMaxSessions ${count}\\n' >/etc/ssh/sshd_config.d/10-few.conf; systemctl restart ssh`,
  );
const sudoers = (rule: string) => rig.on('cp1', `echo '${rule}' >/etc/sudoers.d/ops; chmod 440 /etc/sudoers.d/ops`);
/** Puts a script before a program of the host. */
const wrap = (host: string, name: string, script: string) =>
  rig.on(host, `cat >/usr/local/bin/${name}; chmod +x /usr/local/bin/${name}`, `#!/bin/bash\n${script}\n`);

describe('a host with the Rust coreutils and sudo-rs, and one with fish', () => {
  it('are set up', async () => {
    await rig.on(
      'cp1',
      `set -e; apt-get update -q; apt-get install -qy rust-coreutils sudo-rs
      rm /etc/sudoers.d/*; chpasswd
      for path in /usr/lib/cargo/bin/coreutils/* /usr/lib/cargo/bin/sudo; do
        [ ! -e /usr/bin/\${path##*/} ] || /usr/lib/cargo/bin/coreutils/ln -sf $path /usr/bin/
      done`,
      `ops:${PASSWORD}\n`,
    );
    expect(await rig.on('cp1', 'cat --version; sudo --version 2>&1')).toMatch(/^cat (?!\(GNU)[^]*sudo-rs/);
    await rig.on('w1', 'apt-get update -q && apt-get install -qy fish && chsh -s /usr/bin/fish ops');
    expect(await rig.on('ops@w1', 'echo $FISH_VERSION')).toMatch(/^\d/);
    rig.setHosts({ cp1: ['control-plane'], w1: ['worker'] });
    // containerd's own default must not pass for our sandbox image.
    rig.edit({ ssh: { user: 'ops' }, versions: { pause: '3.10.1' } });
  });

  it('name each refusal of sudo-rs', async () => {
    await sudoers('root ALL=(ALL) ALL');
    expect(await codesOf()).toEqual(['cp1 sudo-denied']);
    await sudoers('ops ALL=(ALL) NOPASSWD: /usr/bin/true');
    expect(await codesOf()).toEqual(['cp1 sudo-denied']);
    await sudoers('ops ALL=(ALL) ALL');
    expect(await codesOf()).toEqual(['cp1 sudo-password-needed']);
    expect(await codesOf('--set', 'ssh.sudoPassword=wrong')).toEqual(['cp1 sudo-password-wrong']);
    rig.edit({ ssh: { sudoPassword: PASSWORD } });
  });

  it('name an sshd that allows no session', async () => {
    await maxSessions('w1', 0);
    expect(await codesOf()).toEqual(['w1 ssh-no-sessions']);
  });

  it('install through a bastion, with one and two sessions on a connection, and run pods', async () => {
    await Promise.all([maxSessions('cp1', 1), maxSessions('w1', 2), maxSessions('spare1', 0)]);
    rig.edit({ ssh: { bastion: `ops@${rig.address('spare1')}` }, etcd: { backup: { schedule: 'yearly' } } });
    expect((await rig.succeed(['apply'])).retried).toEqual([]);
    await deployWeb(rig, 'web', 1, 'w1');
    await expectServiceReachable(rig, 'web', 'cp1');
    await rig.expectConverged();
  });

  it('back up, with four sessions on a connection', async () => {
    await maxSessions('cp1', 4);
    await rig.succeed(['etcd', 'backup', '--to', rig.path('one.backup')]);
    await rig.on('cp1', 'systemctl start kubewright-backup && test -s /var/lib/kubewright/last-backup');
  });
});

describe('a systemd that is slow to answer', () => {
  const TIMED_OUT = 'echo "Failed to start transient service unit: Connection timed out" >&2; exit 1';
  const starts = async () =>
    Number(await rig.on('w1', 'journalctl --sync; journalctl -o cat -u kubewright-os | grep -c ^Starting'));

  it.each([
    ['never starts the unit', 'true', ['w1/os']],
    [
      'starts it all the same',
      '/usr/bin/systemd-run "${@/--wait/-q}"; until [ -d "${@: -1}/claim" ]; do sleep 0.01; done',
      [],
    ],
    [
      'starts it too late',
      '/usr/bin/systemd-run -q --on-active=2 --timer-property=AccuracySec=1ms "${@: -3}"',
      ['w1/os'],
    ],
  ])('and %s has the step run once', async (what, launch, retried) => {
    await wrap('w1', 'systemd-run', `rm "$0"; ${launch}; ${TIMED_OUT}`);
    const before = await starts();
    rig.edit({ os: { sysctls: { 'net.ipv4.tcp_keepalive_time': 600 + what.length } } });
    expect((await rig.succeed(['apply'])).retried).toEqual(retried);
    await rig.on('w1', 'while systemctl list-timers --no-legend "run-*" | grep -q .; do sleep 0.2; done');
    expect(await starts()).toBe(before + 1);
  });

  it('is not taken to say that units are down', async () => {
    const silence = 'echo "Failed to get properties: Connection timed out" >&2; exit 1';
    await wrap('w1', 'systemctl', `mkdir /run/asked 2>/dev/null || exec /usr/bin/systemctl "$@"; ${silence}`);
    await rig.expectConverged();
    await rig.on('w1', 'rm -r /run/asked /usr/local/bin/systemctl');
  });
});

describe('containerd.config in the names of both versions', () => {
  it('adds to Kubewright’s settings, and restarts no pod', async () => {
    const pods = () => rig.kubectl('get pods -A -o jsonpath={..containerID}');
    const before = await pods();
    const wrapper = { runtime_type: 'io.containerd.runc.v2', options: { BinaryName: '/usr/local/bin/runc' } };
    const plugins = {
      [CRI_RUNTIME]: { containerd: { default_runtime_name: 'wrapper', runtimes: { wrapper } } },
      [CRI_IMAGES]: { max_concurrent_downloads: 7 },
      [CRI]: { containerd: { runtimes: { runsc: { runtime_type: 'io.containerd.runsc.v1' } } } },
    };
    rig.edit({ containerd: { config: { version: 3, plugins } } });
    await rig.succeed(['apply']);
    const dump = await rig.on('w1', 'containerd config dump');
    expect(dump.match(/SystemdCgroup = \w+/g)).toEqual(['SystemdCgroup = true', 'SystemdCgroup = true']);
    for (const part of ['runtimes.runsc', 'max_concurrent_downloads = 7', '/etc/containerd/certs.d', '/pause:3.10.1'])
      expect(dump).toContain(part);
    expect(await pods()).toBe(before);
    await expectServiceReachable(rig, 'web', 'w1');
    await rig.expectConverged();
  });
});

describe('all of these hosts', () => {
  it('can be reset', async () => {
    await rig.succeed(['reset']);
    for (const host of ['cp1', 'w1'])
      expect(
        await rig.on(host, 'ls -d /{opt,etc,var/lib}/kubewright /etc/systemd/system/kube* 2>/dev/null || true'),
      ).toBe('');
  });
});
