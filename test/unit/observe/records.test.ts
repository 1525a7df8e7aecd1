import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { staticPodInputs } from '../../../src/components/control-plane.js';
import { parseControlPlaneRecord, parseHostRecord, parseRestoreRecord } from '../../../src/observe/records.js';
import { dnsInputs, kubeProxyInputs } from '../../../src/procedures/core-addons.js';
import { fileOf, Site } from '../planning/site.js';

// Hosts keep these for years. A new format gets new fixtures, and these are never edited.
const fixture = (name) => readFileSync(new URL(`../../fixtures/records/${name}-1.json`, import.meta.url), 'utf8');
const readers = {
  host: parseHostRecord,
  restore: parseRestoreRecord,
  'control-plane': (text) => parseControlPlaneRecord(text, 'the record'),
};

describe.each(Object.entries(readers))('a %s record', (name, read) => {
  const record = JSON.parse(fixture(name));

  it('of format 1 opens, also with a field added later', () => {
    expect(read(fixture(name))).toMatchObject(record);
    expect(read(JSON.stringify({ ...record, later: true }))).toMatchObject(record);
  });

  it('of a newer format is refused as such', () => {
    expect(() => read('{"format": 999}')).toThrow(/format 999, from a newer Kubewright/);
  });

  it.each(['', 'null', '{"format": 1}', '{"format": 1, "na'])('that reads %j is damaged', (text) => {
    expect(() => read(text)).toThrow(/is damaged/);
  });
});

describe('a cluster with records of format 1', () => {
  // Running clusters carry these digests. If one changes, a newer Kubewright restarts what nobody asked it to.
  it('keeps the digests of its pods', () => {
    const record = readers['control-plane'](fixture('control-plane'));
    expect({
      ...Object.fromEntries(staticPodInputs(record)),
      'kube-proxy': kubeProxyInputs(record),
      dns: dnsInputs(record),
    }).toEqual({
      etcd: 'c3785ad0a50c0424',
      'kube-apiserver': '3dd6b61a69825fee',
      'kube-controller-manager': '167d6fe4f6604a97',
      'kube-scheduler': '7ad8996a293f0122',
      'kube-proxy': 'a532ff1c33d41b34',
      dns: '360ce5309c2d2d7b',
    });
  });

  it('is planned for without a restart of its control plane', () => {
    const controlPlane = readers['control-plane'](fixture('control-plane'));
    const file = fileOf('cp1', {
      versions: controlPlane.versions,
      kubernetes: { keyAlgorithm: 'RSA-2048', encryption: { key: 'first' } },
    });
    const site = Site.converged(file).alter('cp1', { record: parseHostRecord(fixture('host')), controlPlane });
    expect(site.plan(fileOf('cp1'))).toMatchObject({ steps: [], problems: [] });
  });
});
