import { join } from 'node:path';
import { describe, expect, it, vi } from 'vitest';
import { load } from '../../../src/formats/load.js';
import { fixture, folderOf, loadFiles, loadVars, settingsIn, TWO_HOSTS } from './files.js';

describe('an inventory', () => {
  it('means the same as INI and as YAML', async () => {
    const [ini, yaml] = await Promise.all(
      ['inventory.ini', 'hosts.yaml'].map((name) => load(fixture(`kubespray/${name}`))),
    );
    expect(ini && settingsIn(ini)).toEqual(yaml && settingsIn(yaml));
  });

  it("is found in its folder, where the sample's .ini gives way", async () => {
    const loaded = await load(fixture('kubespray'));
    expect(settingsIn(loaded).hosts).toHaveLength(4);
    expect(loaded.ignored.map(({ name }) => name)).toContain('inventory.ini');
  });

  it('is not confused with other files in its folder', async () => {
    const files = { 'hosts.ini': TWO_HOSTS, kubectl: Buffer.alloc(9), 'site.yml': '- name: a\n  hosts: all\n' };
    expect(settingsIn(await load(folderOf(files))).hosts).toHaveLength(2);
  });

  it.each<[string, string | Buffer]>([
    ['a byte order mark and CRLF', `\uFEFF${TWO_HOSTS.replaceAll('\n', '\r\n')}`],
    ['UTF-16', Buffer.from(`\uFEFF${TWO_HOSTS}`, 'utf16le')],
    ['tabs and comments', `; überall\n${TWO_HOSTS.replace(/.+/g, '\t$&\t# 注释')}`],
    ['upper case', TWO_HOSTS.toUpperCase()],
    ['a host in two letter cases', TWO_HOSTS.replace('cp1', 'CP1')],
    ['old group names', TWO_HOSTS.replace('kube_control_plane', 'kube-master').replace('kube_node', 'kube-node')],
  ])('reads the same with %s', async (_, text) => {
    expect(settingsIn(await loadFiles({ hosts: text }))).toEqual(settingsIn(await loadFiles({ hosts: TWO_HOSTS })));
  });

  it('drops a comment after a group variable, but not from a password', async () => {
    const hosts = `${TWO_HOSTS}[all:vars]\nANSIBLE_USER=ops # checked\nansible_password=a #b`;
    expect(settingsIn(await loadFiles({ hosts })).ssh).toEqual({ user: 'ops', password: 'a #b' });
  });

  it('takes -e as pairs, JSON and files, the last one winning', async () => {
    const file = join(folderOf({ 'v.yml': 'cluster_name: c\nansible_user: file' }), 'v.yml');
    const extraVars = ['kube_version=v1.33.1 ansible_password="a b"', `@${file}`, '{"ansible_user": "json"}'];
    expect(settingsIn(await loadVars('kube_version: 1.32.0', { extraVars }))).toMatchObject({
      name: 'c',
      kubernetes: { version: '1.33.1' },
      ssh: { user: 'json', password: 'a b' },
    });
  });

  it('merges the variable kubewright from every level, beneath --set', async () => {
    const options = { extraVars: ['{kubewright: {versions: {pause: 3.10}}}'], set: ['versions.runc=1.2.1'] };
    const vars = 'kube_network_plugin: flannel\nkubewright: {network: {plugin: bridge}, versions: {runc: 1.2.0}}';
    expect(settingsIn(await loadVars(vars, options))).toMatchObject({
      network: { plugin: 'bridge' },
      versions: { pause: '3.10', runc: '1.2.1' },
    });
  });

  it("turns ssh's arguments into settings", async () => {
    const vars = `ansible_ssh_common_args: -o ProxyJump=me@jump:22 -oCompression=yes -o 'ControlPersist 5m' -F /etc/c`;
    expect(settingsIn(await loadVars(vars)).ssh).toEqual({
      bastion: 'me@jump:22',
      configFile: '/etc/c',
      options: { Compression: 'yes' },
    });
  });

  it('reads five thousand hosts', async () => {
    const hosts = `${TWO_HOSTS}n[0001:4998] ansible_host="{{ hostvars[inventory_hostname].inventory_hostname }}.test"`;
    const settings = settingsIn(await loadFiles({ hosts }, { extraVars: ['kube_pods_subnet=10.0.0.0/10'] }));
    expect(settings.hosts.at(4999)).toMatchObject({ name: 'n4998', address: 'n4998.test' });
  }, 60_000);
});

describe('Jinja', () => {
  const VARS = `word: A_b\nlist: [x, y]\nnested: {key: 7}\nbroken: "{{ nothing }}"\nnet: 10.1.0.0/16\n`;

  it.each([
    ["{{ word | replace('_', '-') | lower }}", 'a-b'],
    ["{%- if word != '' -%} yes {%- else -%} no {%- endif -%}", 'yes'],
    ["{{ nothing | default('d') }}{{ nothing.deeper | d('e') }}{{ broken | default('f') }}", 'def'],
    ["{{ '' | default('empty', true) }}", 'empty'],
    ["{{ list | join('+') }}{{ list[-1] }}{{ list | length }}", 'x+yy2'],
    ['{{ nested.key + 1 }}-{{ 7 // 2 }}', '8-3'],
    ["{{ groups['kube_node'][0] }} {{ hostvars['w1'].inventory_hostname }}", 'w1 w1'],
    ["{{ 'a' if 'k8s_cluster' in group_names else 'b' }}", 'a'],
    ["{{ word | regex_replace('^(\\w)_(.*)$', '\\2\\1') }}", 'bA'],
    ["{{ word.split('_')[1] ~ word[:1] }}", 'bA'],
    ["{{ ('1.30.1' is version('1.4', '>=')) | ternary('new', 'old') }}", 'new'],
    ["{{ net | ansible.utils.ipaddr(3) | ansible.utils.ipaddr('address') }}", '10.1.0.3'],
    ['{% for x in list %}{{ x }}{% if not loop.last %},{% endif %}{% endfor %}', 'x,y'],
    ["{% set n = 'yes' | bool %}is {{ n }}", 'is True'],
    ["{{ groups.all | map('extract', hostvars, 'word') | unique | first }}", 'A_b'],
    ['{{ bin_dir }}', '/usr/local/bin'],
  ])('%s', async (template, expected) => {
    const loaded = await loadVars(`${VARS}kubewright: {network: {dns: {corefile: ${JSON.stringify(template)}}}}`);
    expect(settingsIn(loaded).network.dns.corefile).toBe(expected);
  });

  it('is not evaluated in values that are not used, or marked unsafe', async () => {
    const loaded = await loadVars(`other: "{{ lookup('pipe', 'false') }} {{"\nansible_password: !unsafe "a{{b"`);
    expect(settingsIn(loaded).ssh?.password).toBe('a{{b');
  });

  const doubling = Array.from({ length: 40 }, (_, n) => `v${n + 1}: "{{ v${n} }}{{ v${n} }}"`).join('\n');

  it.each([
    ['ansible_user: "x{{ nothing }}"', 'undefined-variable', 1, 'nothing'],
    ['ansible_user: "{{ [nothing] | join }}"', 'undefined-variable', 1, 'nothing'],
    ['node_taints: "{{ [nothing] }}"', 'undefined-variable', 1, 'nothing'],
    ['ip: "{{ a }}"\na: "{{ ansible_default_ipv4.address }}"', 'undefined-variable', 2, 'ansible_default_ipv4'],
    ['ansible_user: "{{ a }}"\na: "{{ b }}"\nb: "x{{ a }}"', 'circular-variable', 2, 'a → b → a'],
    [`ansible_user: "{{ lookup('env', 'USER') | default('x') }}"`, 'template-unsupported', 1, 'lookup()'],
    ['ansible_user: "{{ a | }"', 'template-unsupported', 1, 'not valid Jinja'],
    ['ansible_user: "{{ {}.constructor }}"', 'undefined-variable', 1, 'constructor'],
    ['ansible_user: {{ a }}', 'yaml-syntax', 1, '{{'],
    [`ansible_user: "{{ v40 }}"\nv0: ab\n${doubling}`, 'input-too-large', expect.any(Number), 'limit'],
  ])(
    'refuses %j',
    async (vars, code, line, text) => {
      expect((await loadVars(vars)).problems).toMatchObject([
        { code, line, file: expect.stringContaining('all.yml'), message: expect.stringContaining(text) },
      ]);
    },
    60_000,
  );
});

describe('a faulty inventory', () => {
  it.each([
    ['[a:children]\nb\n[b:children]\na', 'group-cycle', 10],
    ['[a:children]\nkube_nod', 'inventory-syntax', 8],
    ['[nothing:vars]\na=1', 'inventory-syntax', 7],
    ['[a:hostz]', 'inventory-syntax', 7],
    ['[a b]', 'inventory-syntax', 7],
    ['n[1:99999999999]', 'input-too-large', 7],
    ['n[1:999]-[1:999]', 'input-too-large', 7],
    ['n[5:1]', 'inventory-syntax', 7],
    ['n[01:100]', 'inventory-syntax', 7],
    ["n ansible_password='hunter2", 'inventory-syntax', 7],
    ['n ansible_password=a hunter2', 'inventory-syntax', 7],
    ['n ansible_password=a{{hunter2}}', 'undefined-variable', 7],
    ['n ansible_host=<address>', 'invalid-value', 7],
    ['n ansible_host=10.0.0.010', 'invalid-value', 7],
    ['n ansible_host=-oProxyCommand=x', 'invalid-value', 7],
    ['n ansible_connection=winrm', 'unsupported-setting', 7],
    ['n kube_version=1.33.1\n[all:vars]\nkube_version=1.34.1', 'conflicting-values', 7],
    ['N ip=198.51.100.1\nn ip=198.51.100.2', 'duplicate-name', 8],
  ])('%j', async (lines, code, line) => {
    const { problems } = await loadFiles({ hosts: TWO_HOSTS + lines });
    expect(problems).toMatchObject([{ code, line }]);
    expect(JSON.stringify(problems)).not.toContain('hunter2');
  });

  it.each([
    ['all:\n  children:\n    a:\n      children:\n        a:', 'group-cycle', 5],
    ['all:\n  hosts:\n    - a', 'inventory-syntax', 2],
    ['all:\n  hosts:\n  a:', 'inventory-syntax', 3],
    ['[web]\na', 'unknown-format', 1],
    ['[kube_control_plane]\n[kube_node]', 'no-control-plane', 1],
    ['#!/bin/sh\necho {}', 'unknown-format', 1],
  ])('%j', async (hosts, code, line) => {
    expect((await loadFiles({ hosts })).problems).toMatchObject([{ code, line }]);
  });
});

describe('Ansible Vault', () => {
  const password = (text: string) => (): Promise<string> => Promise.resolve(text);

  it('opens files and inline values, asking once', async () => {
    const vaultPassword = vi.fn(password('open sesame\n'));
    const { ssh } = settingsIn(await load(fixture('vault/hosts'), { vaultPassword }));
    expect(ssh).toEqual({ password: 'from-a-value', sudoPassword: 'from-a-file' });
    expect(vaultPassword).toHaveBeenCalledOnce();
  });

  it.each([undefined, password('wrong')])('names each place that it cannot open', async (vaultPassword) => {
    const { problems } = await load(fixture('vault/hosts'), { vaultPassword });
    expect(problems.filter(({ code }) => code === 'vault-password').map(({ line }) => line)).toEqual([2, 1]);
  });

  it('needs no password for a value that is not used', async () => {
    expect((await loadVars('other: !vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  00')).problems).toEqual([]);
  });
});
