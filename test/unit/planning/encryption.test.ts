import { describe, expect, it } from 'vitest';
import { codes, ids } from './reading.js';
import { fileOf, Site } from './site.js';

const keyed = (key) => ({ kubernetes: { encryption: { key } } });

describe('after a change of keys was killed, the next run', () => {
  it('confirms a key for reading before it writes with it, so that no rollback drops it', () => {
    const old = Site.converged(fileOf('cp1', keyed('a')));
    const site = Site.converged(fileOf('cp1', keyed('a')));
    const facts = site.facts('cp1');
    const [a, plain] = facts.controlPlane.keys;
    facts.confirmedControlPlane = old.facts('cp1').controlPlane;
    facts.controlPlane = { ...facts.controlPlane, keys: [a, plain, { provider: 'secretbox', name: 'b' }] };
    facts.installed.components['control-plane'].pending = 'restarted';
    expect(ids(site.plan(fileOf('cp1', keyed('b'))))).toContain('cp1/read-key');
  });

  it('joins no control plane with stored settings that lack the key in use', () => {
    const site = Site.converged(fileOf('cp1', keyed('a')));
    site.cluster.uploaded = Site.converged(fileOf('cp1')).cluster.uploaded;
    expect(codes(site.plan(fileOf('cp1 cp2', keyed('a')), { limit: ['cp2'] }))).toEqual(['encryption-needs-all']);
  });
});
