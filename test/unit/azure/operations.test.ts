import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import { azureDown } from '../../../src/azure/down.js';
import { Job, type AzureOptions } from '../../../src/azure/job.js';
import { deploySteps } from '../../../src/azure/steps.js';
import { azureUp, planFor } from '../../../src/azure/up.js';
import type { Refusal } from '../../../src/base/errors.js';
import type { RunEvent } from '../../../src/runner/events.js';
import { idOf, type Held } from '../../support/azure/cloud.js';
import { ResourceManager, TOKEN } from '../../support/azure/resource-manager.js';
import { folderOf } from '../formats/files.js';
import { fileWith, loadWith, PUBLIC_KEY, render } from './site.js';

const VM = 'Microsoft.Compute/virtualMachines';
const HUB: Held = {
  type: 'Microsoft.Network/virtualNetworks',
  name: 'hub',
  properties: { subnets: [{ name: 'front', properties: { addressPrefix: '198.18.1.0/24' } }] },
};
const pools = (changes: object) => ({ azure: { pools: changes } });
const onHub = (subnet: string, network: object = {}) => ({
  azure: { network: { existing: true, name: 'hub', ...network }, pools: { master: { subnet }, node: { subnet } } },
});

let manager: ResourceManager;
let events: RunEvent[];
let folder: string;

beforeEach(async () => {
  manager = await new ResourceManager().start();
  events = [];
  folder = folderOf({});
  // No SSH leaves this machine, and the user's known_hosts is not touched.
  const proxy = `ProxyCommand sh -c 'echo "connect: open failed" >&2'`;
  writeFileSync(join(folder, 'config'), `${proxy}\nUserKnownHostsFile ${join(folder, 'known_hosts')}\n`);
});
afterEach(() => manager.stop());

const local = () => ({
  ssh: { configFile: join(folder, 'config') },
  timeouts: { ready: '0s' },
  azure: { cloud: { resourceManager: manager.url } },
});

async function clusterWith(...changes: object[]) {
  const { cluster, problems } = await loadWith(local(), ...changes);
  expect(problems).toEqual([]);
  return cluster!;
}

function options(more: Partial<AzureOptions> = {}): AzureOptions {
  return { signIn: manager.signIn, confirm: async () => true, onEvent: (event) => events.push(event), ...more };
}

/** The part of `azure up` that needs no host. */
async function deploy(changes: object = {}, more?: Partial<AzureOptions>) {
  const job = new Job(await clusterWith(changes), options(more));
  return job.run(deploySteps(job, await planFor(job)));
}

const planWith = async (changes: object) => planFor(new Job(await clusterWith(changes), options()));
const refusalOf = (work: Promise<unknown>) =>
  work.then(
    () => expect.unreachable(),
    (error: Refusal) => error.problems ?? expect.unreachable(error.stack),
  );
const inState = (state: string) => events.flatMap((each) => ('state' in each && each.state === state ? each.id : []));
const lastDeployed = () => manager.templates.at(-1)!.resources.map(({ name }) => name);

describe('deploying', () => {
  it('sends the rendered template through throttling and pages, and nothing the second time', async () => {
    expect(await deploy()).toMatchObject({ ok: true });
    const template = render(await loadWith(local()));
    expect(manager.templates).toEqual([template]);
    expect(inState('done').filter((id) => id.startsWith('azure/create/'))).toHaveLength(template.resources.length);
    expect(manager.counts.throttled).toBeGreaterThan(4);
    expect(manager.counts.laterPages).toBeGreaterThan(0);
    const writes = [...manager.writes];
    expect(await deploy()).toMatchObject({ ok: true, total: 0 });
    expect(manager.writes).toEqual(writes);

    await deploy(pools({ node: { count: 3, size: 'Standard_D8s_v3' } }));
    expect(lastDeployed()).toEqual(['shop-node03-nic', 'shop-node03']);
    expect(await planWith(pools({ node: { count: 2, size: 'Standard_D8s_v3' } }))).toMatchObject({
      deploy: [],
      surplus: ['-nic', '', '-os', '-data0'].map((ending) => ({ name: `shop-node03${ending}` })),
      warnings: [{ code: 'azure-machine-kept', message: expect.stringContaining('shop-node01, shop-node02') }],
    });
  });

  it('takes nothing out of its own network that others have added', async () => {
    await deploy();
    const [network] = [...manager.resources.values()].filter(({ name }) => name === 'shop-vnet');
    network.properties.subnets[0].properties.routeTable = { id: 'theirs' };
    network.properties.subnets.push({ name: 'database', properties: {} });
    await deploy({ azure: { tags: { team: 'web' } } });
    expect(lastDeployed()).not.toContain('shop-vnet');
    expect(await refusalOf(planWith({ azure: { network: { range: '10.0.0.0/13' } } }))).toMatchObject([
      { code: 'azure-in-use', evidence: [expect.stringContaining('routeTable'), 'the subnet database'] },
    ]);
  });

  it('refuses another user, with which no machine could be reached', async () => {
    await deploy();
    expect(await refusalOf(planWith({ ssh: { user: 'other' } }))).toMatchObject([{ code: 'azure-machine-fixed' }]);
  });

  it('refuses to move a cluster to another region', async () => {
    await deploy();
    expect(await refusalOf(planWith({ azure: { location: 'North Europe' } }))).toMatchObject([
      { code: 'azure-machine-fixed', message: 'The cluster is in westeurope, and cannot move to northeurope.' },
    ]);
  });

  it('names the resource of a partial failure, makes the rest, and then only what is left', async () => {
    const details = [{ code: 'OperationNotAllowed', message: 'It would exceed the approved Cores quota.' }];
    manager.faults.set('shop-node02', { code: 'ResourceDeploymentFailure', message: 'It failed.', details });
    expect(await azureUp(await clusterWith(), options())).toMatchObject({
      ok: false,
      error: {
        code: 'azure-quota',
        host: 'shop-node02',
        message: 'shop-node02: It would exceed the approved Cores quota. (OperationNotAllowed)',
      },
    });
    expect(inState('failed')).toEqual(['azure/create/virtualMachines/shop-node02']);
    expect(inState('done')).toContain('azure/create/virtualMachines/shop-node01');
    manager.faults.clear();
    expect(await deploy()).toMatchObject({ ok: true });
    expect(lastDeployed()).toEqual(['shop-node02']);
  });

  it('follows a nested deployment to the resource that failed in it', async () => {
    const nested = { type: 'Microsoft.Resources/deployments', name: 'inner' };
    const error = { code: 'DiskFull', message: 'The disk is full.' };
    const operations = [...Array(9).keys()].map((index) => ({
      resource: { type: VM, name: `helper${index}` },
      ...(index === 8 ? { state: 'Failed', error } : { state: 'Succeeded' }),
    }));
    manager.deployments.set('inner', { state: 'Failed', operations, waiting: [] });
    manager.faults.set('shop-vnet', { code: 'DeploymentFailed', message: 'See the operations.', target: idOf(nested) });
    expect((await deploy()).error?.message).toBe('helper8: The disk is full. (DiskFull)');
  });

  it('waits for the deployment of an interrupted run, and does not repeat it', async () => {
    const controller = new AbortController();
    manager.paused = true;
    const onEvent = (event: RunEvent) => event.type === 'activity' && controller.abort();
    expect(await deploy({}, { signal: controller.signal, onEvent })).toMatchObject({ interrupted: true });
    const resume = (event: RunEvent) => void (manager.paused &&= event.type !== 'notice');
    expect(await deploy({}, { onEvent: resume })).toMatchObject({ ok: true, total: 0 });
    expect(manager.templates).toHaveLength(1);
  });

  it('forgets the host keys of machines that it makes and no others, and says when SSH stays down', async () => {
    const { ssh } = new Job(await clusterWith(), options()).settings;
    const names = ['shop-node01', ssh!.bastion, 'other.test'];
    writeFileSync(join(folder, 'known_hosts'), names.map((name) => `${name} ${PUBLIC_KEY}\n`).join(''));
    const { error } = await azureUp(await clusterWith(), options());
    expect(error).toMatchObject({ code: 'host-unreachable', step: expect.stringMatching(/\/boot$/) });
    expect(readFileSync(join(folder, 'known_hosts'), 'utf8')).toBe(`other.test ${PUBLIC_KEY}\n`);
  });

  it("passes on Azure's refusal of the whole template", async () => {
    const details = [{ code: 'RequestDisallowedByPolicy', message: "Resource 'shop-api-ip' was disallowed." }];
    const error = { code: 'InvalidTemplateDeployment', message: 'See the details.', details };
    manager.intercept = (method, path) =>
      method === 'PUT' && path.includes('/deployments/') ? [400, { error }] : undefined;
    expect((await deploy()).error).toMatchObject({
      code: 'azure-policy',
      message: expect.stringMatching(/shop-api-ip/),
    });
  });
});

describe('a refusal changes nothing', () => {
  afterEach(() => expect(manager.writes).toEqual([]));
  const up = async (changes: object = {}, more?: Partial<AzureOptions>) =>
    refusalOf(azureUp(await clusterWith(changes), options(more)));

  it('for the answer no', async () => {
    expect(await up({}, { confirm: async () => false })).toMatchObject([{ code: 'declined' }]);
  });

  it("for someone else's resource of the same name", async () => {
    manager.add({ type: VM, name: 'SHOP-node01' });
    expect(await up()).toMatchObject([{ code: 'azure-name-taken' }]);
  });

  it('for a sign-in, subscription, role or certificate that does not work', async () => {
    const credential = { getToken: () => Promise.reject(new Error('No login was found.')) };
    expect(await up({}, { signIn: { ...manager.signIn, credential } })).toMatchObject([
      { code: 'azure-sign-in', evidence: ['No login was found.'] },
    ]);
    const subscription = '99999999-2222-3333-4444-555555555555';
    expect(await up({ azure: { subscription } })).toMatchObject([{ code: 'azure-sign-in' }]);
    const untrusting = { credential: manager.signIn.credential };
    expect(await up({}, { signIn: untrusting })).toMatchObject([{ code: 'azure-unreachable' }]);
    manager.intercept = () => [403, { error: { code: 'AuthorizationFailed', message: 'The client may not read.' } }];
    expect(await up()).toMatchObject([{ code: 'azure-permission' }]);
  });

  it('for throttling that does not end', async () => {
    manager.intercept = () => [429, undefined, { 'retry-after': '0' }];
    expect(await up({ timeouts: { retry: '0s' } })).toMatchObject([{ code: 'azure-throttled' }]);
  });

  it('for a secret that apply would miss', async () => {
    const ssh = { sudoPassword: { env: 'NOT_SET_ANYWHERE' } };
    expect(await up({ ssh })).toMatchObject([{ code: 'secret-missing' }]);
  });

  it('for an existing network that is missing or does not fit', async () => {
    expect(await up(onHub('front'))).toMatchObject([{ message: 'The existing network hub was not found.' }]);
    manager.add(HUB);
    expect((await up(onHub('back')))[0]).toMatchObject({
      message: expect.stringMatching(/no subnet back/),
      line: expect.any(Number),
    });
    expect(await up({ ...onHub('front'), network: { pods: '198.18.0.0/16' } })).toMatchObject([
      { code: 'range-overlap' },
    ]);
  });
});

describe('going down', () => {
  it('spares an existing network, clones and all else, and goes on after a failure', async () => {
    manager.add(HUB, 'networks');
    const network = onHub('front', { resourceGroup: 'networks' });
    expect(await deploy(network)).toMatchObject({ ok: true });
    const { tags } = manager.resources.get(idOf({ type: VM, name: 'shop-node01' }))!;
    const foreign: Held[] = [
      { type: VM, name: 'shop-node01-restored', tags },
      { type: VM, name: 'shop-node09' },
      { type: 'Microsoft.Compute/snapshots', name: 'shop-node01', tags },
      { type: 'Microsoft.Compute/disks', name: 'added', managedBy: idOf({ type: VM, name: 'shop-node01' }) },
    ];
    for (const resource of foreign) manager.add(resource);
    const cluster = await clusterWith(network, pools({ node: { count: 0 } }));

    const before = manager.names();
    const declined = await refusalOf(azureDown(cluster, options({ confirm: async () => false })));
    expect([declined[0]!.code, manager.names()]).toEqual(['declined', before]);

    const details = [{ code: 'DiskBusy', message: 'A disk is busy.' }];
    manager.faults.set('shop-node02', { code: 'ResourceOperationFailure', message: 'It failed.', details });
    manager.deletionPolls = 2;
    expect((await azureDown(cluster, options())).error?.message).toBe('shop-node02: A disk is busy. (DiskBusy)');
    manager.faults.clear();
    manager.deletionPolls = 1;
    expect(await azureDown(cluster, options())).toMatchObject({ ok: true, warnings: [{ code: 'etcd-unavailable' }] });
    expect(manager.names()).toEqual(['hub', ...foreign.map(({ name }) => name)].sort());
    expect(manager.writes.filter((line) => line.includes('/networks/'))).toEqual([]);
  });

  const command = fileURLToPath(new URL('../../support/azure/command.mjs', import.meta.url));

  it('needs a yes on the command line, and is logged under its own name', async () => {
    const tags = { 'kubewright-format': '1', 'kubewright-cluster': 'shop', 'kubewright-name': 'shop-node01' };
    manager.add({ type: VM, name: 'shop-node01', tags });
    writeFileSync(join(folder, 'cluster.yaml'), fileWith(local()));
    writeFileSync(join(folder, 'ca.pem'), manager.ca);
    const env = { STAND_IN_TOKEN: TOKEN, NODE_EXTRA_CA_CERTS: 'ca.pem', KUBEWRIGHT_STATE_DIR: folder };
    const down = (...words: string[]) =>
      execa(process.execPath, [command, 'azure', 'down', ...words], { cwd: folder, env, reject: false });

    expect(await down()).toMatchObject({
      exitCode: 2,
      stderr: expect.stringMatching(/among them 1 machine with all their data/),
    });
    expect([manager.writes, existsSync(join(folder, 'runs'))]).toEqual([[], false]);
    const { ok, log } = JSON.parse((await down('--yes', '-o', 'json')).stdout.split('\n').at(-1)!);
    expect([ok, manager.names()]).toEqual([true, []]);
    expect(readFileSync(log, 'utf8')).toContain('"action":"azure down"');
    expect(readFileSync(log, 'utf8')).not.toContain(TOKEN);
  });
});
