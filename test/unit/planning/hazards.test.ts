import { describe, expect, it } from 'vitest';
import { ids } from './reading.js';
import { at, fileOf, numbered, Site } from './site.js';

describe('a plan', () => {
  it('gives each step its own id when a lagging node, etcd and the runtime all move', () => {
    const old = { versions: { etcd: '3.5.21' } };
    const site = Site.converged(fileOf('cp1 w1', at('1.34.3'), old)).borrow(
      Site.converged(fileOf('cp1 w1', old)),
      'w1',
    );
    const plan = site.plan(fileOf('cp1 w1', at('1.34.3'), { versions: { etcd: '3.6.12', containerd: '2.2.1' } }));
    expect(plan.problems).toEqual([]);
    expect(ids(plan)).toEqual([...new Set(ids(plan))]);
  });

  it('takes no password in a mirror’s URL, and shows none that is the value of a flag', () => {
    const registries = { 'docker.io': { mirrors: ['https://ann:hush@mirror.example.test'] } };
    expect(() => fileOf('cp1', { artifacts: { registries } })).toThrow('must hold no login');
    const args = { 'webhook-token': 'hush', 'oidc-issuer-url': 'https://ann:hush@login.example.test' };
    const plan = Site.converged(fileOf('cp1')).plan(
      fileOf('cp1', { kubernetes: { apiServer: { args }, kubelet: { args } }, preflight: { waive: ['unknown-flag'] } }),
    );
    expect(JSON.stringify(plan.steps)).toContain('webhook-token');
    expect(JSON.stringify(plan.steps)).not.toContain('hush');
  });

  it('restarts no healthy member in a repair when the quorum cannot spare it', () => {
    const file = fileOf('cp1 cp2 cp3');
    const site = Site.converged(file).stop('cp3');
    delete site.facts('cp1').listening[10259];
    site.facts('cp1').manifests.etcd.actual += '  priority: 7\n';
    expect(site.plan(file).steps.flatMap(({ restarts = [] }) => restarts)).not.toContain('etcd');
  });

  it('has a number of edges in proportion to its steps when only workers are left to upgrade', () => {
    const workers = numbered('w', 200);
    const file = fileOf(['cp1', ...workers], at('1.34.3'));
    const site = Site.converged(file).borrow(Site.converged(fileOf(['cp1', ...workers])), ...workers);
    const { steps } = site.plan(file);
    expect(steps.flatMap(({ after }) => after).length).toBeLessThan(steps.length * 6);
  });
});
