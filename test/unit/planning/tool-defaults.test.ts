import { describe, expect, it } from 'vitest';
import { kubespray } from '../../../src/formats/dialects/kubespray/index.js';
import { effectiveSettings } from '../../../src/planning/effective-settings.js';
import { codes, ids } from './reading.js';
import { blankFacts, fileOf, Site } from './site.js';

const IPVS = { kubernetes: { kubeProxy: { mode: 'ipvs' } } };

function settingsAt(facts) {
  const spec = fileOf('cp1');
  const hosts = new Map([['cp1', { host: spec.hosts[0], facts }]]);
  return effectiveSettings({ spec, defaults: kubespray.defaults }, { hosts });
}

describe("Kubespray's default flags", () => {
  const off = { args: { profiling: 'false' } };

  it('are given to a new cluster, and stay', () => {
    expect(settingsAt(blankFacts('cp1')).settings.kubernetes.apiServer).toEqual(off);
    const site = Site.converged(fileOf('cp1', { kubernetes: { apiServer: off } }));
    expect(settingsAt(site.facts('cp1')).settings.kubernetes.apiServer).toEqual(off);
  });

  it('are not given to a cluster that runs without them', () => {
    const { kubernetes } = settingsAt(Site.converged(fileOf('cp1')).facts('cp1')).settings;
    expect(['apiServer', 'controllerManager', 'scheduler'].filter((name) => name in kubernetes)).toEqual([]);
  });
});

describe('a kernel without IPVS', () => {
  it('is refused where the file asks for ipvs, unless that is waived', () => {
    const site = () => new Site().alter('w1', { ipvs: false });
    expect(codes(site().plan(fileOf('cp1 w1', IPVS)))).toEqual(['ipvs-unavailable']);
    const plan = site().plan(fileOf('cp1 w1', IPVS, { preflight: { waive: ['ipvs-unavailable'] } }));
    expect([codes(plan), plan.settings.kubernetes.kubeProxy.mode, ids(plan).length > 0]).toEqual([
      [],
      'iptables',
      true,
    ]);
  });

  it("gets iptables where ipvs is only the tool's default", () => {
    const { settings, warnings } = settingsAt({ ...blankFacts('cp1'), ipvs: false });
    expect([settings.kubernetes.kubeProxy.mode, warnings.map(({ code }) => code)]).toEqual([
      'iptables',
      ['ipvs-unavailable'],
    ]);
  });
});
