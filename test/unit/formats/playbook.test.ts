import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Command } from 'commander';
import { split } from 'shlex';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { registerInit } from '../../../src/cli/commands/init.js';
import { interpret, playbookOptions, type Invocation } from '../../../src/cli/commands/playbook.js';
import { registerValidate } from '../../../src/cli/commands/validate.js';
import { howToUse } from '../../../src/cli/hints.js';
import { stdout } from '../../../src/cli/output.js';
import { vaultPasswordFrom } from '../../../src/cli/passwords.js';
import { settingsOf } from '../../../src/cluster/settings.js';
import { fixture, folderOf, TWO_HOSTS } from './files.js';

/** Only the command line's meaning is worked out; nothing connects. */
async function meaningOf(line: string, inventory = fixture('kubespray/hosts.yaml')): Promise<Invocation> {
  const command = playbookOptions(new Command().exitOverride());
  command.parse([...split(line), '-i', inventory], { from: 'user' });
  return interpret(command.args[0] ?? '', command.opts());
}

describe('playbook', () => {
  it('takes the upgrade of one worker as people write it', async () => {
    const line = 'upgrade-cluster.yml --become --become-user=root -K -e kube_version=v1.35.2 --limit "worker1"';
    const { cluster, intent, flags } = await meaningOf(line);
    expect(intent).toEqual({ action: 'apply', only: 'upgrade', limit: 'worker1', allowDataLoss: true });
    expect(flags).toMatchObject({ yes: true, askSudoPass: true });
    expect(cluster.spec.kubernetes?.version).toBe('1.35.2');
    expect(cluster.spec.hosts).toHaveLength(4);
  });

  it.each<[string, object | undefined, boolean | undefined]>([
    ['cluster.yml -bvvv --diff', { action: 'apply', only: 'install' }, true],
    ['playbooks/scale.yml -l rack', { action: 'apply', only: 'scale', limit: 'rack' }, true],
    [
      'upgrade_cluster.yml -e upgrade_node_confirm=true',
      { action: 'apply', only: 'upgrade', allowDataLoss: true },
      false,
    ],
    [
      'remove-node.yml -e node=worker1,rack01',
      { action: 'remove', hosts: ['worker1', 'rack01'], force: false, allowDataLoss: true },
      false,
    ],
    [
      'remove-node.yml -e "node=rack reset_nodes=false" -e skip_confirmation=yes --limit rack02',
      { action: 'remove', hosts: ['rack02'], force: true, keepHosts: true, allowDataLoss: true },
      true,
    ],
    ['reset.yml', { action: 'reset' }, false],
    ['kubernetes_sigs.kubespray.reset -e reset_confirmation=yes', { action: 'reset' }, true],
    ['playbooks/facts.yml', undefined, undefined],
  ])('%s', async (line, expected, yes) => {
    const { intent, flags } = await meaningOf(line);
    expect([intent, flags.yes]).toEqual([expected, yes]);
  });

  it.each([
    ['clustre.yml', 'unknown-playbook'],
    ['remove-node.yml', 'missing-key'],
    ['remove-node.yml -e node=nobody', 'limit-no-match'],
    ['reset.yml -e skip_confirmation=true', 'confirmation-needed'],
    ['reset.yml -e reset_confirmation=no', 'confirmation-needed'],
    ['reset.yml --limit ""', 'limit-no-match'],
    ['cluster.yml --tags network', 'usage'],
    ['cluster.yml --vault-id a@one --vault-id b@two', 'usage'],
    ['cluster.yml --become-user=postgres', 'unsupported-setting'],
  ])('refuses %s', async (line, code) => {
    await expect(meaningOf(line)).rejects.toMatchObject({ problems: [{ code }] });
  });

  it("lets the inventory's login win over the options, and reads -f as forks", async () => {
    const folder = folderOf({ hosts: `${TWO_HOSTS}w2 ansible_user=own`, retry: 'w1\nw2\n' });
    const line = `scale.yml -u ops --private-key id -f 3 -T 9 -k --limit @${join(folder, 'retry')}`;
    const { cluster, intent, flags } = await meaningOf(line, join(folder, 'hosts'));
    const { hosts, ssh, timeouts } = settingsOf(cluster);
    expect(hosts.map((host) => host.ssh?.user)).toEqual(['ops', 'ops', 'own']);
    expect([ssh?.keyFile, timeouts.connect]).toEqual([resolve('id'), '9s']);
    expect([intent, flags]).toMatchObject([{ limit: 'w1,w2' }, { concurrency: 3, askPass: true }]);
  });

  it('takes -u=root for -u root', async () => {
    const inventory = `=${join(folderOf({ hosts: TWO_HOSTS }), 'hosts')}`;
    const line = 'scale.yml -u=ops -l=w1 -f=3 -e=kube_version=1.33.1 --ask-become';
    expect(await meaningOf(line, inventory)).toMatchObject({
      cluster: { spec: { ssh: { user: 'ops' }, kubernetes: { version: '1.33.1' } } },
      intent: { limit: 'w1' },
      flags: { concurrency: 3, askSudoPass: true },
    });
  });

  it.each([
    ['prod@secret', { vaultPasswordFile: 'secret', askVaultPass: undefined }],
    ['secret', { vaultPasswordFile: 'secret', askVaultPass: undefined }],
    ['@prompt', { vaultPasswordFile: undefined, askVaultPass: true }],
  ])('takes --vault-id %s', async (id, expected) => {
    expect((await meaningOf(`cluster.yml --vault-id ${id}`)).flags).toMatchObject(expected);
  });

  it('expands the ~ that the shell leaves after "="', async () => {
    const home = folderOf({ hosts: TWO_HOSTS, vault: 'sesame\n' });
    vi.stubEnv('HOME', home);
    onTestFinished(() => void vi.unstubAllEnvs());
    const line = 'cluster.yml --vault-password-file=~/vault --become-password-file=~/sudo --inventory=~/hosts';
    const { cluster, flags } = await meaningOf(line, '~/hosts');
    expect(cluster.defaults.ssh?.sudoPassword).toEqual({ file: join(home, 'sudo') });
    expect(await vaultPasswordFrom(flags)?.()).toBe('sesame');
  });

  it('suggests a kubeconfig command that logs in the same way', async () => {
    const inventory = join(folderOf({ hosts: TWO_HOSTS }), 'hosts');
    const { flags } = await meaningOf('cluster.yml -u ops --private-key /keys/id -K', inventory);
    expect(howToUse('a', flags)[1]).toContain('--set ssh.user=ops --set ssh.keyFile=/keys/id --ask-sudo-pass >');
  });
});

async function run(...words: string[]): Promise<{ output: string; status: unknown }> {
  const write = vi.spyOn(stdout, 'write').mockImplementation(() => undefined);
  onTestFinished(() => write.mockRestore());
  const program = new Command().exitOverride();
  registerInit(program);
  registerValidate(program);
  await program.parseAsync(words, { from: 'user' });
  const status = process.exitCode;
  process.exitCode = undefined;
  return { output: write.mock.calls.join(''), status };
}

describe('init and validate', () => {
  it('init never overwrites', async () => {
    const file = join(folderOf({}), 'cluster.yaml');
    await run('init', '-f', file);
    await expect(run('init', '-f', file, '--from', fixture('kubeasz'))).rejects.toMatchObject({
      problems: [{ code: 'file-exists' }],
    });
    expect(readFileSync(file, 'utf8')).toContain('name: my-cluster');
  });

  it('init --from makes up no version, which would upgrade a cluster that runs', async () => {
    const from = folderOf({ hosts: TWO_HOSTS });
    await expect(run('init', '-f', '-', '--from', from)).rejects.toMatchObject({
      problems: [{ code: 'missing-key', next: expect.stringContaining('--set kubernetes.version=') }],
    });
    const { output } = await run('init', '-f', '-', '--from', from, '--set', 'kubernetes.version=1.33.4');
    expect(output).toContain('version: 1.33.4');
  });

  it.each([
    ['validate', '-f', 'cluster.yaml', '-f', 'prod.yaml'],
    ['validate', '--file=a.yaml', '-fb.yaml'],
    ['init', '--from', 'a', '--from', 'b'],
  ])('%s refuses a second file: %s %s', async (...words) => {
    const write = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
    onTestFinished(() => write.mockRestore());
    await expect(run(...words)).rejects.toThrow(/given twice/);
  });

  it('init prints only JSON when asked to', async () => {
    const { output } = await run('init', '-f', '-', '-o', 'json');
    expect(JSON.parse(output)).toEqual({ file: '-', text: expect.stringContaining('name: my-cluster') });
  });

  it('validate gives the cluster, the problems and what is ignored as JSON, without secrets', async () => {
    const { output, status } = await run('validate', '-o', 'json', '-f', fixture('kubespray'), '-e', 'dns_mode=none');
    expect(status).toBe(2);
    expect(JSON.parse(output)).toMatchObject({
      cluster: { name: 'shop.test', network: { plugin: 'calico' } },
      problems: [{ code: 'unsupported-setting' }],
      ignored: expect.arrayContaining([{ name: 'ntp_enabled', reason: expect.any(String) }]),
    });
    expect(output).not.toContain('not-for-printing');
  });
});
