import { describe, expect, it } from 'vitest';
import { before, codes, ids, inOrder, stepOf, warningCodes } from './reading.js';
import { at, fileOf, Site } from './site.js';

const HOSTS = 'cp1 cp2 cp3 w1 w2';
const file = fileOf(HOSTS);

const showing = (site, host, kind, ...details) =>
  site.alter(host, {
    evidence: {
      findings: [{ kind, details }],
      logs: {},
      processes: {},
      iptables: [],
      nftables: '',
      routes: [],
      routingRules: [],
    },
  });

describe('the checks of a run', () => {
  it('prove all nodes of an install, and only the new one of a larger cluster', () => {
    expect(stepOf(new Site().plan(file), 'check').title).toContain('cp1, cp2, cp3, w1, w2');
    const grown = Site.converged(file).plan(fileOf(`${HOSTS} w3`));
    expect(stepOf(grown, 'check').title).toMatch(/on w3$/);
    expect(before(grown, 'check')).toContain('w3/ready');
  });

  it('come between the nodes of an upgrade', () => {
    const plan = Site.converged(file).plan(fileOf(HOSTS, at('1.34.3'), { upgrade: { batch: 1 } }));
    expect(inOrder(plan, ['cp1/control-plane', 'cp1/check', 'cp2/drain', 'w1/update', 'w1/check', 'w2/drain'])).toBe(
      true,
    );
  });

  it('are owed after a run that stopped, before any further node changes', () => {
    expect(ids(Site.converged(file).alter('w1', { unproven: true }).plan(file))).toEqual(['check']);
    const next = fileOf(HOSTS, at('1.34.3'));
    const site = Site.converged(next).borrow(Site.converged(file), 'w2').alter('w1', { unproven: true });
    expect(before(site.plan(next), 'w2/drain')).toContain('w1/check-resumed');
  });

  it('can be waived', () => {
    expect(ids(new Site().plan(fileOf(HOSTS, { preflight: { waive: ['check'] } })))).not.toContain('check');
  });
});

describe('a finding', () => {
  it('refuses a new host, whose steps are still shown, unless it is waived', () => {
    const site = showing(Site.converged(file), 'w3', 'cni-leftover', '/etc/cni/net.d/00-old.conf');
    const plan = site.plan(fileOf(`${HOSTS} w3`));
    expect([codes(plan), ids(plan)]).toEqual([['foreign-config'], []]);
    expect(plan.refusedSteps.map(({ id }) => id)).toContain('w3/join');
    expect(codes(site.plan(fileOf(`${HOSTS} w3`, { preflight: { waive: ['foreign-config'] } })))).toEqual([]);
  });

  it('on a node in service is a warning and a reason to check it', () => {
    const plan = showing(Site.converged(file), 'w1', 'link-down', 'cni0').plan(file);
    expect([warningCodes(plan), ids(plan)]).toEqual([['link-down'], ['check']]);
  });

  it.each([
    ['manifest-copy', '/etc/kubernetes/manifests/etcd.yaml.bak', 'manifest-copy'],
    ['named-file-missing', '/etc/webhook.yaml', 'host-file-missing'],
  ])('of the kind %s refuses a control plane in service', (kind, path, code) => {
    expect(codes(showing(Site.converged(file), 'cp2', kind, path, 'name').plan(file))).toEqual([code]);
  });

  it('of a lost key of the CA is repaired from a copy, and never by a new one', () => {
    const lose = (site, host) => showing(site, host, 'credential-missing', '/etc/kubernetes/pki/sa.key');
    expect(lose(Site.converged(file), 'cp2').plan(file)).toMatchObject({
      steps: [{ id: 'cp2/credentials' }],
      continues: true,
    });
    expect(codes(lose(Site.converged(fileOf('cp1')), 'cp1').plan(fileOf('cp1')))).toEqual(['host-file-missing']);
  });
});

it('an unreachable worker is refused with both ways around it', () => {
  const [{ next }] = Site.converged(file).stop('w2').plan(file).problems;
  expect(next).toMatch(/--limit '!w2'.*remove --force w2/);
});

it('a first install shows its settings', () => {
  const plan = new Site().plan(fileOf('cp1', { kubernetes: { kubelet: { config: { maxPods: 77 } } } }));
  expect(stepOf(plan, 'cp1/init').diff).toMatch(/podSubnet: 10\.[^]*maxPods: 77/);
});
