import { readFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { load, type Loaded } from '../../../src/formats/load.js';
import { redact } from '../../../src/formats/redact.js';
import { EXAMPLE } from '../../../src/formats/write.js';
import { fixture, folderOf, loadFiles, SEED, settingsIn } from './files.js';

const CLEAN = readFileSync(fixture('cluster.yaml'), 'utf8');
const SMALL = `name: a
kubernetes: { version: 1.34.3 }
hosts:
  - { name: cp1, address: 198.51.100.1, roles: [control-plane] }
`;

const read = (text: string | Buffer, ...set: string[]): Promise<Loaded> => loadFiles({ 'cluster.yaml': text }, { set });
const findings = ({ problems }: Loaded): unknown[] => problems.map(({ code, line }) => [code, line]);

describe('a cluster file', () => {
  it('keeps what was set apart from the defaults', async () => {
    const loaded = await read(SMALL);
    expect(loaded.cluster?.spec.network).toBeUndefined();
    expect(settingsIn(loaded).network.plugin).toBe('calico');
  });

  it('accepts what init writes', async () => {
    expect(settingsIn(await read(EXAMPLE)).network.plugin).toBe('bridge');
  });

  it('derives one lower-case node name from an upper-case host name', async () => {
    expect(settingsIn(await read(SMALL.replace('cp1', 'CP1'))).hosts[0]?.name).toBe('cp1');
  });

  it('never reads the version 1.30 as 1.3', async () => {
    const { problems } = await read(SMALL.replace('1.34.3', '1.30'));
    expect(problems).toMatchObject([{ code: 'invalid-value', line: 2, message: expect.stringContaining('"1.30"') }]);
  });

  it('keeps the source text of strings that are written as numbers', async () => {
    const text = `${SMALL.replace('roles:', 'labels: { a: 1.10, b: 007, c: }, roles:')}versions: { pause: 3.10 }`;
    const settings = settingsIn(await read(text, 'kubernetes.kubelet={args: {v: 2.0}, config: {maxPods: 50}}'));
    expect(settings.versions.pause).toBe('3.10');
    expect(settings.hosts[0]?.labels).toEqual({ a: '1.10', b: '007', c: '' });
    expect(settings.kubernetes.kubelet).toEqual({ args: { v: '2.0' }, config: { maxPods: 50 } });
  });

  it('accepts a version with a leading v, and lists the supported ones for any other', async () => {
    expect(settingsIn(await read(SMALL.replace('1.34.3', 'v1.34.3'))).kubernetes.version).toBe('1.34.3');
    const { problems } = await read(SMALL.replace('1.34.3', 'v1.29.2'));
    expect(problems).toMatchObject([{ code: 'unsupported-version', message: expect.stringContaining('1.31 to 1.38') }]);
  });

  it('reports every problem at once, and still gives the hosts', async () => {
    const text = `${SMALL.replace('1.34.3', '1.20.0')}netwrok: {}\nssh: { port: 0 }\nos: { swap: kep }\nplugin: bridge\n`;
    const loaded = await read(text);
    expect(loaded.problems.map(({ line, next }) => [line, next])).toEqual([
      [2, expect.stringContaining('--set kubernetes.version')],
      [5, 'Did you mean "network"?'],
      [6, expect.any(String)],
      [7, 'Did you mean "keep"?'],
      [8, 'Did you mean "network.plugin"?'],
    ]);
    expect(loaded.cluster?.spec.hosts).toHaveLength(1);
  });

  it('gives no cluster when a host cannot be read, but keeps one whose optional settings are wrong', async () => {
    expect((await read(`${SMALL}  - { name: w1 }\n`)).cluster).toBeUndefined();
    const loaded = await read(`${SMALL}  - { name: w1, roles: [worker], taints: [a, b], ssh: { port: x } }\n`);
    expect(loaded.problems).toHaveLength(3);
    expect(loaded.cluster?.spec.hosts[1]).toEqual({ name: 'w1', roles: ['worker'], ssh: {} });
  });

  it('resolves paths from the file, and from the working directory for --set', async () => {
    const folder = folderOf({ 'c.yaml': `${SMALL}ssh: { keyFile: keys/id, password: { file: ~/secret } }` });
    expect(settingsIn(await load(join(folder, 'c.yaml'), { set: ['ssh.configFile=conf'] })).ssh).toEqual({
      keyFile: join(folder, 'keys/id'),
      password: { file: join(homedir(), 'secret') },
      configFile: resolve('conf'),
    });
  });

  it('takes anchors and merge keys', async () => {
    const text = `x-worker: &w { roles: [worker], labels: { a: b } }\n${SMALL}  - { <<: *w, name: w1, labels: { c: d } }`;
    expect(settingsIn(await read(text)).hosts[1]).toMatchObject({ roles: ['worker'], labels: { c: 'd' } });
  });

  it.each<[string, string | Buffer]>([
    ['a byte order mark and CRLF', `\uFEFF${CLEAN.replaceAll('\n', '\r\n')}`],
    ['UTF-16', Buffer.from(`\uFEFF${CLEAN}`, 'utf16le')],
    ['big-endian UTF-16', Buffer.from(`\uFEFF${CLEAN}`, 'utf16le').swap16()],
    ['a Latin-1 comment', Buffer.from(`# café\n${CLEAN}`, 'latin1')],
    ['tabs', CLEAN.replace(/^ +/gm, (indent) => '\t'.repeat(indent.length / 2))],
    ['non-breaking spaces', CLEAN.replace(/^ +|(?<=^\w+:) /gm, (spaces) => '\u00A0'.repeat(spaces.length))],
    ['trailing spaces', CLEAN.replaceAll('\n', ' \t\n')],
    ['upper-case keys and choices', CLEAN.replace(/^\w+:|bridge|worker|roles/gm, (word) => word.toUpperCase())],
    ['document markers', `---\n${CLEAN}---\n`],
  ])('reads the same with %s', async (_, text) => {
    expect(settingsIn(await read(text))).toEqual(settingsIn(await read(CLEAN)));
  });
});

describe('--set', () => {
  it.each<[string, object]>([
    ['hosts.1.address=198.51.100.9', { hosts: [{}, { address: '198.51.100.9' }, {}] }],
    ['hosts[2].roles=[worker, etcd]', { hosts: [{}, {}, { roles: ['worker', 'etcd'] }] }],
    ['hosts.w1.labels["a.b/c"]=1.0', { hosts: [{}, { labels: { tier: 'web', 'a.b/c': '1.0' } }, {}] }],
    ['hosts.3={name: w3, roles: [worker]}', { hosts: [{}, {}, {}, { name: 'w3' }] }],
    ['os.sysctls.vm\\.swappiness=1', { os: { sysctls: { 'vm.swappiness': '1' } } }],
    ['os.packages[0]=jq', { os: { packages: ['jq'] } }],
    ['ssh={port: 2200}', { ssh: { user: 'ops', port: 2200 } }],
    ['network.plugin=null', { network: { plugin: 'calico' } }],
  ])('%s', async (assignment, expected) => {
    expect(settingsIn(await read(CLEAN, assignment))).toMatchObject(expected);
  });

  it.each(['name', '=a', 'hosts.9.name=a', 'name={'])('refuses %s', async (assignment) => {
    expect((await read(CLEAN, assignment)).problems).toMatchObject([{ code: 'invalid-override', file: '--set' }]);
  });

  it('cannot reach the prototype of objects', async () => {
    await read(CLEAN, '__proto__.polluted=1', 'containerd.config.__proto__.polluted=1');
    expect({}).not.toHaveProperty('polluted');
  });
});

describe('bad input', () => {
  const bomb = Array.from({ length: 12 }, (_, n) => `x-${n + 1}: &a${n + 1} [${`*a${n}, `.repeat(9)}]`).join('\n');

  it.each<[string, string | Buffer, string, number | undefined]>([
    ['an empty file', '', 'unknown-format', 1],
    ['a binary file', Buffer.from([1, 2, 0, 0, 3]), 'file-not-text', undefined],
    ['a huge file', '#'.repeat(9 * 2 ** 20), 'input-too-large', undefined],
    ['an open quote', `${SMALL}ssh: { user: "a }`, 'yaml-syntax', 5],
    ['a repeated key', `${SMALL}name: b`, 'duplicate-key', 5],
    ['two documents', `${SMALL}---\n${SMALL}`, 'yaml-syntax', 5],
    ['tabs of unclear width', `${SMALL}network:\n  dns:\n\tdomain: a`, 'yaml-syntax', 7],
    ['deep nesting', `a: ${'['.repeat(100)}${']'.repeat(100)}`, 'input-too-large', 1],
    ['nesting that would overflow the stack', `a: ${'['.repeat(20_000)}${']'.repeat(20_000)}`, 'input-too-large', 1],
    ['aliases of aliases', `x-0: &a0 [a]\n${bomb}`, 'input-too-large', 7],
    ['an alias inside its anchor', 'a: &a [*a]', 'yaml-syntax', 1],
  ])('%s', async (_, text, code, line) => {
    expect(findings(await read(text))).toEqual([[code, line]]);
  });

  it('a missing file', async () => {
    expect(findings(await load(join(folderOf({}), 'none')))).toEqual([['file-missing', undefined]]);
  });

  it.each([
    'ssh: { password: !hunter2 }',
    'ssh: { password: *hunter2 }',
    'ssh: { password: a,hunter2 }',
    'ssh: { password:hunter2 }',
    'ssh: { password: [hunter2] }',
    'ssh:\n  password: |hunter2',
    'ssh: { bastion: "me:hunter2@jump" }',
    'proxy: { http: "ftp://me:hunter2@proxy" }',
  ])('echoes no secret from %j', async (text) => {
    const { problems } = await read(SMALL + text);
    expect(problems).not.toEqual([]);
    expect(JSON.stringify(problems)).not.toContain('hunter2');
  });

  it('gives a cluster or a placed problem with a suggestion, however a file is damaged', async () => {
    const file = join(folderOf({}), 'damaged');
    const texts = [
      'cluster.yaml',
      'kubespray/inventory.ini',
      'kubespray/hosts.yaml',
      'kubeasz/hosts',
      'openshift/hosts',
    ];
    const junk = fc.string({ unit: fc.constantFrom(...'[]{}:,-#&*!|>\'"%=. \t\n0a'), maxLength: 4 });
    const edits = fc.array(fc.tuple(fc.nat(600), fc.nat(12), junk), { minLength: 1, maxLength: 3 });
    const property = fc.asyncProperty(fc.constantFrom(...texts), edits, async (name, changes) => {
      const damage = (text: string, [at, cut, insert]: [number, number, string]): string =>
        text.slice(0, at) + insert + text.slice(at + cut);
      await writeFile(file, changes.reduce(damage, readFileSync(fixture(name), 'utf8')));
      const { cluster, problems } = await load(file);
      expect(cluster !== undefined || problems.length > 0).toBe(true);
      for (const problem of problems) expect(problem).toMatchObject({ file, next: expect.any(String) });
    });
    await fc.assert(property, { seed: SEED, numRuns: 400 });
  }, 120_000);
});

describe('redact', () => {
  it('leaves out passwords, also in URLs, and keeps references to them', async () => {
    const text = `${SMALL}ssh: { password: hunter2, sudoPassword: { env: SUDO } }
proxy: { http: "http://me:hun@ter2@proxy.test:3128" }
artifacts: { registries: { r.test: { username: me, password: hunter2, mirrors: ["https://m.test"] } } }`;
    const safe = redact(settingsIn(await read(text)));
    expect(JSON.stringify(safe)).not.toContain('ter2');
    expect(safe).toMatchObject({ ssh: { sudoPassword: { env: 'SUDO' } }, proxy: { http: 'http://proxy.test:3128' } });
    expect(redact(settingsIn(await read(JSON.stringify(safe))))).toEqual(safe);
  });
});
