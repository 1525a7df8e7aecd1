import fc from 'fast-check';

const count = (min: number) => fc.integer({ min, max: 4 });
const disks = fc
  .subarray(['/var/lib/containerd', '/var/lib/etcd', '/srv/data'])
  .map((mounts) => mounts.map((mount) => ({ sizeGb: 64, mount })));
/** Azure's schema lists no size that is newer than these. */
const size = fc.constantFrom('Standard_D4s_v3', 'Standard_D8_v3', 'Standard_DS4_v2');
const endpoint = (address: string) =>
  fc.record({ privateAddress: fc.constant(address), allow: fc.constant(['203.0.113.0/24']) }, { requiredKeys: [] });
const pool = (min: number, more: object) =>
  fc.record({ count: count(min), disks, size }).map((each) => ({ ...each, subnet: 'front', ...more }));

/** Valid changes to the file of `loadWith`, over every choice that shapes the template. */
export const siteChanges = fc
  .record(
    {
      pools: fc.record({
        master: pool(1, {}),
        infra: pool(0, { labels: { 'node-role.kubernetes.io/infra': 'true' } }),
        node: pool(1, {}),
        far: pool(0, { subnet: 'back' }),
      }),
      network: fc.constantFrom<object>(
        { range: '198.18.0.0/16', subnets: { front: '198.18.1.0/24', back: '198.18.2.0/24' } },
        { existing: true, name: 'hub' },
        { existing: true, name: 'hub', resourceGroup: 'networks' },
      ),
      zones: fc.subarray([1, 2, 3], { minLength: 1 }),
      api: endpoint('198.18.1.200'),
      ingress: endpoint('198.18.1.201'),
      bastion: fc.constant({ allow: ['203.0.113.0/24'] }),
      tags: fc.record({ owner: fc.constantFrom('shop', "[reference('x')]", "it's") }),
    },
    { requiredKeys: ['pools', 'network'] },
  )
  .map((azure) => ({ azure }));
