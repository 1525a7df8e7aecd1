import { appendFileSync, copyFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, it } from 'vitest';
import { hostAsset, sh } from '../../src/base/shell.js';
import { cutHost, mendHost, restartHost } from '../../src/lab/index.js';
import { checked, tryFault } from '../support/faults.js';
import { differences, hostState } from '../support/host-state.js';
import { eventually, useRig } from '../support/rig.js';
import { deployWeb, expectServiceReachable } from '../support/workloads.js';
import { addonsScenario } from './scenarios/addons.js';

const NODES = ['cp1', 'w1', 'w2'];
const SUDO_PASSWORD = "s3cret 'sudo' $word";
const LOGIN_PASSWORD = 'l0gin pass"word';
const READY = { cp1: 'Ready v1.34.3', w1: 'Ready v1.34.3', w2: 'Ready v1.34.3' };

const rig = useRig({ controlPlanes: 1, workers: 2, spare: 1 });
const everywhere = (script: string) => Promise.all(NODES.map((host) => rig.on(host, script)));
const states = () => Promise.all(NODES.map((host) => hostState(rig, host)));
const codesOf = async (...args: string[]) =>
  (await rig.plan(...args)).problems.map(({ host, code }) => `${host ?? ''} ${code}`.trim()).sort();
let blank: Awaited<ReturnType<typeof states>>;

describe('blank hosts', () => {
  it('are not contacted for a wrong file', async () => {
    const logins = () => rig.on('cp1', 'journalctl -u ssh -o cat | grep -c Accepted');
    const before = Number(await logins());
    const { exitCode, all } = await rig.kubewright(['apply', '--yes', '--set', 'kubernetes.version=1.30']);
    expect([exitCode, all]).toEqual([2, expect.stringContaining('three parts')]);
    expect(Number(await logins())).toBe(before + 1);
  });

  it('are left untouched by plan, and by apply without a yes', async () => {
    const before = await states();
    expect((await rig.kubewright(['plan', '--exit-code'])).exitCode).toBe(3);
    expect((await rig.kubewright(['apply'])).exitCode).toBe(2);
    expect((await states()).flatMap((after, index) => differences(before[index]!, after))).toEqual([]);
  });

  it('get all their preflight problems at once', async () => {
    const machineId = await rig.on('w2', 'cat /etc/machine-id');
    const clock = String.raw`printf '#!/bin/sh\nexec /bin/date -d "+2 min" "$@"\n' >/usr/local/bin/date; chmod +x /usr/local/bin/date`;
    await rig.on(
      'cp1',
      `systemd-run -q -u squatter systemd-socket-activate -l 6443 true; ip address add 10.244.7.1/24 dev eth0; ${clock}`,
    );
    await rig.on(
      'w1',
      'install /bin/true /usr/bin/dockerd; cp /etc/resolv.conf /root; echo nameserver 127.0.0.53 >/etc/resolv.conf',
    );
    await rig.on('w2', `echo ${await rig.on('w1', 'cat /etc/machine-id')} >/etc/machine-id`);
    await rig.on('spare1', 'mkdir /etc/kubernetes; touch /etc/kubernetes/kubelet.{env,conf}');
    rig.setHosts({
      cp1: ['control-plane'],
      w1: ['worker'],
      w2: { roles: ['worker'], nodeAddress: '198.51.100.7' },
      spare1: ['worker'],
    });

    const { problems } = await rig.plan();
    expect(await codesOf()).toEqual([
      ...['cp1 clock-skew', 'cp1 ports', 'cp1 range-overlap', 'spare1 foreign-cluster'],
      ...['w1 foreign-runtime', 'w1 resolver', 'w2 address-not-owned', 'w2 duplicate-machine-id'],
    ]);
    expect(problems.find(({ code }) => code === 'foreign-cluster')!.message).toContain('Kubespray');
    expect((await rig.change(['apply'])).exitCode).toBe(2);
    expect((await rig.change(['reset'])).error).toMatchObject({ code: 'foreign-cluster', host: 'spare1' });
    expect(await everywhere('ls -d /var/lib/kubewright /run/kubewright 2>/dev/null; true')).toEqual(['', '', '']);

    await rig.on('cp1', 'systemctl stop squatter; ip address del 10.244.7.1/24 dev eth0; rm /usr/local/bin/date');
    // w1 keeps its stub resolver, and now has systemd-resolved's list of real servers behind it.
    await rig.on('w1', 'rm /usr/bin/dockerd; install -D -m 644 /root/resolv.conf /run/systemd/resolve/resolv.conf');
    await rig.on('w2', `echo ${machineId} >/etc/machine-id`);
    rig.setHosts({ cp1: ['control-plane'], w1: ['worker'], w2: ['worker'] });
    expect(await codesOf()).toEqual([]);
  });

  it('need a node address where there is no default route to take one from', async () => {
    const route = await rig.on('w2', 'ip route show default; ip route del default');
    expect(await codesOf('--set', 'network.nodeAddressFrom=default-route')).toEqual(['w2 address-unknown']);
    await rig.on('w2', `ip route add ${route}`);
  });

  it('are named when they do not answer, or answer with another key', async () => {
    await cutHost(rig.lab.directory, 'w2');
    const knownHosts = rig.path('known_hosts');
    writeFileSync(knownHosts, `${rig.address('w1')} ${await rig.on('cp1', 'cat /etc/ssh/ssh_host_ed25519_key.pub')}\n`);
    const { exitCode, stderr } = await rig.kubewright([
      'apply',
      '--yes',
      '--set',
      'timeouts.connect=2s',
      '--set',
      `ssh.options={UserKnownHostsFile: ${knownHosts}, StrictHostKeyChecking: "no"}`,
    ]);
    await mendHost(rig.lab.directory, 'w2');
    expect(exitCode).toBe(2);
    expect(stderr).toMatch(/w1.*host-key-changed[^]*w2.*host-unreachable/);
    expect(stderr.split('\n').length).toBeLessThan(24);
    // cp1's key was new, and is accepted.
    expect(readFileSync(knownHosts, 'utf8').trim().split('\n')).toHaveLength(2);
  });
});

describe('a user with a sudo password, behind a bastion', () => {
  it('is told of a missing or wrong password after a single try', async () => {
    const banner = 'echo Welcome; echo Be careful >&2';
    const setUp = `echo 'ops ALL=(ALL) ALL' >/etc/sudoers.d/$(basename $(grep -l ^ops /etc/sudoers.d/*)); chpasswd; echo '${banner}' >/home/ops/.bashrc`;
    await Promise.all(NODES.map((host) => rig.on(host, setUp, `ops:${SUDO_PASSWORD}\n`)));
    // The nodes forward nothing, and take ops only from the bastion, which takes only a password and runs no command.
    const sshd = (lines: string) => `printf '${lines}' >/etc/ssh/sshd_config.d/0.conf; systemctl restart ssh`;
    await everywhere(sshd(`AllowTcpForwarding no\\nAllowUsers root ops@${rig.address('spare1')}\\n`));
    await rig.on(
      'spare1',
      `chpasswd; usermod -s /usr/sbin/nologin ops; ${sshd('PasswordAuthentication yes\\nPubkeyAuthentication no\\nPort 22\\nPort 2222\\n')}`,
      `ops:${LOGIN_PASSWORD}\n`,
    );
    rig.edit({
      ssh: { user: 'ops', bastion: { address: rig.address('spare1'), port: 2222, password: LOGIN_PASSWORD } },
    });

    expect(await codesOf()).toEqual(NODES.map((host) => `${host} sudo-password-needed`));
    expect(await codesOf('--set', 'ssh.sudoPassword=wrong')).toEqual(
      NODES.map((host) => `${host} sudo-password-wrong`),
    );
    expect(await rig.on('w1', 'journalctl -o cat -t sudo | grep -o "[0-9] incorrect password"')).toBe(
      '1 incorrect password',
    );
    rig.edit({ ssh: { sudoPassword: { env: 'THE_PASSWORD' } } });
    rig.env = { ...rig.env, THE_PASSWORD: SUDO_PASSWORD, KUBEWRIGHT_CACHE_DIR: rig.path('cache') };
    await rig.on(
      'w2',
      'iptables -N MINE; iptables -A INPUT -j MINE; iptables -A MINE -p tcp --dport 9 -j DROP; install /bin/true /usr/local/bin/kubectl',
    );
    blank = await states();
  });

  it('gets the real cause of a bad checksum, a missing image and swap that stays on', async () => {
    const runc = join(rig.lab.mirror.directory, 'github.com/opencontainers/runc/releases/download/v1.1.5/runc.amd64');
    copyFileSync(runc, rig.path('runc'));
    appendFileSync(runc, 'x');
    const swaps = rig.lab.hosts.find(({ name }) => name === 'w2')!.swapsFile;
    const noSwap = readFileSync(swaps);
    appendFileSync(swaps, '/swapfile file 1024 0 -2\n');
    await rig.on(
      'w1',
      `systemd-run -q -u holder perl -e 'open F, ">>", "/var/lib/dpkg/lock-frontend"; $l = pack("sx30", 1); fcntl(F, 7, $l) or die; sleep'`,
    );

    const first = rig.start(['apply']);
    await first.reaches(/^w1\/packages$/, 'retrying');
    await rig.on('w1', 'systemctl stop holder');
    expect((await first.child).exitCode).toBe(1);
    const errors = Object.fromEntries(
      first
        .lines()
        .flatMap(({ state, id, error }) => (state === 'failed' || state === 'retrying' ? [[id, error]] : [])),
    );
    expect(errors).toEqual({
      'fetch-runc-1.1.5-amd64': expect.objectContaining({ code: 'checksum-mismatch' }),
      'w1/packages': expect.objectContaining({ code: 'package-lock', message: expect.stringContaining('perl') }),
      'w2/os': expect.objectContaining({ message: expect.stringContaining('Swap is on') }),
    });
    expect(first.lines()).toContainEqual(expect.objectContaining({ id: 'w1/packages', state: 'done' }));
    copyFileSync(rig.path('runc'), runc);
    writeFileSync(swaps, noSwap);

    const { exitCode, stderr } = await rig.kubewright(['apply', '--yes', '--set', 'versions.etcd=3.5.99']);
    expect([exitCode, stderr]).toEqual([
      1,
      expect.stringMatching(/cp1.*image-pull-failed\n.*registry.k8s.io\/etcd:3.5.99-0 cannot be pulled/),
    ]);
    expect(stderr.split('\n').length).toBeLessThan(24);
  });

  it('gets the reason why a kubelet will not start', async () => {
    // The install that follows must not keep this try's RSA keys.
    const sets = ['--set', 'kubernetes.kubelet.args.no-such-flag=1', '--set', 'kubernetes.keyAlgorithm=RSA-2048'];
    const waiver = ['--set', 'preflight.waive=[unknown-flag, SystemVerification]'];
    const { exitCode, error } = await rig.change(['apply', ...sets, ...waiver]);
    expect(exitCode).toBe(1);
    expect(error).toMatchObject({
      code: 'kubelet-unhealthy',
      host: 'cp1',
      message: expect.stringContaining('unknown flag: --no-such-flag'),
    });
  });

  it('locks out a second writer, and finishes after SIGKILL without repeating work', async () => {
    rig.setHosts({
      cp1: ['control-plane'],
      w1: { roles: ['worker'], labels: { tier: 'web' } },
      w2: { roles: ['worker'], taints: ['slow=yes:PreferNoSchedule'] },
    });
    const first = rig.start(['apply']);
    await first.reaches(/^cp1\/init$/);
    const second = await rig.change(['reset']);
    expect([second.exitCode, second.error]).toMatchObject([
      2,
      { code: 'locked', message: expect.stringContaining(`process ${first.child.pid}`) },
    ]);
    const finished = await first.kill();

    finished.push(...(await rig.killDuring(['apply'], /^w1\/join$/, 'w1')));
    const { started } = await rig.succeed(['apply']);
    // Each kill leaves a new token to revoke.
    expect(started.filter((id) => finished.includes(id) && !/\/ready$|^revoke-tokens$/.test(id))).toEqual([]);
    expect(started).not.toContain('cp1/init');
    expect(await rig.nodes()).toEqual(READY);
    await rig.expectConverged();
  });
});

describe('the installed cluster', () => {
  it('serves a Service by its name across nodes, with labels and taints, and keeps no join token', async () => {
    await deployWeb(rig, 'web', 1, 'w2');
    await expectServiceReachable(rig, 'web', 'w1');
    expect(await rig.kubectl('get nodes -l tier=web -o name')).toBe('node/w1');
    expect(await rig.kubectl('get nodes -o jsonpath={.items[*].spec.taints[*].key}')).toBe(
      'node-role.kubernetes.io/control-plane slow',
    );
    expect(await rig.kubectl('get secrets -A -o name')).toBe('');
    expect(await rig.on('w1', 'grep resolvConf /etc/kubewright/kubelet.conf.d/*')).toContain(
      '/run/systemd/resolve/resolv.conf',
    );
  });

  it('gives a kubeconfig that works and a healthy status', async () => {
    const { stdout } = await rig.kubewright(['kubeconfig']);
    expect(
      await rig.on(
        'w1',
        'cat >/tmp/kubeconfig; kubectl --kubeconfig /tmp/kubeconfig --cache-dir /tmp/cache get --raw /readyz',
        stdout,
      ),
    ).toBe('ok');
    expect(JSON.parse((await rig.kubewright(['status', '-o', 'json'])).stdout)).toMatchObject({
      health: 'healthy',
      problems: [],
    });
  });

  it('passes a check, which names the rule that cuts off the pods of a node', async () => {
    expect(await checked(rig)).toEqual([]);
    await tryFault(rig, {
      name: 'pods are dropped',
      host: 'w2',
      inject: 'iptables -t raw -I PREROUTING -d 10.244.0.0/16 -j DROP',
      cause: /^w2: .*PREROUTING/,
    });
  });

  it("has ECDSA certificates, signs tokens with RSA, and never started HAProxy's own service", async () => {
    for (const name of ['ca', 'apiserver', 'etcd/server'])
      expect(await rig.on('cp1', `openssl x509 -noout -text -in /etc/kubernetes/pki/${name}.crt`)).toContain('P-256');
    expect(JSON.parse(await rig.kubectl('get --raw /openid/v1/jwks')).keys).toMatchObject([{ alg: 'RS256' }]);
    expect(await everywhere('systemctl is-enabled haproxy; journalctl -q -u haproxy')).toEqual(
      NODES.map(() => 'disabled'),
    );
  });

  it('fetched each file once, and left no password in a log or a command line', async () => {
    const downloads = readFileSync(rig.lab.mirror.accessLog, 'utf8').split('\n');
    expect(downloads.filter((line) => line.includes('/kubelet '))).toHaveLength(1);
    const runs = rig.path('state/runs');
    const logs = [
      ...readdirSync(runs).map((name) => readFileSync(join(runs, name), 'utf8')),
      ...(await everywhere('journalctl -o cat')),
    ].join('\n');
    expect(logs).toContain('cp1/init');
    expect(await rig.on('cp1', 'ls /run/kubewright')).not.toContain('.yaml');
    expect(logs).not.toMatch(/s3cret|l0gin|PRIVATE KEY|\b[a-z0-9]{6}\.[a-z0-9]{16}\b(?!\.)/);
    expect((await execa('pgrep', ['-af', `ssh .*${rig.lab.sshConfig}`], { reject: false })).stdout).toBe('');
  });

  it('keeps the programs that were whole when a transfer was cut off, and no others', async () => {
    const sizes = { first: 2 ** 20 + 7, second: 5, third: 2 ** 20 };
    const total = sizes.first + sizes.second + sizes.third;
    const names = Object.keys(sizes);
    const script = sh`PATHS=(${names.map((name) => `./${name}`)}) SIZES=(${Object.values(sizes)})\n`;
    for (const [length, whole] of [
      [0, 0],
      [sizes.first - 1, 0],
      [sizes.first, 1],
      [total - 1, 2],
      [total, 3],
    ]) {
      const listing = await rig.on(
        'w2',
        sh`cd "$(mktemp -d -p /run)"; head -c ${length} /dev/zero | bash -euo pipefail -c ${script + hostAsset('receive.sh')}
          echo $?; LC_ALL=C ls -A | sed 's/\\.[0-9]*$//'; rm -r "$PWD"`,
      );
      const kept = names.slice(0, whole);
      const marks = kept.map((name) => `.${name}.${sizes[name]}`);
      expect(listing.split('\n')).toEqual([whole === 3 ? '0' : '1', ...marks, ...kept]);
    }
  });

  it('shows a hand edit as a diff, and repairs just that', async () => {
    const others = await Promise.all(['cp1', 'w2'].map((host) => rig.processes(host)));
    await rig.on('w1', 'sed -i "s/SystemdCgroup = true/SystemdCgroup = false/" /etc/containerd/config.toml');
    expect((await rig.plan()).steps).toMatchObject([
      {
        host: 'w1',
        restarts: ['containerd'],
        diff: expect.stringContaining('-SystemdCgroup = false\n+SystemdCgroup = true'),
      },
      { id: 'w1/check' },
    ]);
    expect((await rig.succeed(['apply'])).done).toEqual(['w1/update', 'w1/check']);
    expect(await Promise.all(['cp1', 'w2'].map((host) => rig.processes(host)))).toEqual(others);
    await rig.expectConverged();
  });

  it("shows an edit to kubeadm's kubelet configuration, which an upgrade would lose, and undoes it", async () => {
    await rig.on('w2', 'echo "maxPods: 9" >>/var/lib/kubelet/config.yaml');
    expect((await rig.plan()).steps).toMatchObject([
      { host: 'w2', restarts: ['kubelet'], diff: expect.stringContaining('-maxPods: 9') },
      { id: 'w2/check' },
    ]);
    await rig.succeed(['apply']);
    await rig.expectConverged();
  });

  it('repairs a deleted program, a stopped service and a changed sysctl', async () => {
    await rig.on(
      'w2',
      'rm /opt/kubewright/runc-*/runc; systemctl stop kubewright-api-proxy; sysctl -qw net.ipv4.ip_forward=0',
    );
    expect((await rig.kubewright(['status'])).exitCode).toBe(1);
    expect((await rig.succeed(['apply'])).done).toEqual(expect.arrayContaining(['w2/os', 'w2/api-proxy', 'w2/update']));
    await rig.expectConverged();
  });

  it('takes add-ons: Traefik by Helm serves an Ingress, and a selector that matches nothing is named', () =>
    addonsScenario(rig));

  it('comes back by itself after all hosts restart, and turns swap off again', async () => {
    // The lab may not call swapoff, so a stand-in shows that the boot does.
    await rig.on(
      'w2',
      String.raw`printf '#!/bin/sh\nprintf "Filename\\n" >/proc/swaps; touch /tmp/swapoff-ran\n' >/usr/local/sbin/swapoff; chmod +x /usr/local/sbin/swapoff; echo /swapfile file 1 0 -2 >>/proc/swaps`,
    );
    await rig.on(
      'w1',
      'cp /root/resolv.conf /etc/resolv.conf; echo "C /run/systemd/resolve/resolv.conf 644 - - - /root/resolv.conf" >/etc/tmpfiles.d/resolved.conf',
    );
    await Promise.all(NODES.map((host) => restartHost(rig.lab.directory, host)));
    await eventually(
      async () =>
        (await rig.ssh('cp1', 'kubectl --kubeconfig /etc/kubernetes/admin.conf get serviceaccount default')).exitCode,
    ).toBe(0);
    await expectServiceReachable(rig, 'web', 'w1');
    expect(await rig.nodes()).toEqual(READY);
    expect(await rig.on('w2', 'wc -l </proc/swaps; rm /tmp/swapoff-ran /usr/local/sbin/swapoff')).toBe('1');
    await rig.on('w1', 'rm /etc/tmpfiles.d/resolved.conf');
  });
});

describe('reset', () => {
  it('stops at a busy mount and deletes nothing through it', async () => {
    await rig.on('w2', 'iptables -N MINE; iptables -A INPUT -j MINE; iptables -A MINE -p tcp --dport 9 -j DROP');
    // What Calico with BGP, Flannel and Cilium leave, beside a table of the administrator's.
    await rig.on(
      'w2',
      `nft add table inet mine; for table in 'ip calico' 'arp calico-arp' 'ip flannel-ipv4'; do nft add table $table; done
      for chain in cali-FORWARD FLANNEL-FWD CILIUM_FORWARD; do iptables -N $chain; iptables -A FORWARD -j $chain; done
      ip link add cilium_host type veth peer cilium_net; ip link add flannel-v6.1 type bridge
      mkdir -p /run/calico; touch /run/calico/bird.ctl; ip route add blackhole 10.244.200.0/26 proto bird`,
    );
    const volume = '/var/lib/kubelet/pods/x/volumes/data';
    await rig.on(
      'w1',
      `mkdir -p /tmp/data ${volume}; echo precious >/tmp/data/file; mount --bind /tmp/data ${volume}; systemd-run -q -u user -p WorkingDirectory=${volume} sleep infinity`,
    );
    const { exitCode, error, done } = await rig.change(['reset']);
    expect([exitCode, error]).toMatchObject([1, { code: 'mount-busy', host: 'w1', evidence: [volume] }]);
    expect(done.sort()).toEqual(['backup', 'cp1/reset', 'w2/reset']);
    expect(await rig.on('w1', 'cat /tmp/data/file; systemctl stop user')).toBe('precious');
    expect(await codesOf()).toContain('w1 reset-unfinished');
  });

  it('finishes with the API gone, and leaves the hosts as they were', async () => {
    expect((await rig.succeed(['reset'])).done).toEqual(['w1/reset']);
    expect(await rig.on('w1', 'cat /tmp/data/file')).toBe('precious');
    await rig.on('w2', 'nft delete table inet mine');
    const changed = (await states()).flatMap((after, index) =>
      differences(blank[index]!, after, true).map((line) => `${NODES[index]} ${line}`),
    );
    // The test itself rewrote w1's resolver, and a boot rewrites the others'.
    expect(changed.filter((line) => !line.includes('/etc/resolv.conf'))).toEqual([]);
    expect((await rig.succeed(['reset'])).started).toEqual([]);
  });
});
