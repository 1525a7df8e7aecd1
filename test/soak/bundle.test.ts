import { copyFileSync, rmSync, statSync, truncateSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { stopService } from '../../src/lab/index.js';
import { useRig } from '../support/rig.js';
import { deployWeb } from '../support/workloads.js';

const rig = useRig({ controlPlanes: 1, workers: 0, kubernetes: ['1.33.4', '1.34.3'] });
/** An empty cache, so that every file must come from the bundle. */
const offline = (): Record<string, string> => ({ KUBEWRIGHT_CACHE_DIR: rig.path('cache') });
const pinned = (): Promise<string> =>
  rig.on('cp1', `ctr -n k8s.io images ls -q 'labels."io.cri-containerd.pinned"==pinned'`);

async function expectRefused(code: string, ...args: string[]): Promise<string> {
  const { exitCode, error, started, all } = await rig.change(['apply', ...args], offline());
  expect({ exitCode, code: error?.code, started }, all).toEqual({ exitCode: 2, code, started: [] });
  expect(await rig.on('cp1', 'ls -d /var/lib/kubewright /opt/kubewright 2>/dev/null || true')).toBe('');
  return error!.message;
}

describe('a cluster without internet', () => {
  it('gets a bundle for both versions', async () => {
    const file = rig.path('bundle.tar');
    rig.edit({ artifacts: { images: ['busybox:lab'] } });
    const options = ['--from', '1.33.4', '--set', 'kubernetes.version=1.34.3', '-o', 'json'];
    const arch = process.arch === 'arm64' ? 'arm64' : 'amd64';
    const created = await rig.kubewright(['bundle', 'create', '--to', file, '--arch', arch, ...options]);
    expect(created.exitCode, created.all).toBe(0);
    const verified = await rig.kubewright(['bundle', 'verify', file, '-o', 'json']);
    expect(JSON.parse(verified.stdout)).toMatchObject({ ok: true, kubernetes: ['1.33.4', '1.34.3'] });
    rig.edit({ artifacts: { bundle: '../bundle.tar' } });
  });

  it('is told which package the host lacks', async () => {
    expect(await expectRefused('bundle-packages')).toContain('haproxy');
    await rig.on('cp1', 'apt-get install -qy haproxy && systemctl disable --now haproxy');
    await stopService(rig.lab.directory, 'mirror');
    await stopService(rig.lab.directory, 'registry');
  });

  it('refuses a damaged or incomplete bundle before any change', async () => {
    const copy = rig.path('damaged.tar');
    copyFileSync(rig.path('bundle.tar'), copy);
    truncateSync(copy, statSync(copy).size - 4096);
    await expectRefused('bundle-damaged', '--set', `artifacts.bundle=${copy}`);
    rmSync(copy);
    expect(await expectRefused('bundle-incomplete', '--set', 'versions.runc=1.0.0')).toContain('runc 1.0.0');
  });

  it('installs, and runs a listed image', async () => {
    await rig.succeed(['apply'], offline());
    expect(await rig.nodes()).toEqual({ cp1: 'Ready v1.33.4' });
    expect(await pinned()).toContain('docker.io/library/busybox:lab');
    await deployWeb(rig, 'web', 1);
    await rig.kubectl('delete deployment web --wait=false');
  });

  it('upgrades', async () => {
    rig.edit({ kubernetes: { version: '1.34.3' } });
    await rig.succeed(['apply'], offline());
    expect(await rig.nodes()).toEqual({ cp1: 'Ready v1.34.3' });
    expect(await pinned()).toContain('registry.k8s.io/kube-apiserver:v1.34.3');
    await rig.expectConverged();
  });
});
