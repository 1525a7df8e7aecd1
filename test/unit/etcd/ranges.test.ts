import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Etcd } from '../../../src/etcd/client.js';
import { decode, encode } from '../../../src/etcd/messages.js';
import { clusterPrefixOf, observeData } from '../../../src/observe/etcd-data.js';

const RUNS = { seed: 1, numRuns: 300 };

/** A client of an etcd in memory, which answers two keys a page. */
function etcdWith(keys) {
  const store = new Set(keys);
  async function* call(path, bytes) {
    const deletes = path.endsWith('/DeleteRange');
    const request = decode(deletes ? 'Delete' : 'Range', bytes);
    const found = [...store]
      .map((key) => Buffer.from(key))
      .filter((key) => key.compare(request.key) >= 0 && key.compare(request.end) < 0)
      .sort(Buffer.compare);
    if (deletes) for (const key of found) store.delete(key.toString());
    const entries = found.slice(0, 2).map((key) => ({ key, revision: 1 }));
    yield encode(deletes ? 'Deleted' : 'Entries', { entries, more: found.length > 2, count: found.length });
  }
  return { etcd: new Etcd({ call }), store };
}

const paths = fc
  .array(fc.constantFrom('registry', 'registry', 'registry-other', 'registry0', 'registry.', 'calico', 'é'), {
    minLength: 1,
    maxLength: 3,
  })
  .map((parts) => `/${parts.join('/')}`);

describe('the keys of a prefix', () => {
  it('are counted, listed and deleted, and no neighbour with them', async () => {
    await fc.assert(
      fc.asyncProperty(paths, fc.uniqueArray(paths, { maxLength: 40, size: 'max' }), async (prefix, keys) => {
        const { etcd, store } = etcdWith(keys);
        const inside = keys.filter((key) => key.startsWith(`${prefix}/`));
        const listed = [];
        for await (const { key } of etcd.keys(prefix)) listed.push(key);
        expect(listed.sort()).toEqual(inside.toSorted());
        expect([await etcd.count(prefix), await etcd.deleteBelow(prefix)]).toEqual([inside.length, inside.length]);
        expect([...store]).toEqual(keys.filter((key) => !inside.includes(key)));
      }),
      RUNS,
    );
  });

  it.each(['', '/', '//', 'registry', '/registry/'])('are not deleted for the prefix "%s"', async (prefix) => {
    const { etcd, store } = etcdWith(['/registry/pods/a']);
    await expect(etcd.deleteBelow(prefix)).rejects.toThrow(RangeError);
    expect(store.size).toBe(1);
  });
});

describe('a cluster’s prefix', () => {
  it('is given away by the keys that each cluster has once, and by no other', () => {
    const marks = fc.constantFrom('namespaces/default', 'ranges/serviceips', 'masterleases/198.18.0.1');
    const others = fc.constantFrom('pods/default/web', 'namespaces/default-2', 'serviceaccounts/kube-system/default');
    fc.assert(
      fc.property(paths, marks, others, (prefix, mark, other) => {
        expect([mark, other].map((key) => clusterPrefixOf(`${prefix}/${key}`))).toEqual([prefix, undefined]);
      }),
      RUNS,
    );
  });

  it.each([
    ['/registry', ['/registry/inner']],
    ['/registry/inner', []],
    ['/registry/pods', ['/registry']],
    ['/registry-other', []],
  ])('%s shares keys with the clusters at %j', async (prefix, nested) => {
    const { etcd } = etcdWith(
      ['/registry', '/registry/inner', '/registry-other'].flatMap((at) => [`${at}/namespaces/default`, `${at}/pods/a`]),
    );
    expect(await observeData(etcd, { prefix, wipeExcusing: [] })).toMatchObject({ nested, users: [] });
  });
});
