import { describe, expect, it } from 'vitest';
import { OLD_RESOLVER } from '../../../src/procedures/core-addons.js';
import { codes, ids, stepOf } from './reading.js';
import { fileOf, Site } from './site.js';

describe('a repair', () => {
  it('does not start an empty etcd for a control plane that lost its data', () => {
    const file = fileOf('cp1 w1');
    const plan = Site.converged(file).silence(['cp1']).alter('cp1', { etcdData: false, listening: {} }).plan(file);
    expect(ids(plan)).toEqual([]);
    expect(codes(plan)).not.toEqual([]);
  });

  it('restarts CoreDNS after a run that changed the resolver of the nodes and then stopped', () => {
    const file = fileOf('cp1 w1', { network: { dns: { upstreams: ['192.0.2.53'] } } });
    const site = Site.converged(file);
    site.cluster.dns.inputs = OLD_RESOLVER;
    expect(site.plan(file).steps).toMatchObject([{ id: 'dns', reason: 'its pods have the old resolver' }]);
  });

  it('brings all control planes back at once, whatever the concurrency', () => {
    const site = Site.converged(fileOf('cp1 cp2 cp3')).silence(['cp1', 'cp2', 'cp3']);
    expect(site.plan(fileOf('cp1 cp2 cp3')).together).toBe(3);
  });

  it('takes a flag that keeps the API server down out again', () => {
    const site = Site.converged(fileOf('cp1', { kubernetes: { apiServer: { args: { 'oidc-ca-file': '/gone' } } } }));
    delete site.facts('cp1').listening[6443];
    expect(stepOf(site.plan(fileOf('cp1')), 'cp1/control-plane-mend').diff ?? '').toContain('oidc-ca-file');
  });
});
