import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { clusterFile } from '../../../src/lab/cluster-file.js';
import { DEFAULT_SHAPE, hostsOf, type Shape } from '../../../src/lab/layout.js';
import type { Source } from '../../../src/lab/record.js';

function fileFor(asked: Partial<Shape>, source: Source = 'packages'): Record<string, unknown> {
  const shape = { ...DEFAULT_SHAPE, ...asked };
  const network = '10.213.7';
  const places = { directory: '/lab', hostImage: '/image', tools: '/tools', madeDirectory: true };
  const content = { source, network, kubernetes: [...shape.kubernetes], hosts: hostsOf(shape, network) };
  return parse(clusterFile({ format: 1, id: '0123abcd', ...places, ...content }));
}

it('leaves spares out, and makes lone control planes workers too', () => {
  const file = fileFor({ workers: 0, etcd: 1, spare: 1 });
  expect(file.hosts).toEqual([
    { name: 'cp1', address: '10.213.7.11', roles: ['control-plane', 'worker'] },
    { name: 'etcd1', address: '10.213.7.101', roles: ['etcd'] },
  ]);
  expect(file).toMatchObject({ etcd: { mode: 'dedicated' }, versions: { pause: '3.10' } });
  expect(file).not.toHaveProperty('upgrade');
});

it('starts at the first version and may pass through all', () => {
  const kubernetes = ['1.33.4', '1.34.3'];
  expect(fileFor({ kubernetes })).toMatchObject({ kubernetes: { version: '1.33.4' }, upgrade: { via: kubernetes } });
});

it('pins no versions when the artifacts come from upstream', () => {
  const file = fileFor({}, 'upstream');
  expect(file).not.toHaveProperty('versions');
  expect(file.network).toEqual({ plugin: 'bridge' });
});
