import { describe, expect, it } from 'vitest';
import { changedHosts, codes, ids, inOrder, warningCodes } from './reading.js';
import { fileOf, NOW, Site } from './site.js';

const DAY = 86_400_000;
const FILE = fileOf('cp1 cp2 cp3 w1');
const SERVING = '/etc/kubernetes/pki/apiserver.crt';

function expiring(host, path, days, site = Site.converged(FILE)) {
  const notAfter = NOW + days * DAY;
  const certificate = {
    path,
    authority: path.endsWith('ca.crt'),
    notBefore: notAfter - 200 * DAY,
    notAfter,
    fingerprint: 'AB',
  };
  return site.alter(host, { certificates: [certificate] });
}

describe('a plan', () => {
  it('proposes a renewal within 30 days of expiry, of that host alone', () => {
    expect(ids(expiring('cp2', SERVING, 31).plan(FILE))).toEqual([]);
    expect(ids(expiring('cp2', SERVING, 29).plan(FILE))).toEqual(['cp2/renew', 'cp2/restart']);
  });

  it('leaves a kubelet the time to rotate its own certificate', () => {
    const path = '/var/lib/kubelet/pki/kubelet-client-current.pem';
    expect(ids(expiring('w1', path, 25).plan(FILE))).toEqual([]);
    expect(changedHosts(expiring('w1', path, 15).plan(FILE))).toEqual(['w1']);
  });

  it('only warns of a CA, of a file that it did not make, and of a host outside the limit', () => {
    for (const plan of [
      expiring('cp1', '/etc/kubernetes/pki/ca.crt', 5).plan(FILE),
      expiring('cp1', '/etc/kubernetes/pki/oidc.crt', 5).plan(FILE),
      expiring('cp1', SERVING, 5).plan(FILE, { limit: ['w1'] }),
    ])
      expect([ids(plan), warningCodes(plan)]).toEqual([[], ['certificate-expiring']]);
  });

  it('does not renew for ever where certificates are short-lived by choice', () => {
    const file = fileOf('cp1', { kubernetes: { certificateValidity: '240h' } });
    expect(ids(expiring('cp1', SERVING, 9, Site.converged(file)).plan(file))).toEqual([]);
    expect(ids(expiring('cp1', SERVING, 4, Site.converged(file)).plan(file))).toContain('cp1/renew');
  });

  it('renews expired control planes with no API, and restarts them together', () => {
    const site = Site.converged(FILE).silence(['cp1', 'cp2', 'cp3']);
    for (const host of ['cp1', 'cp2', 'cp3']) expiring(host, SERVING, -1, site);
    const plan = site.plan(FILE);
    expect([ids(plan), plan.continues]).toEqual([['cp1/renew', 'cp2/renew', 'cp3/renew', 'restart'], true]);
  });
});

describe('certs renew', () => {
  it('goes through etcd, then control planes in turn, then workers', () => {
    const file = fileOf('w1 cp1 cp2 e1');
    const plan = Site.converged(file).plan(file, { action: 'renew-certs' });
    expect(inOrder(plan, ['e1/renew-etcd', 'cp1/restart', 'cp2/restart', 'w1/restart'])).toBe(true);
  });

  it('passes over a host that does not answer only when told to', () => {
    const site = Site.converged(FILE).stop('w1');
    expect(codes(site.plan(FILE, { action: 'renew-certs' }))).toEqual(['host-unreachable']);
    expect(changedHosts(site.plan(FILE, { action: 'renew-certs', limit: ['cp2'] }))).toEqual(['cp2']);
  });
});
