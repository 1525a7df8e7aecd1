import { afterAll, describe, expect, it } from 'vitest';
import { cutHost, mendHost, restartHost, wipeHost } from '../../src/lab/index.js';
import { Crashes } from '../support/crashes.js';
import { deployServers, expectConnected } from '../support/pod-traffic.js';
import { useRig } from '../support/rig.js';
import { deployWeb, expectServiceReachable } from '../support/workloads.js';

const VERSIONS = ['1.31.4', '1.32.3', '1.33.4', '1.34.3'];
const [CP, WORKER] = [['control-plane'], ['worker']];

const rig = useRig({ controlPlanes: 2, workers: 1, kubernetes: VERSIONS });
const crashes = new Crashes(rig);
afterAll(() => console.table(crashes.counts));

/** A kind of step, and how many milliseconds into it the kill comes. */
type Kill = [RegExp, number?];

async function apply(operation: string, [step, afterMs]: Kill) {
  await crashes.survive(operation, ['apply'], step, afterMs);
  await rig.expectConverged();
}

async function remove(host: string, [step, afterMs]: Kill) {
  await crashes.survive('removal', ['remove', host], step, afterMs);
  rig.edit({ hosts: (rig.spec.hosts as { name: string }[]).filter(({ name }) => name !== host) });
  await rig.expectConverged();
}

async function reset(afterMs: number) {
  await crashes.survive('reset', ['reset'], /^cp1\/reset$/, afterMs);
  expect((await rig.succeed(['reset'])).started).toEqual([]);
}

const freshCache = (name: string) => (rig.env.KUBEWRIGHT_CACHE_DIR = rig.path(`cache-${name}`));

describe('SIGKILL during an install, then during each of its upgrades, then during its reset', () => {
  const rounds: [Kill, Kill[]][] = [
    [
      [/^fetch-kubelet/, 300],
      [
        [/^fetch-kubelet/, 300],
        [/^w1\/stage$/, 700],
        [/^cp1\/images$/, 700],
      ],
    ],
    [
      [/^cp1\/control-plane$/, 100],
      [[/^snapshot$/], [/^cp1\/drain/], [/^cp1\/control-plane$/, 3000]],
    ],
    [
      [/^cp1\/init$/, 3000],
      [[/^cp1\/uncordon$/], [/^settings$/, 300], [/^kube-proxy$/, 1000]],
    ],
    [[/^settings$/], [[/^w1\/update$/, 500]]],
    [[/^network$/], []],
    [[/^kube-proxy$/, 200], []],
    [[/^dns$/, 600], []],
  ];
  it.each(rounds.map((round, index) => [...round, index] as const))(
    'install at %s, upgrades at %s',
    async (install, upgrades, index) => {
      if (index === 0) freshCache('own');
      rig.setHosts(upgrades.length > 0 ? { cp1: CP, w1: WORKER } : { cp1: CP });
      rig.edit({ kubernetes: { version: VERSIONS.at(-1 - upgrades.length) } });
      await apply('install', install);
      for (const [done, kill] of upgrades.entries()) {
        rig.edit({ kubernetes: { version: VERSIONS.at(done - upgrades.length) } });
        await apply('upgrade', kill);
      }
      expect(new Set(Object.values(await rig.nodes()))).toEqual(new Set(['Ready v1.34.3']));
      await reset(index * 150);
    },
  );
});

describe('SIGKILL while a host is installed, then while it is removed', () => {
  it('starts with one control plane, whose host restarts in the middle of kubeadm init', async () => {
    rig.setHosts({ cp1: CP });
    const run = rig.start(['apply']);
    await run.reaches(/^cp1\/init$/);
    await rig.on('cp1', 'timeout 120 sh -c "until pgrep -x etcd; do sleep 0.1; done"');
    await restartHost(rig.lab.directory, 'cp1');
    expect((await run.child).exitCode, JSON.stringify(run.lines().at(-1))).toBe(0);
    await rig.expectConverged();
  });

  const workerKills: [Kill, Kill?][] = [
    [[/^w1\/claim$/], [/^w1\/drain$/]],
    [
      [/^w1\/packages$/, 500],
      [/^w1\/reset$/, 200],
    ],
    [[/^w1\/os$/, 200], [/^w1\/delete-node$/]],
    [[/^w1\/api-proxy$/, 200]],
    [[/^w1\/containerd$/, 700]],
    [[/^w1\/kubelet$/, 700]],
    [[/^w1\/pod-network$/, 300]],
    [[/^w1\/images$/, 500]],
    [[/^w1\/join$/, 700]],
    [[/^w1\/marks$/]],
    [[/^w1\/ready$/, 100]],
  ];
  it.each(workerKills)('a worker at %s', async (install, removal) => {
    if (install[0].test('w1/packages')) await wipeHost(rig.lab.directory, 'w1');
    rig.setHosts({ cp1: CP, w1: WORKER });
    await apply('install', install);
    if (removal) await remove('w1', removal);
    else await rig.succeed(['remove', 'w1']);
  });

  it.each<[Kill, Kill]>([
    [
      [/^cp2\/join$/, 3000],
      [/^cp2\/retire$/, 500],
    ],
    [[/^cp2\/join$/], [/^cp2\/leave-etcd$/]],
    [[/^cp1\/api-proxy$/, 100], [/^cp1\/api-proxy-after-removal$/]],
  ])('a control plane at %s, its removal at %s', async (install, removal) => {
    rig.setHosts({ cp1: CP, cp2: CP });
    await apply('install', install);
    await remove('cp2', removal);
  });
});

describe('faults that a run outlives', () => {
  it('carries on when a connection is lost during a transfer, and stops cleanly at Ctrl-C', async () => {
    rig.setHosts({ cp1: CP, w1: WORKER });
    const run = rig.start(['apply']);
    await run.reaches(/^w1\/kubelet$/);
    await cutHost(rig.lab.directory, 'w1');
    const retry = await run.seen(({ state }) => state === 'retrying');
    await mendHost(rig.lab.directory, 'w1');
    expect(retry?.error?.code).toBe('connection-lost');
    await run.reaches(/^w1\/images$/);
    run.child.kill('SIGINT');
    expect((await run.child).exitCode).toBe(130);
    expect(run.lines()).toContainEqual(expect.objectContaining({ id: 'w1/join', state: 'skipped' }));
    await rig.succeed(['apply']);
    await rig.expectConverged();
    await rig.succeed(['reset']);
  });
});

describe('an upgrade over several minor versions', () => {
  it('goes from 1.31 to 1.34 in one command, one minor at a time, and keeps its settings', async () => {
    rig.edit({
      kubernetes: { version: '1.31.4', scheduler: { args: { v: 1 } }, kubelet: { config: { maxPods: 50 } } },
    });
    await rig.succeed(['apply']);
    await deployWeb(rig, 'web', 1);
    rig.edit({ kubernetes: { version: '1.34.3' } });
    const { done } = await rig.succeed(['apply']);
    expect(done.filter((id) => /control-plane|update/.test(id))).toEqual(
      ['-1.32.3', '-1.33.4', ''].flatMap((stage) => [`cp1/control-plane${stage}`, `w1/update${stage}`]),
    );
    expect(await rig.nodes()).toEqual({ cp1: 'Ready v1.34.3', w1: 'Ready v1.34.3' });
    expect(await rig.kubectl('get nodes -o jsonpath={.items[*].status.capacity.pods}')).toBe('50 50');
    expect(await rig.on('cp1', 'pgrep -a kube-scheduler')).toContain('--v=1');
    expect(await rig.on('w1', 'ls /opt/kubewright | grep kubelet')).toBe('kubelet-1.34.3');
    await expectServiceReachable(rig, 'web', 'cp1');
    await rig.expectConverged();
  });

  it('turns encryption on across two control planes, one of which restarts in the middle', async () => {
    rig.setHosts({ cp1: CP, cp2: CP, w1: WORKER });
    await rig.succeed(['apply']);
    await rig.kubectl('create secret generic kept --from-literal=a=b');
    rig.edit({ kubernetes: { encryption: {} } });
    expect((await rig.change(['apply', '--limit', 'cp1'])).error?.code).toBe('encryption-needs-all');
    const run = rig.start(['apply']);
    await run.reaches(/^cp2\/read-key$/);
    await rig.on(
      'cp2',
      'timeout 60 sh -c "until grep -q encryption /etc/kubernetes/manifests/kube-apiserver.yaml; do sleep 0.1; done"',
    );
    run.child.kill('SIGKILL');
    await restartHost(rig.lab.directory, 'cp2');
    await rig.succeed(['apply']);
    for (const host of ['cp1', 'cp2'])
      expect(await rig.kubectl(`--server https://${rig.address(host)}:6443 get secret kept -o name`)).toBe(
        'secret/kept',
      );
    await rig.expectConverged();
  });
});

describe('a power cut of the host at work', () => {
  type Cut = [host: string, step: string, afterMs?: number];

  async function cut(operation: string, args: string[], [host, step, afterMs]: Cut) {
    await crashes.surviveOutage(operation, args, host, new RegExp(`^(${host}/)?${step}$`), afterMs);
    await expectConnected(rig, await deployServers(rig));
    await rig.expectConverged();
  }

  async function startOver(version: string, hosts: Record<string, string[]>) {
    await rig.succeed(['reset', '--no-backup']);
    // The lab's own settings for kube-proxy stay.
    rig.spec.kubernetes = { kubeProxy: rig.spec.kubernetes.kubeProxy };
    rig.edit({ kubernetes: { version } });
    rig.setHosts(hosts);
    await rig.succeed(['apply']);
  }

  it.each<Cut[]>([
    [
      ['w1', 'stage', 300],
      ['cp1', 'control-plane', 12_000],
      ['w1', 'update', 500],
    ],
    [
      ['cp1', 'images', 500],
      ['cp1', 'snapshot', 200],
      ['cp1', 'drain'],
    ],
    [
      ['cp1', 'uncordon'],
      ['cp1', 'settings', 300],
      ['cp1', 'kube-proxy', 1000],
    ],
  ])('during upgrades: %j, %j, %j', async (...cuts) => {
    await startOver(VERSIONS[0]!, { cp1: CP, w1: WORKER });
    for (const [done, each] of cuts.entries()) {
      rig.edit({ kubernetes: { version: VERSIONS[done + 1] } });
      await cut('upgrade', ['apply'], each);
    }
  });

  it.each<Cut>([
    ['cp1', 'unpack', 300],
    ['cp1', 'stop-api', 300],
    ['cp1', 'swap-data', 200],
    ['cp1', 'start-etcd', 500],
    ['cp1', 'start-api', 2000],
    ['cp1', 'restored'],
    ['w1', 'resync', 300],
  ])('during a restore: %s at %s', async (...each) => {
    await rig.succeed(['etcd', 'backup', '--to', rig.path('cut.backup')]);
    await rig.kubectl('create configmap later');
    await cut('restore', ['etcd', 'restore', rig.path('cut.backup')], each);
    expect(await rig.kubectl('get configmaps -o name')).not.toContain('later');
  });

  it.each<Cut>([
    ['cp2', 'claim'],
    ['cp2', 'os', 200],
    ['cp2', 'containerd', 700],
    ['cp2', 'images', 500],
    ['cp2', 'join', 1000],
    ['cp2', 'join', 6000],
    ['cp2', 'marks'],
    ['cp2', 'ready', 100],
  ])("during a control plane's join: %s at %s", async (...each) => {
    rig.setHosts({ cp1: CP, cp2: CP, w1: WORKER });
    await cut('join', ['apply'], each);
    await rig.succeed(['remove', 'cp2']);
  });
});
