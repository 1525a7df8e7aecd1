import { readdirSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { stringify } from 'yaml';
import { reachable } from '../../../src/formats/ansible/inventory.js';
import { Precedence } from '../../../src/formats/ansible/precedence.js';
import { readInventory } from '../../../src/formats/ansible/sources.js';
import { readVarFiles } from '../../../src/formats/ansible/var-files.js';
import { Vault } from '../../../src/formats/ansible/vault.js';
import { readSource } from '../../../src/formats/source.js';
import { plainOf } from '../../../src/formats/tree.js';
import {
  fixture,
  folderOf,
  hasPublicInventories,
  lacksAnsible,
  PUBLIC_INVENTORIES,
  SEED,
  type Files,
} from './files.js';

/** Each host's variables as written, and the hosts in and below each group that has any. */
interface View {
  hosts: Record<string, Record<string, unknown>>;
  groups: Record<string, string[]>;
}

type Listing = Record<string, { hosts?: string[]; children?: string[]; hostvars?: View['hosts'] }>;

const NO_ANSIBLE = 'ansible-inventory is not installed; it comes with the package ansible-core';
const TIMEOUT_MS = 600_000;

function viewOf(hosts: View['hosts'], groups: [string, string[]][]): View {
  const listed = groups.filter(([name, members]) => members.length > 0 && !['all', 'ungrouped'].includes(name));
  return { hosts, groups: Object.fromEntries(listed.map(([name, members]) => [name, [...new Set(members)].sort()])) };
}

async function theirs(files: string[]): Promise<View | undefined> {
  const env = {
    ANSIBLE_INVENTORY_ENABLED: 'ini,yaml',
    ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED: '1',
    LC_ALL: 'C.UTF-8',
  };
  const args = ['--list', ...files.flatMap((file) => ['-i', file])];
  const result = await execa('ansible-inventory', args, { env, stdin: 'ignore', reject: false });
  if (result.exitCode === undefined) throw new Error(result.message);
  if (result.failed) return undefined;
  const { _meta, ...groups } = JSON.parse(result.stdout) as Listing;
  const members = (name: string): string[] => [
    ...(groups[name]?.hosts ?? []),
    ...(groups[name]?.children ?? []).flatMap(members),
  ];
  return viewOf(
    Object.fromEntries(members('all').map((name) => [name, _meta?.hostvars?.[name] ?? {}])),
    Object.keys(groups).map((name) => [name, members(name)]),
  );
}

async function ours(files: string[]): Promise<View> {
  const vault = new Vault();
  const inventory = await readInventory(await Promise.all(files.map(readSource)), vault);
  expect((await readVarFiles(dirname(files[0] ?? ''), inventory, vault)).problems).toEqual([]);
  const precedence = new Precedence(inventory, []);
  const hosts = [...inventory.hosts].map(([name, host]) => {
    const layers = precedence.layersOf(host).toReversed();
    return [name, Object.fromEntries(layers.flatMap((vars) => [...vars].map(([key, tree]) => [key, plainOf(tree)])))];
  });
  return viewOf(
    Object.fromEntries(hosts),
    [...inventory.groups].map(([name, group]) => [
      name,
      [...reachable([group], 'children')].flatMap((each) => [...each.hosts].map((host) => host.name)),
    ]),
  );
}

// prettier-ignore
const INI_VALUES = [
  'plain', '1', '-5', '007', '1.30', '1.2.3', '0x1F', '1_000', '1e3', 'True', 'true', 'no', 'None', '', '"a b"', "'1'",
  `"'1'"`, '"[1, 2]"', '[1,2]', `"['a', 'b']"`, `"{'k': [True, None]}"`, '{{x}}', 'a=b', 'a#b', '"a#b"', '1 # note',
  'a\\ b', '"a\\"b"', "'a\\nb'", '10.0.0.0/8', 'fd00::1', 'ü', '(1)', '[a]', '20%',
];
// prettier-ignore
const YAML_VALUES = [
  'plain', '1', '010', '09', '0x1F', '1_000', '1:30', '1.30', '1e3', '1.0e+3', 'yes', 'No', 'y', 'off', '~', '', '"1"',
  '[a, 1]', '{k: v}', '{other: on}', '"{{ x }}"', "'it''s'", 'a # note', 'fd00::1', '10.0.0.0/8', 'ü',
];
const HOSTS = ['a', 'b', 'c.test', 'n[1:3]', 'n2', 'p[08:12:2]', 'r[a:c]-[0:1]', 'd:2222', 'e[1:2]:22'];
const GROUPS = ['g0', 'g1', 'G2', 'g-3', 'g4'];

const varsFrom = (values: string[]): fc.Arbitrary<Record<string, string>> =>
  fc.dictionary(fc.constantFrom('u', 'v', 'w'), fc.constantFrom(...values), { maxKeys: 2 });

function models(values: string[]) {
  const group = fc.record({
    hosts: fc.dictionary(fc.constantFrom(...HOSTS), varsFrom(values), { maxKeys: 4 }),
    vars: varsFrom(values),
    priority: fc.option(fc.nat(3), { freq: 2 }),
    children: fc.subarray([1, 2, 3, 4]),
    file: varsFrom(YAML_VALUES),
    layout: fc.constantFrom('', '.yml', '.yaml', '/a.yml', '/deep/b'),
  });
  return fc.record({ groups: fc.array(group, { minLength: 5, maxLength: 5 }), hostFile: varsFrom(YAML_VALUES) });
}

type Model = ReturnType<typeof models> extends fc.Arbitrary<infer Value> ? Value : never;

/** Every name starts with `prefix`, so that one run of Ansible can read many inventories side by side. */
function filesOf({ groups, hostFile }: Model, prefix: string, format: 'ini' | 'yml'): Files {
  const pairs = (vars: Record<string, string>, sign: string): string[] =>
    Object.entries(vars).map((pair) => pair.join(sign));
  const indent = (lines: string[]): string[] => lines.map((line) => `  ${line}`);
  const files: Files = { [`host_vars/${prefix}a.yml`]: pairs(hostFile, ': ').join('\n') };
  const lines = groups.flatMap((group, index) => {
    const name = prefix + GROUPS[index];
    const children = group.children.filter((child) => child > index).map((child) => prefix + GROUPS[child]);
    const vars = { ...group.vars, ...(group.priority !== null && { ansible_group_priority: String(group.priority) }) };
    const hosts = Object.entries(group.hosts);
    files[`group_vars/${name}${group.layout}`] = pairs(group.file, ': ').join('\n');
    if (format === 'ini') {
      const hostLines = hosts.map(([host, own]) => [prefix + host, ...pairs(own, '=')].join('\t'));
      return [
        `[${name}:vars]`,
        ...pairs(vars, ' = '),
        `[${name}] # note`,
        ...hostLines,
        `[${name}:children]`,
        ...children,
      ];
    }
    const hostLines = hosts.flatMap(([host, own]) => [`${prefix}${host}:`, ...indent(pairs(own, ': '))]);
    const sections = { hosts: hostLines, vars: pairs(vars, ': '), children: children.map((child) => `${child}:`) };
    return [`${name}:`, ...indent(Object.entries(sections).flatMap(([key, body]) => [`${key}:`, ...indent(body)]))];
  });
  return { ...files, hosts: lines.join('\n') };
}

it.for(['ini', 'yml'] as const)(
  'agrees with Ansible on generated %s inventories',
  { timeout: TIMEOUT_MS },
  async (format, { skip }) => {
    skip(lacksAnsible(), NO_ANSIBLE);
    const samples = fc.sample(models(format === 'ini' ? INI_VALUES : YAML_VALUES), { seed: SEED, numRuns: 60 });
    const parts = samples.map((model, index) => filesOf(model, `i${index}_`, format));
    const all =
      format === 'ini' ? '[all:vars]\nu=inline\nv=inline' : stringify({ all: { vars: { u: 'inline', v: 'inline' } } });
    const name = `hosts.${format}`;
    const whole = { [name]: [all, ...parts.map((part) => part.hosts)].join('\n'), 'group_vars/all.yml': 'v: file' };
    const paths = [join(folderOf({ ...Object.assign({}, ...parts), hosts: '', ...whole }), name)];
    expect(await ours(paths)).toEqual(await theirs(paths));
  },
);

it('agrees with Ansible on addresses, ports and anchors', { timeout: TIMEOUT_MS }, async ({ skip }) => {
  skip(lacksAnsible(), NO_ANSIBLE);
  const hosts = 'lone\n[a]\n198.51.100.[1:2]:22\n[2001:db8::1]:2222\n2001:db8::2\n[x:z].test\n[all:children]\na';
  for (const file of [join(folderOf({ hosts }), 'hosts'), fixture('kubespray/hosts.yaml')]) {
    expect(await ours([file])).toEqual(await theirs([file]));
  }
});

it(
  'agrees with Ansible on every public Kubespray inventory that it can read',
  { timeout: TIMEOUT_MS },
  async ({ skip }) => {
    skip(lacksAnsible(), NO_ANSIBLE);
    skip(!hasPublicInventories, 'the public inventories are not in ../shared/data');
    const files = readdirSync(PUBLIC_INVENTORIES)
      .filter((name) => name.startsWith('kubespray'))
      .flatMap((name) =>
        readdirSync(join(PUBLIC_INVENTORIES, name)).map((entry) => join(PUBLIC_INVENTORIES, name, entry)),
      )
      .filter((path) => statSync(path).isFile());
    const unread: string[] = [];
    for (const file of files) {
      const expected = await theirs([file]);
      if (expected) expect(await ours([file]), file).toEqual(expected);
      else unread.push(file);
    }
    // One has invalid YAML, and one a file name that Ansible's YAML plugin does not take.
    expect(unread.length).toBeLessThanOrEqual(2);
  },
);
