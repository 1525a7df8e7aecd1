import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { changedHosts, codes, ids } from './reading.js';
import { at, fileOf, Site } from './site.js';

const EDITS = [
  at('1.33.9'),
  at('1.34.3'),
  { kubernetes: { apiServer: { args: { v: '3' } } } },
  { kubernetes: { kubelet: { config: { maxPods: 50 } } } },
  { kubernetes: { encryption: { key: 'first' } } },
  { os: { sysctls: { 'vm.swappiness': '1' } } },
  { versions: { containerd: '2.2.1' } },
];

describe('a limit', () => {
  it('changes no host outside it', () => {
    let changing = 0;
    const cases = fc.constantFrom('cp1 cp2 cp3 w1 w2', 'cp1 cp2 e1 e2 e3 w1').chain((old) =>
      fc.subarray(['w3', 'cp4']).chain((added) => {
        const all = [...old.split(' '), ...added];
        const [limit, edits] = [fc.subarray(all, { minLength: 1 }), fc.subarray(EDITS, { maxLength: 2 })];
        return fc.record({ old: fc.constant(old), all: fc.constant(all), limit, edits, prune: fc.boolean() });
      }),
    );
    fc.assert(
      fc.property(cases, ({ old, all, limit, edits, prune }) => {
        const plan = Site.converged(fileOf(old)).plan(fileOf(all, ...edits), { limit, prune });
        if (plan.steps.length > 0) changing += 1;
        expect(limit).toEqual(expect.arrayContaining(changedHosts(plan)));
      }),
      { seed: 1, numRuns: 80 },
    );
    expect(changing).toBeGreaterThan(25);
  });

  it('is not blocked by a dead host outside it, and still locks the control planes', () => {
    const site = Site.converged(fileOf('cp1 cp2 cp3 w1')).stop('w1', 'cp3');
    const plan = site.plan(fileOf('cp1 cp2 cp3 w1 w2'), { limit: ['w2'] });
    expect([changedHosts(plan), plan.locks]).toEqual([['w2'], ['cp1', 'cp2', 'w2']]);
  });

  it('does not move kube-proxy to IPVS because a limit hides the node that lacks it', () => {
    const site = Site.converged(fileOf('cp1 w1')).alter('w1', { ipvs: false });
    const file = fileOf('cp1 w1', {
      kubernetes: { kubeProxy: { mode: 'ipvs' } },
      preflight: { waive: ['ipvs-unavailable'] },
    });
    expect(ids(site.plan(file))).toEqual([]);
    expect(ids(site.plan(file, { limit: ['cp1'] }))).not.toContain('kube-proxy');
  });

  it('cannot give a key to only some API servers', () => {
    const file = fileOf('cp1 cp2 cp3', { kubernetes: { encryption: { key: 'first' } } });
    expect(codes(Site.converged(fileOf('cp1 cp2 cp3')).plan(file, { limit: ['cp1'] }))).toEqual([
      'encryption-needs-all',
    ]);
  });
});
