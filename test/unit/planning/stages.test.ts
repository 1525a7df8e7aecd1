import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { batchesOf, intermediateEtcdVersions, stagesOf } from '../../../src/planning/upgrade-path.js';
import { ETCD, etcdMayStep, kubernetesIn, minor, rank } from './versions.js';

const RUNS = { seed: 1, numRuns: 400 };
const ascending = (versions) => fc.tuple(versions, versions).map((pair) => pair.sort((a, b) => rank(a) - rank(b)));
const etcdPairs = ascending(fc.constantFrom(...ETCD));
const isLegal = (path) => path.slice(1).every((to, index) => etcdMayStep(path[index], to));

describe('stages', () => {
  it('reach the target without going back or skipping a minor version', () => {
    fc.assert(
      fc.property(ascending(kubernetesIn(31, 38)), etcdPairs, ([from, to], [etcdFrom, etcdTo]) => {
        const target = { kubernetes: to, etcd: etcdTo, containerd: '2.3.4' };
        const stages = stagesOf({
          controlPlanes: [from],
          kubelets: [from],
          etcd: [etcdFrom],
          containerd: [],
          target,
          via: [],
        });
        expect(stages.at(-1)).toEqual(target);
        expect(isLegal([etcdFrom, ...stages.map(({ etcd }) => etcd)])).toBe(true);
        const path = [from, ...stages.map(({ kubernetes }) => kubernetes)];
        for (const [index, version] of path.slice(1).entries()) {
          expect(rank(version)).toBeGreaterThanOrEqual(rank(path[index]));
          expect(minor(version) - minor(path[index])).toBeLessThanOrEqual(1);
        }
      }),
      RUNS,
    );
  });

  it('carry on through the patch that a control plane already runs', () => {
    const upgradePath = {
      controlPlanes: ['1.32.9', '1.31.2'],
      kubelets: ['1.31.2'],
      etcd: [],
      containerd: [],
      via: ['1.32.1'],
    };
    const stages = stagesOf({ ...upgradePath, target: { kubernetes: '1.33.7', etcd: '3.5.31', containerd: '2.3.4' } });
    expect(stages.map(({ kubernetes }) => kubernetes)).toEqual(['1.32.9', '1.33.7']);
  });
});

describe('intermediate versions of etcd', () => {
  it('make a legal path, from which none can be left out', () => {
    fc.assert(
      fc.property(etcdPairs, ([from, to]) => {
        const stops = intermediateEtcdVersions(from, to);
        expect(isLegal([from, ...stops, to])).toBe(true);
        for (const index of stops.keys()) expect(isLegal([from, ...stops.toSpliced(index, 1), to])).toBe(false);
      }),
      RUNS,
    );
  });
});

describe('batches', () => {
  it('hold every worker once, in order, and are as large as allowed and no larger', () => {
    const limits = fc.tuple(fc.integer({ min: 1, max: 100 }), fc.boolean());
    fc.assert(
      fc.property(fc.nat(150), fc.nat(50), limits, (count, finished, [number, percent]) => {
        const workers = [...Array(count).keys()];
        const batches = batchesOf(workers, percent ? `${number}%` : number, count + finished);
        const fits = (size) => size === 1 || (percent ? size * 100 <= number * (count + finished) : size <= number);
        expect(batches.flat()).toEqual(workers);
        expect(batches.every(({ length }) => length > 0 && fits(length))).toBe(true);
        expect(batches.slice(0, -1).some(({ length }) => fits(length + 1))).toBe(false);
      }),
      RUNS,
    );
  });
});
