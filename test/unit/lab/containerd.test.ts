import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { Failure } from '../../../src/base/errors.js';
import { BuildCache } from '../../../src/lab/build/cache.js';
import { chooseContainerd, containerd2, seriesOf } from '../../../src/lab/build/containerd.js';
import { upstreamVersion } from '../../../src/lab/build/debian-package.js';
import { clusterFile } from '../../../src/lab/cluster-file.js';
import { requireRecord } from '../../../src/lab/record.js';

it.each([
  ['2.1.9+ds1-1', '2.1.9'],
  ['1.7.24~ds1-6+deb13u1', '1.7.24'],
  ['1:2.3.0~rc.1+ds1-2+b1', '2.3.0-rc.1'],
  ['2.4.0+really2.3.4+ds1-1', '2.3.4'],
])("reads Debian's %s as %s", (debian, upstream) => expect(upstreamVersion(debian)).toBe(upstream));

it('pins containerd 2 where there is one, and 1.7 on request', () => {
  expect(chooseContainerd(undefined, 'packages', '2.2.1')).toBe('2.2.1');
  expect(chooseContainerd('1.7', 'packages', '2.2.1')).toBe('1.7.24');
  expect(chooseContainerd('1.7', 'upstream', undefined)).toBe('1.7.24');
  expect(chooseContainerd('2', 'upstream', undefined)).toBeUndefined();
});

it('falls back to 1.7 and says why, unless 2 was asked for', async () => {
  const said: string[] = [];
  const cache = new BuildCache((message) => said.push(message));
  const evidence = ['E: Release file is expired'];
  cache.folder = () => Promise.reject(new Failure({ code: 'lab-build-failed', message: 'No.', evidence }));
  expect(await containerd2(cache)).toBeUndefined();
  expect(said).toEqual([expect.stringMatching(/Debian 13's 1\.7\.24: E: Release file is expired/)]);
  expect(chooseContainerd(undefined, 'packages', undefined)).toBe('1.7.24');
  expect(() => chooseContainerd('2', 'packages', undefined)).toThrow('could not get containerd 2');
});

it('opens a record that names no containerd, as a lab with 1.7', async () => {
  const directory = mkdtempSync(join(tmpdir(), 'kubewright-record-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const stored = {
    format: 1,
    id: '0123abcd',
    network: '10.213.0',
    source: 'packages',
    kubernetes: ['1.34.3'],
    hosts: [{ name: 'cp1', kind: 'control-plane', address: '10.213.0.11' }],
    hostImage: '/cache/host-image',
    tools: '/cache/tools',
    madeDirectory: true,
  };
  writeFileSync(join(directory, 'lab.json'), JSON.stringify(stored));
  const lab = await requireRecord(directory);
  expect(lab).toEqual({ ...stored, directory });
  expect(seriesOf(lab)).toBe('1.7');
  expect(parse(clusterFile(lab)).versions.containerd).toBe('1.7.24');
});
