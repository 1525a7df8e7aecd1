import { describe, expect, it } from 'vitest';
import { codes, ids, stepOf } from './reading.js';
import { at, fileOf, Site } from './site.js';

const HOSTS = 'cp1 w1';
const withOptions = (version, kubernetes) => fileOf(HOSTS, at(version), { kubernetes });
const added = ({ diff }) =>
  diff
    .split('\n')
    .filter((line) => line.startsWith('+'))
    .join('\n');
const removed = ({ diff }) =>
  diff
    .split('\n')
    .filter((line) => line.startsWith('-'))
    .join('\n');

describe('a version on the way', () => {
  // 1.32 removes this gate, and 1.33 locks the other.
  const [GONE, LOCKED] = ['ServerSideApply', 'NFTablesProxyMode'];

  it.each([
    ['shared gates', (gates) => ({ featureGates: gates })],
    ["the kubelet's configuration", (featureGates) => ({ kubelet: { config: { featureGates } } })],
    ["the kubelet's flag", (gates) => ({ kubelet: { args: { 'feature-gates': flagOf(gates), v: '2' } } })],
  ])('never starts a kubelet with a gate that it refuses, from %s', (_, options) => {
    const site = Site.converged(withOptions('1.31.2', options({ [GONE]: true })));
    const plan = site.plan(withOptions('1.34.3', options({ EnvFiles: true })));
    expect(removed(stepOf(plan, 'w1/update-1.32.10'))).toContain(GONE);
    expect(added(stepOf(plan, 'w1/update-1.32.10'))).not.toMatch(/EnvFiles|ServerSideApply/);
    expect(added(stepOf(plan, 'w1/update'))).toContain('EnvFiles');
  });

  const flagOf = (gates) =>
    Object.entries(gates)
      .map(([name, value]) => `${name}=${String(value)}`)
      .join(',');

  it.each([
    ['shared gates', (gates) => ({ featureGates: gates })],
    ["kube-proxy's configuration", (featureGates) => ({ kubeProxy: { config: { featureGates } } })],
    ["the scheduler's flag", (gates) => ({ scheduler: { args: { 'feature-gates': flagOf(gates) } } })],
  ])('drops a gate when it is locked to the other value, from %s', (_, options) => {
    const site = Site.converged(withOptions('1.31.2', options({ [LOCKED]: false })));
    const plan = site.plan(withOptions('1.34.3', options({ [LOCKED]: true })));
    expect(stepOf(plan, 'cp1/control-plane-1.32.10').diff).not.toMatch(/^-.*NFTablesProxyMode/m);
    expect(removed(stepOf(plan, 'cp1/control-plane-1.33.7'))).toContain(LOCKED);
    expect(added(stepOf(plan, 'cp1/control-plane-1.33.7'))).not.toMatch(/NFTablesProxyMode(=|: )false/);
  });
});

describe("the cluster's Corefile", () => {
  const edited = () => {
    const site = Site.converged(fileOf(HOSTS, at('1.33.7')));
    site.cluster.dns.corefile = '.:53 {\n  errors\n  proxy . 198.51.100.53\n}\n';
    return site;
  };

  it('stops an upgrade before its first step, if the new CoreDNS cannot read it', () => {
    const plan = edited().plan(fileOf(HOSTS, at('1.34.3')));
    expect(plan.steps).toEqual([]);
    expect(plan.problems).toMatchObject([
      { code: 'corefile', message: expect.stringMatching(/1\.12\.1.*proxy.*line 3/) },
    ]);
  });

  it('stands in the way of nothing else, nor of a file that replaces it', () => {
    expect(codes(edited().plan(fileOf(HOSTS, at('1.33.7'))))).toEqual([]);
    const network = { dns: { corefile: '.:53 {\n  forward . 198.51.100.53\n}\n' } };
    expect(ids(edited().plan(fileOf(HOSTS, at('1.34.3'), { network })))).toContain('dns');
  });
});

describe('a dedicated etcd that kubeadm finds too old', () => {
  const file = (...more) => fileOf('cp1 e1', at('1.34.3'), { versions: { etcd: '3.5.16' } }, ...more);

  it('is refused for a new cluster, unless waived, and does not stop a running one', () => {
    expect(codes(new Site().plan(file()))).toEqual(['etcd-version']);
    const waived = file({ preflight: { waive: ['ExternalEtcdVersion'] } });
    expect(codes(Site.converged(waived).plan(file()))).toEqual([]);
  });
});
