import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { execa } from 'execa';
import { expect, it } from 'vitest';
import { useRig } from '../support/rig.js';
import { fixture } from '../unit/formats/files.js';

const rig = useRig({ controlPlanes: 1, workers: 0 });

/** Notes each command line with the mark, until its input ends. The brackets keep it from finding itself. */
const WATCH = `while read -t 0.05; [ $? -gt 128 ]; do grep -has 'MARKE[D]' /proc/[0-9]*/cmdline | tr '\\0' ' '; done; echo watched`;

it('a marked secret in each setting that can hold one is in no output, log or command line', async () => {
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'own' }, stringData: { a: 'MARKED-manifest' } };
  writeFileSync(rig.path('secret.yaml'), JSON.stringify(secret));
  writeFileSync(rig.path('values.yaml'), 'other: MARKED-values-file');
  const registry = { headers: { Authorization: ['Bearer MARKED-header'] } };
  rig.setHosts({ cp1: ['control-plane', 'worker'] });
  rig.edit({
    ssh: { sudoPassword: 'MARKED-sudo' },
    artifacts: { registries: { 'registry.example.test': { username: 'shop', password: 'MARKED-registry' } } },
    containerd: { config: { plugins: { 'io.containerd.cri.v1.images': { registry } } } },
    etcd: { backup: { schedule: 'yearly', password: 'MARKED-backup' } },
    kubernetes: { encryption: {} },
    proxy: { https: 'http://shop:MARKED-proxy@127.0.0.1:9' },
    addons: {
      shop: {
        chart: fixture('charts/widgets'),
        valuesFiles: [rig.path('values.yaml')],
        values: { password: 'MARKED-value' },
      },
      own: { manifests: [rig.path('secret.yaml')] },
    },
  });
  // Lab hosts are containers, so this machine's process list has theirs too.
  const watcher = execa('bash', ['-c', WATCH]);
  const run = async (...args: string[]) => {
    const { exitCode, all } = await rig.kubewright(args);
    expect(all).not.toContain('MARKED');
    return exitCode;
  };
  const both = async (...args: string[]) => [await run(...args), await run(...args, '-o', 'json')];
  expect(
    [await both('validate'), await both('plan'), await both('apply', '--yes'), await both('status')].flat(),
  ).toEqual(Array(8).fill(0));
  await rig.on('cp1', 'systemctl start kubewright-backup.service');
  expect(await run('etcd', 'backup', '--to', rig.path('a.backup'))).toBe(0);
  expect(await run('init', '--from', rig.file, '-f', '-')).toBe(0);
  expect(await both('apply', '--yes', '--set', 'addons.shop.values.refuse=true')).toEqual([1, 1]);
  expect(await rig.on('cp1', "journalctl | grep -c 'MARKE[D]' || true")).toBe('0');
  expect(await run('reset', '--yes')).toBe(0);
  watcher.stdin.end();
  expect((await watcher).stdout).toBe('watched');
  const files = readdirSync(rig.path('state'), { recursive: true, withFileTypes: true }).filter((each) =>
    each.isFile(),
  );
  expect(files.length).toBeGreaterThan(4);
  for (const { parentPath, name } of files)
    expect(readFileSync(`${parentPath}/${name}`, 'latin1')).not.toContain('MARKED');
});
