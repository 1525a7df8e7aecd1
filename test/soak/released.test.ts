import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { beforeAll, describe, expect, it } from 'vitest';
import { deployServers, expectConnected } from '../support/pod-traffic.js';
import { useRig } from '../support/rig.js';

const RELEASE = '0ce96c0';
const CHECKOUT = fileURLToPath(new URL('../..', import.meta.url));
const HOSTS = ['cp1', 'w1'];

const rig = useRig({ controlPlanes: 1, workers: 1 });

beforeAll(async () => {
  const cwd = rig.path('release');
  mkdirSync(cwd);
  await execa('git', ['archive', RELEASE], { cwd: CHECKOUT, buffer: false }).pipe('tar', ['x'], { cwd });
  symlinkSync(join(CHECKOUT, 'node_modules'), join(cwd, 'node_modules'));
  await execa('npm', ['run', 'build'], { cwd });
});

async function released(...args: string[]) {
  const main = rig.path('release/dist/bin/kubewright.js');
  await execa(process.execPath, [main, ...args], { cwd: rig.lab.directory, env: rig.env });
}

const containers = () =>
  Promise.all(
    HOSTS.map((host) => rig.on(host, 'ctr -n k8s.io tasks ls | sort; pgrep -x kubelet; pgrep -x containerd')),
  );

describe(`what ${RELEASE} made`, () => {
  it('is a cluster that takes an apply with no restart of a pod, a kubelet or a runtime', async () => {
    rig.edit({ artifacts: { images: ['busybox:lab'] }, etcd: { backup: { schedule: 'yearly' } } });
    await released('apply', '--yes');
    const servers = await deployServers(rig);
    await released('etcd', 'backup', '--to', rig.path('old.backup'));
    const arch = process.arch === 'arm64' ? 'arm64' : 'amd64';
    await released('bundle', 'create', '--to', rig.path('old.tar'), '--arch', arch);
    const before = await containers();
    expect((await rig.plan()).steps.flatMap(({ restarts = [] }) => restarts)).toEqual([]);
    await rig.succeed(['apply']);
    expect(await containers()).toEqual(before);
    await expectConnected(rig, servers);
    await rig.expectConverged();
  });

  it('has run logs that open', async () => {
    const { runs, warnings } = JSON.parse((await rig.kubewright(['runs', 'list', '-o', 'json'])).stdout);
    expect([runs.length, warnings]).toEqual([3, []]);
    for (const { id } of runs) expect((await rig.kubewright(['runs', 'show', id])).exitCode).toBe(0);
  });

  it('has a backup and a bundle from which the cluster is built again', async () => {
    await rig.succeed(['reset']);
    const offline = { KUBEWRIGHT_CACHE_DIR: rig.path('empty-cache') };
    const bundle = ['--set', `artifacts.bundle=${rig.path('old.tar')}`];
    await rig.succeed(['etcd', 'restore', rig.path('old.backup'), ...bundle], offline);
    expect(await rig.kubectl('get daemonset server -o name')).toBe('daemonset.apps/server');
    await rig.expectConverged();
  });
});
