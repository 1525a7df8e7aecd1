import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { stagesOf } from '../../../src/planning/upgrade-path.js';
import { before, ids, inOrder, stepOf } from './reading.js';
import { at, fileOf, Site } from './site.js';
import { ETCD, kubernetesIn, minor, rank } from './versions.js';

const RELEASES = ['1.6.39', '1.7.24', '2.0.4', '2.1.9', '2.2.1', '2.3.4', '2.5.1'];
const LINES = ['1.6', '1.7', '2.0', '2.1', '2.2', '2.3', '2.4', '2.5'];
const place = (version) => LINES.indexOf(version.slice(0, 3));
const mayStep = (from, to) => [0, 1].includes(place(to) - place(from)) || (place(from) === 1 && place(to) === 5);
const accepts = (kubernetes, containerd) => place(containerd) >= (minor(kubernetes) >= 36 ? 4 : minor(kubernetes) - 34);
const takesEtcd = (kubernetes, etcd) =>
  minor(kubernetes) <= 33 ? minor(etcd) < 7 : minor(kubernetes) < 36 || minor(etcd) > 5;

const start = fc.record({
  kubernetes: kubernetesIn(31, 38),
  etcd: fc.constantFrom(...ETCD),
  nodes: fc.array(fc.constantFrom(...RELEASES), { minLength: 1, maxLength: 3 }),
});
const end = fc.record({
  kubernetes: kubernetesIn(31, 38),
  etcd: fc.constantFrom(...ETCD),
  containerd: fc.constantFrom(...RELEASES),
});
const upgradePaths = fc
  .tuple(start, end)
  .filter(
    ([from, to]) =>
      rank(from.kubernetes) <= rank(to.kubernetes) &&
      rank(from.etcd) <= rank(to.etcd) &&
      from.nodes.every((version) => accepts(from.kubernetes, version) && place(version) <= place(to.containerd)) &&
      accepts(to.kubernetes, to.containerd) &&
      takesEtcd(from.kubernetes, from.etcd) &&
      takesEtcd(to.kubernetes, to.etcd),
  );

describe('the stages of an upgrade', () => {
  it('move each node only along supported paths, and pair each Kubernetes with a containerd and etcd that it accepts', () => {
    fc.assert(
      fc.property(upgradePaths, ([{ kubernetes, etcd, nodes }, target]) => {
        const stages = stagesOf({
          controlPlanes: [kubernetes],
          kubelets: [kubernetes],
          etcd: [etcd],
          containerd: nodes,
          target,
          via: [],
        });
        expect(stages.at(-1)).toEqual(target);
        expect(new Set(stages.map((stage) => JSON.stringify(stage))).size).toBe(stages.length);
        for (let runs of nodes)
          for (const stage of stages) {
            const next = place(stage.containerd) < place(runs) ? runs : stage.containerd;
            expect(mayStep(runs, next)).toBe(true);
            expect(accepts(stage.kubernetes, next) && takesEtcd(stage.kubernetes, stage.etcd)).toBe(true);
            runs = next;
          }
      }),
      { seed: 1, numRuns: 1000 },
    );
  });
});

describe('a plan', () => {
  const HOSTS = 'cp1 w1';
  const on = (version, containerd, ...more) => fileOf(HOSTS, at(version), { versions: { containerd } }, ...more);
  const runtimes = (plan) => plan.steps.flatMap(({ id }) => /^fetch-containerd-([\d.]+)/.exec(id)?.[1] ?? []);

  it('leaves a running containerd alone until Kubernetes moves', () => {
    expect(Site.converged(on('1.34.3', '2.1.9')).plan(fileOf(HOSTS, at('1.34.3'))).steps).toEqual([]);
  });

  it('moves containerd with the first new kubelet, and sends all its versions before anything stops', () => {
    const plan = Site.converged(on('1.34.3', '2.1.9')).plan(fileOf(HOSTS, at('1.37.3')));
    expect(runtimes(plan)).toEqual(['2.2.7', '2.3.4']);
    expect(stepOf(plan, 'w1/stage').reason).toMatch(/containerd 2\.2\.7.*containerd 2\.3\.4/);
    expect(stepOf(plan, 'w1/update-1.35.8').restarts).toContain('containerd');
    expect(stepOf(plan, 'w1/update-1.36.4').restarts).toContain('containerd');
    expect(ids(plan).filter((id) => id.startsWith('w1/drain'))).toHaveLength(3);
  });

  it('gives a step that is left over its own stage, with a drain', () => {
    const plan = Site.converged(on('1.34.3', '2.1.9')).plan(on('1.34.3', '2.3.4'));
    const stop = '1.34.3-containerd-2.2.7';
    expect(stepOf(plan, `w1/update-${stop}`).title).toBe('Upgrade containerd to 2.2.7');
    expect(
      inOrder(plan, [
        `cp1/control-plane-${stop}`,
        `w1/drain-${stop}`,
        `w1/update-${stop}`,
        'cp1/control-plane',
        'w1/update',
      ]),
    ).toBe(true);
  });

  it('goes straight from one long-term line to the next, or when told to', () => {
    expect(runtimes(Site.converged(on('1.34.3', '1.7.24')).plan(on('1.34.3', '2.3.4')))).toEqual(['2.3.4']);
    const waived = on('1.34.3', '2.1.9', { preflight: { waive: ['containerd-path'] } });
    expect(runtimes(Site.converged(on('1.34.3', '1.7.24')).plan(waived))).toEqual(['2.1.9']);
  });

  it('holds a lagging kubelet back until its node has a containerd for the next version', () => {
    const site = Site.converged(on('1.36.1', '2.3.4')).borrow(Site.converged(on('1.35.1', '2.0.4')), 'w1');
    const plan = site.plan(on('1.36.4', '2.3.4'));
    const [first, second] = ['2.1.9', '2.2.7'].map((version) => `w1/update-1.36.1-containerd-${version}`);
    expect(stepOf(plan, first).title).toBe('Upgrade containerd to 2.1.9');
    expect(stepOf(plan, second).title).toBe('Upgrade the node to 1.36.1');
    expect(before(plan, second)).toContain(first);
  });
});
