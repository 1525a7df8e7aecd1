import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import type { Cluster } from '../../../src/cluster/cluster.js';
import { expandLimit, selectHosts } from '../../../src/cluster/patterns.js';
import { folderOf } from '../formats/files.js';

const cluster: Cluster = {
  spec: {
    name: 'a',
    hosts: [
      { name: 'cp1', address: '198.51.100.1', roles: ['control-plane'], aliases: ['First'] },
      { name: 'w1', address: '198.51.100.2', nodeAddress: '203.0.113.2', roles: ['worker'] },
      { name: 'w2', address: '2001:db8::2', roles: ['worker'] },
      { name: 'gpu', roles: ['worker'] },
      { name: 'e1', roles: ['etcd'] },
    ],
  },
  defaults: {},
  groups: { rack: ['w2', 'cp1'], empty: [] },
  locate: () => ({ file: 'cluster.yaml' }),
};

const select = (pattern: string): string => [...selectHosts(cluster, pattern)].sort().join(' ');

describe('selectHosts', () => {
  it.each([
    ['all', 'cp1 e1 gpu w1 w2'],
    ['W1, first', 'cp1 w1'],
    ['w1:cp1', 'cp1 w1'],
    ['203.0.113.2', 'w1'],
    ['2001:DB8:0::2', 'w2'],
    ['worker,!2001:db8::2', 'gpu w1'],
    ['w*', 'w1 w2'],
    ['198.51.100.*', 'cp1 w1'],
    ['~(cp|e)\\d$', 'cp1 e1'],
    ['kube_node:&rack', 'w2'],
    ['!k8s_cluster', 'e1'],
    ['!w1:worker', 'gpu w2'],
    ['etcd,kube_control_plane,empty', 'cp1 e1'],
    ['worker[0]', 'w1'],
    ['worker[-1]', 'gpu'],
    ['worker[0:1]', 'w1 w2'],
    ['worker[1:]', 'gpu w2'],
    ['w[12]', 'w1 w2'],
    ['w[1-2]', 'w1 w2'],
  ])('%s', (pattern, expected) => {
    expect(select(pattern)).toBe(expected);
  });

  it.each(['', ',', 'w3', 'w1,w3', 'all:!w3', 'empty', 'x*', 'worker[9]', 'w1:&cp1', '~('])('refuses %j', (pattern) => {
    expect(() => select(pattern)).toThrow(
      expect.objectContaining({ problems: [expect.objectContaining({ code: 'limit-no-match' })] }),
    );
  });

  it.each(['w[1:3]', 'w[10-12]', 'all:!w[01:02]', '198.51.100.[1:3]'])(
    'takes the range in %s for no glob',
    (pattern) => {
      expect(() => select(pattern)).toThrow('has a host range');
    },
  );

  it('gives the same hosts whatever the order of the terms', () => {
    const terms = ['cp1', 'worker', 'e*', '!w1', '&k8s_cluster'];
    const property = fc.property(fc.shuffledSubarray(terms, { minLength: terms.length }), (shuffled) => {
      expect(select(shuffled.join(':'))).toBe('cp1 gpu w2');
    });
    fc.assert(property, { seed: 1 });
  });
});

describe('expandLimit', () => {
  it('reads one host from each line of a file, and refuses a file without any', async () => {
    const folder = folderOf({ some: '\uFEFFw1\r\n\r\nw2\r\n', none: '\n' });
    expect(await expandLimit(`cp1,@${join(folder, 'some')}`)).toBe('cp1,w1,w2');
    await expect(expandLimit(`@${join(folder, 'none')}`)).rejects.toThrow('names no host');
  });
});
