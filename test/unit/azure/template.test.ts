import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import Ajv from 'ajv-draft-04';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { kindOf, KINDS } from '../../../src/azure/resource.js';
import { load } from '../../../src/formats/load.js';
import { evaluate, idOf, idsOf, referencesIn, type Held } from '../../support/azure/cloud.js';
import { fixture, SEED } from '../formats/files.js';
import { siteChanges } from './arbitraries.js';
import { loadWith, PUBLIC_DATA, PUBLIC_KEY, render } from './site.js';

const SCHEMAS = join(PUBLIC_DATA, 'schemas');
const RUNS = { seed: SEED, numRuns: 25 };

const resourcesWith = async (changes: object = {}) => evaluate(render(await loadWith(changes)).resources);
const named = (resources: Held[], name: string) => resources.find((each) => each.name === name)!;
const ofKind = (resources: Held[], kind: string) => resources.filter(({ type }) => type.endsWith(`/${kind}`));
const lastPart = (id: string) => id.split('/').at(-1);
const parametersOf = (version: string) => load(fixture(`azure/parameters-${version}.json`));

describe.skipIf(!existsSync(SCHEMAS))("Azure's own schemas (skipped without the public data)", () => {
  // The files are not written for strict mode, and their patterns not for Unicode mode.
  const ajv = new Ajv.default({ strict: false, unicodeRegExp: false, inlineRefs: false, code: { optimize: false } });
  const FILES: Record<string, string> = {
    'Microsoft.Network': 'Microsoft.Network.NRP',
    'Microsoft.Compute': 'Microsoft.Compute',
  };

  function faultsOf(resource: Held) {
    const [provider = '', kind] = resource.type.split('/');
    const file = `${resource.apiVersion}/${FILES[provider]}.json`;
    const extensions = `${KINDS.virtualMachines.apiVersion}/Microsoft.Compute.Extensions.json`;
    for (const each of ['common/definitions.json', extensions, file]) {
      if (!ajv.refs[`https://schema.management.azure.com/schemas/${each}`])
        ajv.addSchema(JSON.parse(readFileSync(join(SCHEMAS, each), 'utf8')), undefined, undefined, false);
    }
    const check = ajv.getSchema(`https://schema.management.azure.com/schemas/${file}#/resourceDefinitions/${kind}`)!;
    return check(resource)
      ? []
      : check.errors!.map((error) => `${resource.name}${error.instancePath} ${error.message}`);
  }

  it('accept every resource, as rendered and with its expressions worked out', async () => {
    const files = [
      ...fc.sample(siteChanges, RUNS).map((each) => loadWith(each)),
      ...['3.10', '3.11'].map(parametersOf),
    ];
    const resources = (await Promise.all(files)).flatMap((loaded) => render(loaded).resources);
    expect([...resources, ...evaluate(resources)].flatMap(faultsOf)).toEqual([]);
    const kinds = new Set<unknown>(resources.map(({ type }) => kindOf(type)));
    // Disks come with their machine.
    expect(Object.keys(KINDS).filter((kind) => !kinds.has(kind))).toEqual(['disks']);
  });

  it('refuse a wrong value deep in a resource', async () => {
    const resources = await resourcesWith();
    const [machine, group] = [named(resources, 'shop-node01'), named(resources, 'shop-node-nsg')];
    machine.properties.storageProfile.dataDisks[0].createOption = 'Blank';
    delete group.properties.securityRules[0].properties.direction;
    expect(faultsOf(machine).join()).toContain('createOption');
    expect(faultsOf(group).join()).toContain('direction');
  });
});

describe('any template', () => {
  const always = (check: (resources: Held[]) => void) =>
    fc.assert(
      fc.asyncProperty(siteChanges, async (changes) => check(await resourcesWith(changes))),
      RUNS,
    );

  it('has references that all resolve, to what is made before and deleted after', () =>
    always((resources) => {
      const ids = resources.map((resource) => idOf(resource));
      expect(new Set(ids).size).toBe(ids.length);
      const hub = { type: 'Microsoft.Network/virtualNetworks/subnets' };
      const existing = ['shop', 'networks'].flatMap((group) =>
        ['hub/front', 'hub/back'].map((name) => idOf({ ...hub, name }, group)),
      );
      const outside = ofKind(resources, 'virtualNetworks').length > 0 ? [] : existing;
      const layerOf = ({ type }: Held) => KINDS[kindOf(type)!].layer;
      for (const [index, resource] of resources.entries()) {
        expect(resource.dependsOn!.filter((id) => !ids.slice(0, index).includes(id))).toEqual([]);
        const needed = resource.dependsOn!.map((id) => resources[ids.indexOf(id)]!);
        const known = [...[resource, ...needed].flatMap((each) => idsOf(each)), ...outside];
        expect(referencesIn(resource.properties).filter((id) => !known.includes(id))).toEqual([]);
        expect(needed.filter((each) => layerOf(each) <= layerOf(resource))).toEqual([]);
      }
    }));

  it('gives each node one way out and no address, and each machine a security group and a login by key', () =>
    always((resources) => {
      for (const { name, properties } of ofKind(resources, 'virtualMachines')) {
        expect(properties.osProfile).not.toHaveProperty('adminPassword');
        expect(properties.osProfile.linuxConfiguration).toMatchObject({
          disablePasswordAuthentication: true,
          ssh: { publicKeys: [{ keyData: PUBLIC_KEY }] },
        });
        const nic = named(resources, `${name}-nic`).properties;
        const rules = named(resources, lastPart(nic.networkSecurityGroup.id)!).properties.securityRules;
        expect(rules.at(-1).properties).toMatchObject({ access: 'Deny', sourceAddressPrefix: '*', protocol: '*' });
        const { publicIPAddress, loadBalancerBackendAddressPools = [] } = nic.ipConfigurations[0].properties;
        const waysOut = referencesIn(loadBalancerBackendAddressPools)
          .map((id) => named(resources, id.split('/').at(-3)!))
          .filter((balancer) => balancer.properties.outboundRules);
        expect([Boolean(publicIPAddress), waysOut.length]).toEqual(name === 'shop-bastion' ? [true, 0] : [false, 1]);
      }
      for (const { sku } of [...ofKind(resources, 'loadBalancers'), ...ofKind(resources, 'publicIPAddresses')])
        expect(sku).toEqual({ name: 'Standard' });
    }));
});

describe('a template', () => {
  /** Each rule that lets something in, as `source ports`. */
  const openingsOf = (resources: Held[], name: string) =>
    (named(resources, `shop-${name}-nsg`).properties.securityRules as Held[])
      .filter(({ properties }) => properties.access === 'Allow')
      .map(({ properties: rule }) => {
        const source = rule.sourceAddressPrefix ?? rule.sourceAddressPrefixes ?? referencesIn(rule).map(lastPart);
        return `${source} ${rule.destinationPortRanges ?? rule.destinationPortRange}`;
      });
  const INSIDE = ['shop-bastion-asg 22', 'shop-nodes-asg *'];

  it('opens only what is needed', async () => {
    const open = await resourcesWith();
    expect(openingsOf(open, 'bastion')).toEqual(['203.0.113.0/24 22']);
    expect(openingsOf(open, 'master')).toEqual([...INSIDE, '203.0.113.0/24 6443', 'AzureLoadBalancer 6443']);
    expect(openingsOf(open, 'node')).toEqual(INSIDE);

    const allow = ['203.0.113.0/24'];
    const infra = { count: 1, labels: { 'node-role.kubernetes.io/infra': 'true' } };
    const azure = {
      bastion: { allow },
      api: { privateAddress: '10.0.0.9', allow: null },
      ingress: { allow },
      pools: { infra },
    };
    const closed = evaluate(render(await loadWith({ azure }), {}).resources);
    expect(openingsOf(closed, 'bastion')).toEqual(['203.0.113.0/24 22']);
    expect(openingsOf(closed, 'master')).toEqual([...INSIDE, 'VirtualNetwork 6443', 'AzureLoadBalancer 6443']);
    expect(openingsOf(closed, 'infra')).toEqual([...INSIDE, '203.0.113.0/24 80,443', 'AzureLoadBalancer 80,443']);
    expect(openingsOf(closed, 'node')).toEqual(INSIDE);
  });

  it('admits nobody to SSH or the API who was not named', async () => {
    const withOut = async (azure: object) => render(await loadWith({ azure }), {});
    await expect(withOut({ bastion: null, api: null })).rejects.toMatchObject({
      problems: [
        { next: expect.stringContaining('azure.bastion.allow') },
        { next: expect.stringContaining('azure.api.allow') },
      ],
    });
    await expect(withOut({ api: null })).rejects.toMatchObject({ problems: [{ code: 'azure-settings' }] });
  });

  it('spreads a pool over zones, or else over fault domains', async () => {
    const nodesOf = (resources: Held[]) => ofKind(resources, 'virtualMachines').filter(({ name }) => /node/.test(name));
    const zoned = await resourcesWith({ azure: { zones: [1, 3], pools: { node: { count: 3 } } } });
    expect(nodesOf(zoned).map(({ zones }) => zones)).toEqual([['1'], ['3'], ['1']]);
    expect(ofKind(zoned, 'availabilitySets')).toEqual([]);
    const sets = nodesOf(await resourcesWith()).map(({ properties }) => lastPart(properties.availabilitySet.id));
    expect(sets).toEqual(['shop-node-set', 'shop-node-set']);
  });

  it('asks for premium disks only with a size that has them', async () => {
    const typeWith = async (size: string) =>
      named(await resourcesWith({ azure: { pools: { node: { size } } } }), 'shop-node01').properties.storageProfile
        .dataDisks[0].managedDisk.storageAccountType;
    for (const size of ['Standard_DS4_v2', 'Standard_D4as_v5', 'Standard_E8-4s_v3', 'Standard_B2ms'])
      expect(await typeWith(size), size).toBe('Premium_LRS');
    for (const size of ['Standard_D4_v3', 'Standard_G2']) expect(await typeWith(size), size).toBe('StandardSSD_LRS');
  });

  it.each([
    ['Standard_D4_v3', 'server-gen1'],
    ['Standard_D4s_v3', 'server'],
    ['Standard_D4_v5', 'server'],
  ])('gives %s an image that it can boot', async (size, sku) => {
    const { resources } = render(await loadWith({ azure: { pools: { node: { size } } } }));
    expect(resources.find(({ name }) => name === 'shop-node01').properties.storageProfile.imageReference.sku).toBe(sku);
  });

  it('keeps a tag that looks like an expression as text', async () => {
    const tags = { note: "[reference('vault').secret]" };
    expect(named(await resourcesWith({ azure: { tags } }), 'shop-vnet').tags).toMatchObject(tags);
  });

  it('is flat, holds no secret, and is the same every time', async () => {
    const [first, second] = [render(await parametersOf('3.10')), render(await parametersOf('3.10'))];
    expect(Object.keys(first)).toEqual(['$schema', 'contentVersion', 'resources']);
    expect(JSON.stringify(first)).toBe(JSON.stringify(second));
    expect(JSON.stringify(first)).not.toMatch(/s3cret|"copy"|Microsoft\.Resources|extensions|customData/);
  });
});
