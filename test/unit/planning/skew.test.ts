import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { downgrades, skewProblems } from '../../../src/planning/safety/skew.js';
import { stagesOf } from '../../../src/planning/upgrade-path.js';
import { ETCD, etcdMayStep, kubernetesIn, later, minor, rank } from './versions.js';

const RUNS = { seed: 1, numRuns: 1500 };
const valuesOf = (fleet, key) => fleet.flatMap((host) => host[key] ?? []);

/** The first rule that a fleet breaks. A control plane's own kubelet is held against its own API server. */
function breach(fleet) {
  const servers = valuesOf(fleet, 'apiServer').map(minor);
  const [low, high] = [Math.min(...servers), Math.max(...servers)];
  const members = valuesOf(fleet, 'etcd');
  if (high - low > 1) return 'API servers apart';
  if (fleet.some(({ kubelet, apiServer }) => minor(kubelet) > (apiServer ? minor(apiServer) : low))) return 'ahead';
  if (fleet.some(({ kubelet }) => high - minor(kubelet) > 3)) return 'kubelet behind';
  if (members.some((a) => members.some((b) => rank(a) < rank(b) && !etcdMayStep(a, b)))) return 'members apart';
  return undefined;
}

/** Valid clusters, also such as an interrupted upgrade leaves, each with a target that is not behind it. */
const upgradePaths = fc.tuple(fc.integer({ min: 31, max: 36 }), fc.nat(ETCD.length - 2)).chain(([base, etcdAt]) => {
  const changeable = fc.constantFrom(true, true, false);
  const [apiServer, kubelet] = [kubernetesIn(base, base + 1), kubernetesIn(Math.max(31, base - 3), base)];
  const etcd = fc.constantFrom(ETCD[etcdAt], ETCD[etcdAt + 1]);
  return fc
    .tuple(
      fc.array(fc.record({ changeable, apiServer, kubelet, etcd }), { minLength: 1, maxLength: 3 }),
      fc.array(fc.record({ changeable, kubelet }), { maxLength: 3 }),
      kubernetesIn(base, 37),
      fc.constantFrom(...ETCD),
    )
    .map(([controlPlanes, workers, kubernetes, etcdTarget]) => {
      const fleet = [...controlPlanes, ...workers].map((host, index) => ({ ...host, name: `h${index}` }));
      const target = {
        kubernetes: [...valuesOf(fleet, 'apiServer'), ...valuesOf(fleet, 'kubelet')].reduce(later, kubernetes),
        etcd: valuesOf(fleet, 'etcd').reduce(later, etcdTarget),
      };
      return { fleet, target };
    })
    .filter(({ fleet }) => breach(fleet) === undefined);
});

function judge(fleet, target) {
  const [controlPlanes, kubelets, etcd] = ['apiServer', 'kubelet', 'etcd'].map((key) => valuesOf(fleet, key));
  const stages = stagesOf({
    controlPlanes,
    kubelets,
    etcd,
    containerd: [],
    target: { ...target, containerd: '2.3.4' },
    via: [],
  });
  return { stages, problems: [...downgrades(fleet, target), ...skewProblems(fleet, stages)] };
}

/** Moves one program on one host at a time, and checks the policy after each move. */
function simulate(start, stages) {
  const fleet = start.map((host) => ({ ...host }));
  for (const { kubernetes, etcd } of stages) {
    for (const [key, version] of Object.entries({ etcd, apiServer: kubernetes, kubelet: kubernetes })) {
      for (const host of fleet.filter((each) => each.changeable && each[key] && rank(each[key]) < rank(version))) {
        if (key === 'etcd') expect(etcdMayStep(host.etcd, version)).toBe(true);
        if (key === 'apiServer') expect(minor(version) - minor(host.apiServer)).toBeLessThanOrEqual(1);
        host[key] = version;
        expect(breach(fleet)).toBeUndefined();
      }
    }
  }
  return fleet;
}

describe('version skew', () => {
  it('stays within the policy at every point of an accepted run', () => {
    const outcomes = new Set();
    fc.assert(
      fc.property(upgradePaths, ({ fleet, target }) => {
        const { stages, problems } = judge(fleet, target);
        if (fleet.some(({ changeable }) => !changeable)) outcomes.add(problems[0]?.code ?? 'accepted');
        if (problems.length === 0) simulate(fleet, stages);
      }),
      RUNS,
    );
    expect(outcomes).toEqual(new Set(['accepted', 'version-skew']));
  });

  it('never stands in the way of an unlimited run, which ends at the target', () => {
    fc.assert(
      fc.property(upgradePaths, ({ fleet, target }) => {
        const whole = fleet.map((host) => ({ ...host, changeable: true }));
        const { stages, problems } = judge(whole, target);
        expect(problems).toEqual([]);
        const end = simulate(whole, stages);
        expect(new Set([...valuesOf(end, 'apiServer'), ...valuesOf(end, 'kubelet'), ...valuesOf(end, 'etcd')])).toEqual(
          new Set([target.kubernetes, target.etcd]),
        );
      }),
      { ...RUNS, numRuns: 500 },
    );
  });

  it('compares patch numbers as numbers when it looks for a downgrade', () => {
    const fleet = [{ name: 'cp1', changeable: true, apiServer: '1.33.10', etcd: '3.5.9' }];
    expect(downgrades(fleet, { kubernetes: '1.33.9', etcd: '3.5.31' })).toMatchObject([
      { code: 'downgrade', message: expect.stringContaining('Kubernetes 1.33.10') },
    ]);
  });
});
