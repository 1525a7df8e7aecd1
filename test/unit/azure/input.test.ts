import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { packageFile } from '../../../src/base/paths.js';
import { selectHosts } from '../../../src/cluster/patterns.js';
import { load } from '../../../src/formats/load.js';
import { clusterFileOf } from '../../../src/formats/write.js';
import { status } from '../../../src/operations/index.js';
import { evaluate } from '../../support/azure/cloud.js';
import { fixture, folderOf, loadFiles, SEED, settingsIn } from '../formats/files.js';
import { fileWith, loadWith, PUBLIC_DATA, PUBLIC_KEY, render } from './site.js';

const fixtureOf = (version: string) => fixture(`azure/parameters-${version}.json`);
const lineOf = (text: string, words: string) => text.split('\n').findIndex((line) => line.includes(words)) + 1;
const loadText = (text: string) => loadFiles({ 'azuredeploy.parameters.json': text });

function parametersWith(values: Record<string, unknown>) {
  const entries = Object.entries({ sshPublicKey: PUBLIC_KEY, ...values });
  const lines = entries.map(([name, value]) => `    "${name}": ${JSON.stringify({ value })}`);
  return `{\n  "parameters": {\n${lines.join(',\n')}\n  }\n}\n`;
}

describe('the azure section', () => {
  it('gives hosts behind the bastion, with their pool as a label and a group, and Calico on VXLAN', async () => {
    const loaded = await loadWith({ azure: { zones: [2, 3], pools: { node: { taints: ['a=b:NoSchedule'] } } } });
    expect(settingsIn(loaded)).toMatchObject({
      hosts: [
        { name: 'shop-master01', roles: ['control-plane'] },
        { name: 'shop-node01', roles: ['worker'], taints: ['a=b:NoSchedule'] },
        {
          name: 'shop-node02',
          labels: { 'kubewright.io/pool': 'node', 'topology.kubernetes.io/zone': 'westeurope-3' },
        },
      ],
      ssh: { user: 'kubewright', bastion: expect.stringMatching(/^shop-bastion-\w{10}\.westeurope\.cloudapp\.test$/) },
      kubernetes: { externalEndpoint: expect.stringMatching(/^shop-api-.*:6443$/) },
      network: { plugin: 'calico', calico: { encapsulation: 'vxlan' } },
    });
    expect([...selectHosts(loaded.cluster!, 'node')]).toEqual(['shop-node01', 'shop-node02']);
  });

  const node = (changes: object) => ({ azure: { pools: { node: changes } } });
  const network = (changes: object) => ({ azure: { network: changes } });
  const twice = { sizeGb: 8, mount: '/srv' };

  it.each<[object, string, RegExp]>([
    [node({ count: -1 }), 'count: -1', /count/],
    [node({ count: 2.5 }), 'count: 2.5', /count/],
    [node({ sise: 'Standard_D4s_v3' }), 'sise:', /sise/],
    [node({ size: "x')]" }), 'size:', /machine size/],
    [node({ subnet: 'lost' }), 'subnet: lost', /no subnet lost/],
    [node({ disks: [{ sizeGb: 8, mount: '/srv/../etc' }] }), '/srv/../etc', /must be a folder/],
    [
      node({
        disks: [
          { ...twice, mount: '/srv/a' },
          { ...twice, sizeGb: 9 },
        ],
      }),
      'sizeGb: 9',
      /over another/,
    ],
    [{ azure: { publicKey: '-----BEGIN OPENSSH PRIVATE KEY----- s3cret' } }, 'publicKey', /public key/],
    [{ azure: { api: { privateAddress: '10.0.0.3' } } }, 'privateAddress', /not a free address/],
    [{ azure: { cloud: { resourceManager: 'http://manager.test' } } }, 'resourceManager', /https/],
    [network({ range: '10.244.0.0/16' }), 'range:', /overlaps the cluster's range/],
    [network({ range: '10.0.0.1/16' }), 'range:', /first address/],
    [network({ subnets: { a: '10.0.0.0/24', b: '10.0.0.128/25' } }), ' b:', /overlaps the subnet a/],
    [network({ subnets: { a: '10.1.0.0/24' } }), ' a:', /not a block/],
    [network({ range: '10.0.0.0/29' }), 'count: 1', /too small/],
    [network({ existing: true, name: 'hub' }), 'master:', /names no subnet/],
    [{ name: 'my_shop' }, 'name:', /names of machines/],
    [{ ssh: { user: 'root' } }, 'user:', /account called root/],
    [{ network: { calico: { encapsulation: 'ipip' } } }, 'calico:', /VXLAN/],
    [{ hosts: [{ name: 'a', roles: ['worker'] }] }, 'hosts:', /both hosts and azure/],
  ])('refuses %j at its line', async (changes, words, message) => {
    const { problems } = await loadWith(changes);
    expect(problems[0]).toMatchObject({
      line: lineOf(fileWith(changes), words),
      message: expect.stringMatching(message),
    });
    expect(JSON.stringify(problems)).not.toContain('s3cret');
  });

  it.each([[['203.0.113.7/24']], [['203.0.113.0/24', '203.0.113.0/25']]])(
    'refuses to allow %j, as Azure would',
    async (allow) => {
      expect((await loadWith({ azure: { api: { allow } } })).problems).toMatchObject([{ code: 'azure-settings' }]);
    },
  );

  it('connects to nothing until it says where the cluster is', async () => {
    const { cluster } = await load(fixtureOf('3.11'), { set: ['ssh.options.ProxyCommand=false'] });
    await expect(status(cluster!)).rejects.toMatchObject({ problems: [{ code: 'azure-place-missing' }] });
  });
});

describe('azuredeploy.parameters.json', () => {
  it('of 3.11 carries over, and lists what it ignores', async () => {
    const loaded = await load(fixtureOf('3.11'));
    const { azure, addons, hosts, ssh, kubernetes } = settingsIn(loaded);
    const runtime = { sizeGb: 256, mount: '/var/lib/containerd' };
    expect(azure).toMatchObject({
      location: 'westeurope',
      network: { name: 'shop-net', range: '198.18.0.0/16', subnets: { masters: '198.18.1.0/24' } },
      pools: {
        master: { count: 3, size: 'Standard_E4s_v3', osDiskGb: 128, disks: [runtime], subnet: 'masters' },
        infra: { count: 2, labels: { 'node-role.kubernetes.io/infra': 'true' } },
        node: { count: 4, size: 'Standard_D8_v3' },
        cns: { count: 4, disks: [runtime, { sizeGb: 1536, mount: '/var/lib/longhorn' }] },
      },
    });
    expect([azure!.api, azure!.ingress]).toEqual([{ privateAddress: '198.18.1.200' }, {}]);
    expect(Object.keys(addons!).sort()).toEqual(['ingress', 'metrics', 'storage']);
    expect([hosts.length, ssh!.user, kubernetes.certificateNames]).toEqual([13, 'ops', ['k8s.example.test']]);
    const ignored = ['rhsmPoolId', 'keyVaultName', 'minorVersion', 'routerPrivateClusterIp'];
    expect(loaded.ignored.map(({ name }) => name)).toEqual(ignored);
  });

  it('of 3.10 has its own defaults and an existing network, and its secrets go nowhere', async () => {
    const loaded = await load(fixtureOf('3.10'));
    expect(settingsIn(loaded).azure).toMatchObject({
      network: { existing: true, name: 'hub', resourceGroup: 'networks' },
      ingress: { privateAddress: '198.18.1.201' },
      pools: { master: { count: 1 }, infra: { subnet: 'front' }, cns: { count: 3, subnet: 'back' } },
    });
    expect(loaded.ignored).toHaveLength(3);
    expect(JSON.stringify(loaded)).not.toContain('s3cret');
  });

  it('names an existing network by the ids of its subnets', async () => {
    const subscription = '11111111-2222-3333-4444-555555555555';
    const id = (rest: string) =>
      `/subscriptions/${subscription}/resourceGroups/nets/providers/Microsoft.Network/virtualNetworks/${rest}`;
    const withNodes = (rest: string) =>
      loadText(
        parametersWith({
          virtualNetworkNewOrExisting: 'existing',
          existingMasterSubnetReference: id('hub/subnets/a'),
          existingInfraSubnetReference: id('hub/subnets/a'),
          existingNodeSubnetReference: id(rest),
        }),
      );
    expect(settingsIn(await withNodes('hub/subnets/b')).azure).toMatchObject({
      subscription,
      network: { existing: true, resourceGroup: 'nets', name: 'hub' },
      pools: { master: { subnet: 'a' }, node: { subnet: 'b' } },
    });
    expect((await withNodes('other/subnets/b')).problems).toMatchObject([{ code: 'invalid-value', line: 7 }]);
  });

  it.each(['3.10', '3.11'])('of %s becomes a cluster file that gives the same template', async (version) => {
    const loaded = await load(fixtureOf(version));
    const written = await loadFiles({ 'cluster.yaml': clusterFileOf(loaded.cluster!, 'a test', loaded.ignored) });
    expect(render(written)).toEqual(render(loaded));
  });

  it.each<[string, unknown, string]>([
    ['openshiftClusterPrefix', 'changeme', 'placeholder'],
    ['enableMetrics', 'changeme', 'placeholder'],
    ['sshPublicKey', 'GEN-SSH-PUB-KEY', 'placeholder'],
    ['masterInstanceCount', 2, 'invalid-value'],
    ['nodeInstanceCount', 0, 'invalid-value'],
    ['nodeInstanceCount', 31, 'invalid-value'],
    ['infraInstanceCount', 'two', 'invalid-value'],
    ['masterClusterType', 'internal', 'invalid-value'],
    ['nodeVmSize', 'large', 'invalid-value'],
    ['nodeSubnetName', 'MasterSubnet', 'invalid-value'],
    ['nodeSubnetPrefix', '10.1.0.0/24', 'azure-settings'],
    ['nodeInstanceCont', 9, 'unknown-key'],
    ['SSHPUBLICKEY', PUBLIC_KEY, 'duplicate-key'],
  ])('refuses %s as %j at its line', async (name, value, code) => {
    const text = parametersWith({ [name]: value });
    expect((await loadText(text)).problems).toMatchObject([{ code, line: lineOf(text, name) }]);
  });

  it('may hold comments', async () => {
    const commented = (count: number) =>
      `// For the shop\n${parametersWith({ nodeInstanceCount: count })}`.replace(
        '    "nodeInstanceCount"',
        '    // "nodeInstanceCount": { "value": 1 },\n    /* More for\n       the sales */ "nodeInstanceCount"',
      );
    expect(settingsIn(await loadText(commented(7))).azure!.pools.node!.count).toBe(7);
    expect((await loadText(commented(70))).problems).toMatchObject([{ code: 'invalid-value', line: 7 }]);
  });

  it('is told from the template, and from the parameters of another', async () => {
    for (const file of [{ parameters: { sshPublicKey: {} }, resources: [] }, { parameters: { site: { value: 'a' } } }])
      expect((await loadText(JSON.stringify(file))).problems).toMatchObject([{ code: 'unknown-format' }]);
  });

  it('gives a template or problems with a line, whatever its values', () => {
    const { parameters } = JSON.parse(readFileSync(fixtureOf('3.11'), 'utf8').slice(1));
    const values = Object.fromEntries(Object.keys(parameters).map((name) => [name, parameters[name].value]));
    const odd = fc.constantFrom(
      '',
      'existing',
      'private',
      "a')]",
      '[x]',
      '__proto__',
      '0.0.0.0/0',
      '::/0',
      '10.1/16',
      5,
    );
    const change = fc.tuple(fc.constantFrom(...Object.keys(values)), fc.oneof(odd, fc.jsonValue({ maxDepth: 1 })));
    return fc.assert(
      fc.asyncProperty(fc.array(change, { minLength: 1, maxLength: 2 }), async (changes) => {
        const loaded = await loadText(parametersWith({ ...values, ...Object.fromEntries(changes) }));
        if (loaded.problems.length === 0) expect(evaluate(render(loaded).resources).length).toBeGreaterThan(20);
        for (const problem of loaded.problems)
          expect(problem).toMatchObject({ file: expect.stringMatching(/json$/), line: expect.any(Number) });
      }),
      { seed: SEED, numRuns: 100 },
    );
  });

  it.skipIf(!existsSync(PUBLIC_DATA)).each(['3.9', '3.10', '3.11'])(
    'as published for %s is refused for its placeholders, and works once they are filled in',
    async (version) => {
      const lines = readFileSync(join(PUBLIC_DATA, `ocp-${version}/azuredeploy.parameters.json`), 'utf8').split('\n');
      const { problems } = await loadText(lines.join('\n'));
      expect(new Set(problems.map(({ code }) => code))).toEqual(new Set(['placeholder']));
      for (const { line = 0 } of problems)
        lines[line - 1] = lines[line - 1]!.replace('changeme', `name${line}`).replace('GEN-SSH-PUB-KEY', PUBLIC_KEY);
      const loaded = await loadText(lines.join('\n'));
      expect(render(loaded).resources.length).toBeGreaterThan(20);
      expect(loaded.ignored.map(({ name }) => name)).toContain('rhsmPoolId');
      expect(loaded.ignored.filter(({ reason }) => reason.includes('not a parameter'))).toEqual([]);
    },
  );
});

it.each([['validate'], ['azure render']])("%s loads none of Azure's libraries", async (command) => {
  const hook = 'export function load(url, context, next) { process._rawDebug(url); return next(url, context); }';
  const cwd = folderOf({ 'hook.mjs': hook, 'cluster.yaml': fileWith() });
  const words = ['--no-warnings', '--loader', './hook.mjs', packageFile('dist/cli/main.js'), ...command.split(' ')];
  const { stdout, stderr } = await execa(process.execPath, words, { cwd });
  expect(stdout).toContain('shop');
  expect(stderr).toContain('node_modules/zod');
  expect(stderr).not.toContain('node_modules/@azure');
});
