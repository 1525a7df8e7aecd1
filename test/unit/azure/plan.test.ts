import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { isMachine, planDown, planUp, type Found } from '../../../src/azure/plan.js';
import { keyOf, type Resource } from '../../../src/azure/resource.js';
import { siteOf } from '../../../src/azure/template/site.js';
import { resourcesOf } from '../../../src/azure/template/template.js';
import { SEED, settingsIn } from '../formats/files.js';
import { siteChanges } from './arbitraries.js';
import { loadWith } from './site.js';

const RUNS = { seed: SEED, numRuns: 20 };

const wanted = async (changes: object = {}) => resourcesOf(siteOf(settingsIn(await loadWith(changes))));
const made = (resources: Resource[]): Found[] =>
  resources.map(({ kind, name, tags = {} }) => ({ kind, name, tags, failed: false }));
const planFor = async (before: object, after: object) =>
  planUp('shop', await wanted(after), made(await wanted(before)));
const pools = (changes: object) => ({ azure: { pools: changes } });

describe('the plan for Azure', () => {
  it('makes exactly what an interrupted run left out', () =>
    fc.assert(
      fc.asyncProperty(siteChanges, fc.nat(40), async (changes, reached) => {
        const resources = await wanted(changes);
        const plan = planUp('shop', resources, made(resources.slice(0, reached)));
        expect(plan).toMatchObject({ surplus: [], problems: [], warnings: [] });
        expect(plan.deploy.map(({ resource }) => resource)).toEqual(resources.slice(reached));
      }),
      RUNS,
    ));

  it("never deploys a working machine again, nor deletes what is wanted or someone else's", () =>
    fc.assert(
      fc.asyncProperty(siteChanges, siteChanges, async (before, after) => {
        const [ours, resources] = [made(await wanted(before)), await wanted(after)];
        const clones = ours.map((each) => ({ ...each, name: `${each.name}-copy` }));
        const found = [...ours, ...clones, ...made(await wanted({ ...before, name: 'other' }))];
        const { deploy, surplus } = planUp('shop', resources, found);
        expect(deploy.filter(({ resource, isNew }) => isMachine(resource) && !isNew)).toEqual([]);
        const keys = resources.map(keyOf);
        expect(surplus).toEqual(ours.filter((each) => !keys.includes(keyOf(each)) && each.kind !== 'virtualNetworks'));
        expect(planDown('shop', found).surplus).toEqual(ours);
      }),
      RUNS,
    ));

  it.each([
    ['zone', { azure: { zones: [1, 2] } }],
    ['role', pools({ node: { roles: ['control-plane'] } })],
    ['disks', pools({ node: { disks: [] } })],
    ['network', { azure: { network: { name: 'other' } } }],
  ])('refuses to change the %s of a machine', async (_, changes) => {
    expect((await planFor({}, changes)).problems).toMatchObject([{ code: 'azure-machine-fixed' }]);
  });

  it('refuses to replace every control plane at once', async () => {
    const after = pools({ master: { count: 0 }, big: { count: 3, roles: ['control-plane'] } });
    expect((await planFor({}, after)).problems).toMatchObject([{ code: 'last-control-plane' }]);
  });

  it('keeps the tags that others have added', async () => {
    const found = made(await wanted()).map((each) => ({ ...each, tags: { ...each.tags, billed: 'sales' } }));
    const { deploy } = planUp('shop', await wanted({ azure: { bastion: { allow: ['198.51.100.0/24'] } } }), found);
    expect(deploy).toMatchObject([{ resource: { name: 'shop-bastion-nsg', tags: { billed: 'sales' } } }]);
  });

  it('spares a network that the file now calls existing, and a disk that another machine has', async () => {
    const found = made(await wanted());
    const { tags } = found.find(({ name }) => name === 'shop-node01')!;
    const disk = (name: string, attachedTo?: string): Found => ({
      kind: 'disks',
      name,
      tags,
      failed: false,
      attachedTo,
    });
    const { surplus } = planDown(
      'shop',
      [...found, disk('shop-node01-os'), disk('shop-node01-data0', 'rescue')],
      found[0],
    );
    expect(found[0]!.name).toBe('shop-vnet');
    expect(surplus).toEqual([...found.slice(1), disk('shop-node01-os')]);
  });

  it('refuses tags of a later format', async () => {
    const found = made(await wanted()).map((each) => ({ ...each, tags: { ...each.tags, 'kubewright-format': '2' } }));
    for (const { problems } of [planDown('shop', found), planUp('shop', await wanted(), found)])
      expect(problems).toMatchObject([{ code: 'azure-format' }]);
  });
});
