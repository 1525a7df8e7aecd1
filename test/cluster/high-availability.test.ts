import { readdirSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { stopHost, wipeHost } from '../../src/lab/index.js';
import { pollApi, pollService } from '../support/clients.js';
import { eventually, useRig } from '../support/rig.js';
import { budget, deployWeb, expectServiceReachable } from '../support/workloads.js';

const [CP, WORKER] = [['control-plane'], ['worker']];
const ALL = { cp1: CP, cp2: CP, cp3: CP, w1: WORKER, w2: WORKER };

const rig = useRig({ controlPlanes: 3, workers: 2, kubernetes: ['1.33.4', '1.34.3'] });
const status = async () => JSON.parse((await rig.kubewright(['status', '-o', 'json'])).stdout);
const members = async () => (await status()).etcd.members.map(({ name, health }) => `${name} ${health}`).sort();
const backends = (host: string) =>
  rig.on(host, 'awk \'$1 == "server" { print $2 }\' /etc/kubewright/haproxy.cfg | xargs');
const apiServerOf = (host: string) => rig.on(host, 'pgrep -x kube-apiserver');
const refusal = async (...args: string[]) => {
  const { exitCode, error, started } = await rig.change(args);
  expect([exitCode, started]).toEqual([2, []]);
  return error!;
};

describe('growing', () => {
  it('adds a worker without changing a process elsewhere, also behind a proxy setting', async () => {
    rig.edit({
      proxy: { http: 'http://127.0.0.1:9', noProxy: [rig.lab.subnet, new URL(rig.lab.mirror.url).hostname] },
    });
    rig.setHosts({ cp1: CP, w1: WORKER });
    await rig.succeed(['apply']);
    await rig.kubectl('-n kube-system rollout status deployment/coredns');
    const before = await Promise.all(['cp1', 'w1'].map((host) => rig.processes(host)));
    const logins = async () => Number(await rig.on('w1', 'journalctl -u ssh -o cat | grep -c Accepted'));
    const loginsBefore = await logins();

    rig.setHosts({ cp1: CP, w1: WORKER, w2: WORKER });
    expect((await refusal('apply', '--limit', 'w9')).code).toBe('limit-no-match');
    await rig.succeed(['apply', '--limit', rig.address('w2')]);
    expect(await logins()).toBe(loginsBefore + 1);
    expect(await Promise.all(['cp1', 'w1'].map((host) => rig.processes(host)))).toEqual(before);
    await rig.expectConverged();
  });

  it('grows from one control plane to three, with new hosts listed first and etcd frozen on the way', async () => {
    rig.setHosts({ cp3: CP, cp2: CP, cp1: CP, w1: WORKER, w2: WORKER });
    const ca = await rig.on('cp1', 'cat /etc/kubernetes/pki/ca.crt');
    const run = rig.start(['apply']);
    await run.reaches(/^cp3\/images$/, 'done');
    await rig.on('cp1', 'pkill -STOP -x etcd');
    const retry = await run.seen(({ state }) => state === 'retrying');
    await rig.on('cp1', 'pkill -CONT -x etcd');
    expect(retry).toMatchObject({ id: 'cp3/join' });
    expect((await run.child).exitCode, JSON.stringify(run.lines().at(-1))).toBe(0);

    const joins = run.lines().filter(({ id, state }) => /^cp.\/join$/.test(id ?? '') && state !== 'retrying');
    expect(joins.map(({ id, state }) => `${id} ${state}`)).toEqual([
      'cp3/join started',
      'cp3/join done',
      'cp2/join started',
      'cp2/join done',
    ]);
    expect(await members()).toEqual(['cp1 healthy', 'cp2 healthy', 'cp3 healthy']);
    expect(await backends('w1')).toBe('cp1 cp2 cp3');
    expect(await rig.on('cp2', 'cat /etc/kubernetes/pki/ca.crt')).toBe(ca);
    expect(await rig.kubectl('get secrets -A -o name')).toBe('');
    rig.setHosts(ALL);
    await rig.expectConverged();
  });
});

describe('upgrading', () => {
  it('refuses what cannot work, before any change', async () => {
    await deployWeb(rig, 'web', 2);
    await rig.create(budget('web', 2));
    await rig.kubectl('wait --for=jsonpath={.status.currentHealthy}=2 pdb/web');
    const upgrade = ['apply', '--set', 'kubernetes.version=1.34.3'];
    expect(await refusal(...upgrade)).toMatchObject({
      code: 'drain-blocked',
      message: expect.stringContaining('default/web'),
    });
    await rig.create(budget('web', 1));
    expect(await refusal(...upgrade, '--limit', 'w1')).toMatchObject({
      code: 'version-skew',
      next: expect.stringContaining('cp1, cp2, cp3'),
    });
    expect((await refusal('apply', '--set', 'kubernetes.version=1.32.3')).code).toBe('downgrade');
    expect((await refusal('apply', '--set', 'network.services=10.112.0.0/16')).code).toBe('immutable-setting');
  });

  it('rolls a bad API server flag back on the first control plane, and never reaches the second', async () => {
    const others = await Promise.all(['cp2', 'cp3'].map(apiServerOf));
    const { exitCode, error, started } = await rig.change([
      'apply',
      '--set',
      'kubernetes.apiServer.args.no-such-flag=1',
      '--set',
      'preflight.waive=[unknown-flag]',
    ]);
    expect([exitCode, started]).toEqual([1, ['cp1/control-plane']]);
    expect(error).toMatchObject({
      host: 'cp1',
      message: expect.stringContaining('unknown flag: --no-such-flag'),
      next: expect.stringContaining('rolled back and is healthy'),
    });
    expect(await Promise.all(['cp2', 'cp3'].map(apiServerOf))).toEqual(others);
    // cp1's kubelet reports through its own API server, so its pods may have been marked not ready meanwhile.
    await eventually(async () => (await rig.plan()).steps).toEqual([]);
  });

  it('goes from 1.33 to 1.34 through a SIGKILL, with no failed request and no gap in the API', async () => {
    // A flag that later kubelets refuse, where kubeadm leaves its own.
    await rig.on(
      'w1',
      `echo 'KUBELET_KUBEADM_ARGS="--register-schedulable --container-runtime-endpoint=unix:///run/containerd/containerd.sock"' >/var/lib/kubelet/kubeadm-flags.env`,
    );
    const serial = () =>
      rig.on('cp3', 'openssl s_client -connect 127.0.0.1:6443 </dev/null 2>/dev/null | openssl x509 -noout -serial');
    const oldSerial = await serial();
    const [stopApi, stopService] = [pollApi(rig, 'w2'), await pollService(rig, 'cp2', 'web')];
    rig.edit({ kubernetes: { version: '1.34.3', kubelet: { config: { maxPods: 77 } } } });

    // w1's new kubelet is held at its start, so that the kill comes in the middle of that step.
    const hold = '[Service]\nExecStartPre=/bin/sh -c "touch /tmp/held; until test -e /tmp/go; do sleep 0.1; done"\n';
    await rig.on(
      'w1',
      'install -D /dev/stdin /run/systemd/system/kubelet.service.d/hold.conf && systemctl daemon-reload',
      hold,
    );
    const run = rig.start(['apply']);
    await run.reaches(/^w1\/update$/);
    await rig.on('w1', 'timeout 60 sh -c "until test -e /tmp/held; do sleep 0.1; done"');
    const finished = await run.kill();
    await rig.on('w1', 'touch /tmp/go');
    expect(await rig.nodes()).toMatchObject({ w1: expect.stringContaining('SchedulingDisabled'), w2: 'Ready v1.33.4' });
    const { started } = await rig.succeed(['apply']);
    const [api, service] = await Promise.all([stopApi(), stopService()]);
    console.log('During the upgrade:', { api, service });

    expect(started.filter((id) => finished.includes(id))).toEqual([]);
    expect(service.failures).toBe(0);
    expect(api.longestGapSeconds).toBeLessThanOrEqual(2);
    expect(Object.values(await rig.nodes())).toEqual(Array(5).fill('Ready v1.34.3'));
    expect(await rig.kubectl('get nodes -o jsonpath={.items[*].status.capacity.pods}')).toBe('77 77 77 77 77');
    expect(await rig.kubectl('-n kube-system get ds kube-proxy -o jsonpath={..image}')).toBe(
      'registry.k8s.io/kube-proxy:v1.34.3',
    );
    expect(await serial()).not.toBe(oldSerial);
    expect(readdirSync(rig.path('state/snapshots'))).toEqual([expect.stringMatching(/before-1.34.3.db$/)]);
    expect(await rig.on('cp2', 'ls /var/backups/kubewright')).toMatch(/^\S+-cp2-\w+-before-1.34.3.backup$/);
    await rig.expectConverged();
  });

  it('rolls a kubelet that will not start back, and stops there', async () => {
    const before = await rig.processes('w2');
    const { exitCode, error, started } = await rig.change([
      'apply',
      '--limit',
      'worker',
      '--set',
      'kubernetes.kubelet.config.imageGCHighThresholdPercent=200',
    ]);
    expect([exitCode, started]).toEqual([1, ['w1/update']]);
    expect(error).toMatchObject({
      code: 'kubelet-unhealthy',
      message: expect.stringContaining('imageGCHighThresholdPercent'),
      next: expect.stringContaining('rolled back and is healthy'),
    });
    expect(await rig.processes('w2')).toBe(before);
    await rig.expectConverged();
  });
});

describe('losing and removing hosts', () => {
  it('works on without the first control plane', async () => {
    await stopHost(rig.lab.directory, 'cp1');
    rig.admin = 'cp2';
    rig.edit({ timeouts: { connect: '2s' } });
    rig.setHosts({ ...ALL, w1: { roles: WORKER, labels: { while: 'down' } } });
    expect((await rig.succeed(['apply'])).done).toContain('w1/marks');
    await deployWeb(rig, 'later', 1, 'w1');
    expect((await rig.kubewright(['kubeconfig'])).stdout).toContain(`https://${rig.address('cp2')}:6443`);
    expect((await status()).problems).toContainEqual(
      expect.objectContaining({ code: 'host-unreachable', host: 'cp1' }),
    );
  });

  it('refuses to lose the quorum, and removes a dead host only by force', async () => {
    expect((await refusal('remove', 'cp2')).code).toBe('etcd-quorum');
    expect((await refusal('reset', '--limit', 'cp3')).code).toBe('etcd-quorum');
    expect((await refusal('remove', 'cp1')).next).toContain('--force');
    await rig.succeed(['remove', '--force', rig.address('cp1')]);
    expect(await members()).toEqual(['cp2 healthy', 'cp3 healthy']);
    expect(await backends('w2')).toBe('cp2 cp3');
  });

  it('replaces it under the same name', async () => {
    await wipeHost(rig.lab.directory, 'cp1');
    await rig.succeed(['apply']);
    expect(await members()).toEqual(['cp1 healthy', 'cp2 healthy', 'cp3 healthy']);
    rig.admin = 'cp1';
  });

  it('names the budget that holds a drain up, and takes its cordon back', async () => {
    // With a pod that can never be ready, the budget blocks only once the drain is under way.
    await rig.create(budget('later', 2));
    await rig.kubectl(
      `run stuck -l app=later --image=busybox:lab --overrides='{"spec":{"nodeSelector":{"no":"node"}}}'`,
    );
    await rig.kubectl('wait --for=jsonpath={.status.expectedPods}=2 pdb/later');
    const { exitCode, error } = await rig.change(['remove', 'w1', '--set', 'upgrade.drain.timeout=3s']);
    expect([exitCode, error]).toMatchObject([
      1,
      { code: 'drain-blocked', message: expect.stringContaining('default/later') },
    ]);
    expect((await rig.nodes()).w1).toBe('Ready v1.34.3');
    await rig.kubectl('delete pdb/later deployment/later pod/stuck --wait=false');
  });

  it('shrinks to the one new control plane, only when asked to prune, and through a SIGKILL', async () => {
    rig.setHosts({ cp1: CP, w1: WORKER, w2: WORKER });
    expect((await rig.plan()).warnings.filter(({ code }) => code === 'not-in-file')).toHaveLength(2);
    await rig.succeed(['apply']);
    expect(await members()).toHaveLength(3);

    await rig.killDuring(['apply', '--prune'], /^cp2\/reset$/, 'cp2');
    await rig.succeed(['apply', '--prune']);
    expect(await members()).toEqual(['cp1 healthy']);
    expect(await backends('w1')).toBe('cp1');
    expect(await rig.on('cp3', 'ls -d /etc/kubernetes /var/lib/etcd /var/lib/kubewright 2>/dev/null; true')).toBe('');
    expect((await refusal('remove', 'cp1')).code).toBe('last-control-plane');
    await eventually(() => rig.nodes()).toEqual({ cp1: 'Ready v1.34.3', w1: 'Ready v1.34.3', w2: 'Ready v1.34.3' });
    await expectServiceReachable(rig, 'web', 'w1');
    await rig.expectConverged();
  });

  it('makes no new cluster beside workers that belong to the old one, and takes them back from a backup', async () => {
    await rig.succeed(['etcd', 'backup', '--to', rig.path('backup')]);
    await wipeHost(rig.lab.directory, 'cp1');
    expect((await refusal('apply', '--limit', 'cp1')).code).toBe('cluster-survivors');
    await rig.succeed(['etcd', 'restore', rig.path('backup')]);
    expect(await rig.nodes()).toEqual({ cp1: 'Ready v1.34.3', w1: 'Ready v1.34.3', w2: 'Ready v1.34.3' });
    await expectServiceReachable(rig, 'web', 'w1');
    await rig.expectConverged();
  });
});
