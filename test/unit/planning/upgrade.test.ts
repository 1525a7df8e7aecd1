import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { before, changedHosts, codes, ids, inOrder, stepOf } from './reading.js';
import { at, fileOf, numbered, Site } from './site.js';

const names = 'cp1 cp2 cp3 w1 w2';
const running = (version) => Site.converged(fileOf(names, at(version)));
const target = fileOf(names, at('1.34.3'));

describe('an upgrade', () => {
  const plan = running('1.33.7').plan(target);

  it('has programs and images on every host before the snapshot, and that before any restart', () => {
    for (const name of names.split(' '))
      for (const step of ['stage', 'images']) expect(before(plan, 'snapshot')).toContain(`${name}/${step}`);
    expect(inOrder(plan, ['snapshot', 'cp1/control-plane'])).toBe(true);
  });

  it('takes control planes one at a time, and then drains, upgrades and releases each worker', () => {
    const worker = (name) => [`${name}/drain`, `${name}/update`, `${name}/uncordon`];
    const controlPlanes = ['cp1/control-plane', 'cp2/control-plane', 'cp3/control-plane'];
    expect(inOrder(plan, [...controlPlanes, 'kube-proxy', ...worker('w1'), ...worker('w2'), 'dns'])).toBe(true);
  });

  it('cordons a batch only when the one before it is released', () => {
    const hosts = ['cp1', ...numbered('w', 6)];
    const batched = Site.converged(fileOf(hosts)).plan(fileOf(hosts, at('1.34.3'), { upgrade: { batch: '50%' } }));
    const released = (name) => [...before(batched, `${name}/drain`)].filter((id) => /^w.*uncordon/.test(id));
    expect(numbered('w', 6).map((name) => released(name).length)).toEqual([0, 0, 0, 3, 3, 3]);
  });

  it('passes through the patch versions that the file names', () => {
    const long = running('1.31.2').plan(fileOf(names, at('1.34.3'), { upgrade: { via: ['1.32.4'] } }));
    const order = ['cp1/control-plane-1.32.4', 'w2/update-1.32.4', 'cp1/control-plane-1.33.7', 'w2/update-1.33.7'];
    expect(inOrder(long, [...order, 'cp1/control-plane'])).toBe(true);
  });

  it('upgrades one hand-cordoned worker alone, and leaves it cordoned', () => {
    const site = running('1.34.3').borrow(running('1.33.7'), 'w1', 'w2');
    site.node('w1').cordoned = true;
    const limited = site.plan(target, { limit: ['w1'] });
    expect(changedHosts(limited)).toEqual(['w1']);
    expect(stepOf(limited, 'w1/update').title).toContain('1.34.3');
    expect(ids(limited)).not.toContain('w1/uncordon');
  });

  it('repeats no finished work, and takes the node that was under way first', () => {
    const site = running('1.34.3').borrow(running('1.33.7'), 'w1', 'w2');
    Object.assign(site.node('w2'), { cordoned: true, cordonedByUs: true });
    const resumed = site.plan(target);
    expect(changedHosts(resumed)).toEqual(['w1', 'w2']);
    expect(inOrder(resumed, ['w2/uncordon', 'w1/drain'])).toBe(true);
  });

  it('refuses a downgrade', () => {
    expect(codes(running('1.34.4').plan(target))).toEqual(['downgrade']);
  });

  it('refuses workers before control planes, with the order that would work', () => {
    expect(running('1.33.7').plan(target, { limit: ['w1'] }).problems).toMatchObject([
      { code: 'version-skew', next: expect.stringContaining('(cp1, cp2, cp3) first') },
    ]);
  });

  it('refuses a new node that would be ahead of the API servers', () => {
    expect(codes(running('1.33.7').plan(fileOf(`${names} w3`, at('1.34.3')), { limit: ['w3'] }))).toEqual([
      'version-skew',
    ]);
  });

  it('refuses to restart a member that the quorum cannot spare', () => {
    expect(
      codes(
        running('1.33.7')
          .stop('cp3')
          .plan(target, { limit: ['cp1'] }),
      ),
    ).toEqual(['etcd-quorum']);
  });

  it('renews the certificate of a dedicated member in an upgrade that leaves etcd’s version alone', () => {
    const plan = Site.converged(fileOf('cp1 e1', at('1.32.10'))).plan(fileOf('cp1 e1', at('1.33.7')));
    expect(plan.steps.map(({ host }) => host)).toContain('e1');
  });

  it('does not restart a member of unknown health on which the quorum rests', () => {
    const site = Site.converged(fileOf(names)).stop('cp3');
    site.member('cp2').health = 'unknown';
    expect(codes(site.plan(fileOf(names, at('1.34.3')), { limit: ['cp2'] }))).toEqual(['etcd-quorum']);
  });

  it('starts no kubelet on the way with a flag that it has removed', () => {
    const flag = { kubernetes: { kubelet: { args: { 'pod-infra-container-image': 'pause' } } } };
    const long = Site.converged(fileOf('cp1 w1', at('1.34.3'), flag)).plan(fileOf('cp1 w1', at('1.36.4')));
    for (const id of ['cp1/control-plane-1.35.8', 'w1/update-1.35.8'])
      expect(stepOf(long, id).diff).toMatch(/^-.*pod-infra-container-image/m);
  });

  it('names a blocking budget beforehand, and passes it only on request', () => {
    const site = running('1.33.7');
    site.cluster.budgets = [{ name: 'shop/db', nodes: ['w2'] }];
    expect(site.plan(target).problems).toMatchObject([
      { code: 'drain-blocked', host: 'w2', message: expect.stringContaining('shop/db') },
    ]);
    expect(codes(site.plan(fileOf(names, at('1.34.3'), { upgrade: { drain: { whenBlocked: 'delete' } } })))).toEqual(
      [],
    );
  });
});

describe('any upgrade', () => {
  const VERSIONS = ['1.31.2', '1.32.10', '1.33.7', '1.34.3', '1.35.1', '1.36.4', '1.37.3', '1.38.0'];
  const upgrades = fc
    .record({
      hosts: fc.constantFrom('cp1 w1', names, 'cp1 cp2 e1 e2 e3 w1'),
      from: fc.nat(6),
      steps: fc.nat(3),
    })
    .map(({ hosts, from, steps }) => ({ hosts, from: VERSIONS[from], to: VERSIONS[Math.min(6, from + steps)] }));

  it('is a graph that can run, in which no two control planes or members restart together', () => {
    fc.assert(
      fc.property(upgrades, ({ hosts, from, to }) => {
        const plan = Site.converged(fileOf(hosts, at(from))).plan(fileOf(hosts, at(to)));
        expect(plan.problems).toEqual([]);
        const seen = new Set();
        for (const { id, after } of plan.steps) {
          expect(!seen.has(id) && after.every((other) => seen.has(other)), id).toBe(true);
          seen.add(id);
        }
        const core = plan.steps.filter(({ host, restarts }) => restarts && /^(cp|e)\d/.test(host ?? ''));
        expect(inOrder(plan, ids({ steps: core }))).toBe(true);
      }),
      { seed: 1, numRuns: 25 },
    );
  });
});
