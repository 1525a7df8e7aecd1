import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { describe, expect, it } from 'vitest';
import { useRig } from '../support/rig.js';

const CHECKOUT = fileURLToPath(new URL('../..', import.meta.url));

const rig = useRig({ controlPlanes: 1, workers: 0 });

async function installFrom(name: string, source: string) {
  const folder = rig.path(name);
  mkdirSync(folder);
  writeFileSync(join(folder, 'package.json'), '{}');
  await execa('npm', ['install', source], { cwd: folder });
  return folder;
}

async function installGlobally(name: string, source: string) {
  const prefix = rig.path(name);
  await execa('npm', ['install', '--global', '--prefix', prefix, source]);
  return prefix;
}

async function packed() {
  await execa('npm', ['pack', '--ignore-scripts', '--pack-destination', rig.root], { cwd: CHECKOUT });
  return rig.path(readdirSync(rig.root).find((name) => name.endsWith('.tgz'))!);
}

describe('the package, installed outside the checkout', () => {
  it('installs the machine that it runs on, from an inventory with a local connection', async () => {
    const folder = await installFrom('local', await packed());
    const archive = execa('tar', ['c', '-C', folder, 'node_modules', '-C', join(process.execPath, '..'), 'node'], {
      buffer: false,
    });
    await archive.pipe('ssh', ['-F', rig.lab.sshConfig, 'cp1', 'tar x -C /srv']);
    const { versions, artifacts, preflight, network, kubernetes } = rig.spec;
    await rig.on(
      'cp1',
      'cat >/srv/lab.json',
      JSON.stringify({ kubewright: { versions, artifacts, preflight, network, kubernetes } }),
    );
    await rig.on(
      'cp1',
      'cat >/srv/hosts.ini',
      ['kube_control_plane', 'kube_node', 'etcd']
        .map((group) => `[${group}]\nhere ansible_connection=local\n`)
        .join(''),
    );
    await rig.on(
      'cp1',
      'cd /srv && ./node node_modules/kubewright/dist/bin/kubewright.js playbook cluster.yml -i hosts.ini -e @lab.json',
    );
    expect(await rig.nodes()).toEqual({ here: 'Ready v1.34.3' });
    // The next tests start labs of their own.
    await rig.kubewright(['lab', 'down', '--dir', rig.lab.directory]);
  });

  it.each([
    ['npm pack', packed],
    ['a git URL', async () => `git+file://${CHECKOUT}`],
  ])('brings up a lab and three Ready nodes, installed globally from %s', async (name, source) => {
    const folder = await installGlobally(name.replaceAll(' ', '-'), await source());
    const run = execa({ cwd: folder, env: rig.env });
    const kubewright = join(folder, 'bin/kubewright');
    try {
      await run`${kubewright} lab up --dir lab --control-planes 1 --workers 2`;
      await run`${kubewright} apply -f lab/cluster.yaml --yes`;
      const { stdout } = await run`ssh -F lab/ssh_config cp1 kubectl --kubeconfig /etc/kubernetes/admin.conf get nodes`;
      expect(stdout.match(/ Ready /g)).toHaveLength(3);
    } finally {
      await run`${kubewright} lab down --dir lab`;
    }
  });
});
