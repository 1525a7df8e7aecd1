import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { settingsOf } from '../../../src/cluster/settings.js';
import { parseArguments } from '../../../src/operator/job/arguments.js';
import type { Frozen } from '../../../src/operator/job/frozen.js';
import { readInputs } from '../../../src/operator/step/inputs.js';
import { preparationOf } from '../../../src/operator/step/preparation.js';

const inventory = (variables = '') => ({
  'hosts.yml': `all:
  hosts:
    node1: { ip: 192.0.2.11, ${variables} }
  children:
    kube_control_plane: { hosts: { node1: } }
    kube_node: { hosts: { node1: } }
`,
});
const NATIVE = {
  'cluster.yaml': 'name: a\nkubernetes: { version: 1.34.3 }\nhosts: [{ name: cp1, roles: [control-plane, worker] }]\n',
};

async function read(files: Record<string, string>, extraArgs = '') {
  const folder = mkdtempSync(join(tmpdir(), 'kubewright-inputs-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, text] of Object.entries({ 'group_vars.yml': '{}', ...files }))
    writeFileSync(join(folder, name), text);
  const frozen = { hostsFile: Object.keys(files)[0] } as Frozen;
  return readInputs(frozen, parseArguments(extraArgs), { inputs: folder, scratch: folder });
}

it("lets group_vars.yml beat a host's variables, and extraArgs beat both", async () => {
  const files = { ...inventory('ansible_user: host'), 'group_vars.yml': 'ansible_user: vars' };
  const userWith = async (extraArgs: string) => {
    const { hosts, ssh } = settingsOf((await read(files, extraArgs)).cluster);
    return hosts[0]?.ssh?.user ?? ssh?.user;
  };
  expect([await userWith(''), await userWith('-e ansible_user=args')]).toEqual(['vars', 'args']);
});

it('gives ssh a private copy of the key, with its last line end', async () => {
  const { ssh } = settingsOf((await read({ ...inventory(), 'ssh-privatekey': 'KEY' })).cluster);
  const key = /^IdentityFile "(.*)"$/m.exec(readFileSync(ssh!.configFile!, 'utf8'))![1]!;
  expect([readFileSync(key, 'utf8'), statSync(key).mode & 0o777]).toEqual(['KEY\n', 0o600]);
});

it('refuses a host that would be the pod itself', async () => {
  await expect(read(inventory('ansible_connection: local'))).rejects.toThrow(/node1 has a local connection/);
});

it('takes only steering variables beside a cluster file', async () => {
  expect((await read(NATIVE, '-e node=cp1 -e reset_nodes=false')).switches).toMatchObject({
    node: 'cp1',
    reset_nodes: false,
    reset_confirmation: true,
  });
  await expect(read(NATIVE, '-e kube_version=1.33.4')).rejects.toThrow(/kube_version is for inventories/);
});

it('passes repositories to the host quoted, and refuses Jinja in them', async () => {
  const scriptFor = async (entry: string) =>
    preparationOf('enable-repo', (await read(inventory(), `-e '{"repo_list": ["${entry}"]}'`)).variables)?.script;
  expect(await scriptFor('http://files.example.test/$basearch')).toMatch(
    /^enable_repositories extension 1 'http:\/\/files\.example\.test\/\$basearch'$/m,
  );
  await expect(scriptFor('{{ files_repo }}/os')).rejects.toThrow(/without Jinja/);
});
