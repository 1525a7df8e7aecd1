import { describe, expect, it } from 'vitest';
import { settingsOf } from '../../../src/cluster/settings.js';
import { addonArtifacts } from '../../../src/features/addons/artifacts.js';
import type { AddonRecord, AddonState } from '../../../src/features/addons/observe.js';
import type { PlanBuilder } from '../../../src/planning/builder.js';
import { obstacleFor } from '../../../src/features/addons/run/placement.js';
import { addonPlan, clusterWith, type Situation } from '../../support/addon-plan.js';
import { fixture } from '../formats/files.js';

const chart = fixture('charts/widgets');
const plan = (addons: object, situation?: Situation) => addonPlan(clusterWith({ addons }), situation);
const order = ({ steps }: PlanBuilder) =>
  Object.fromEntries(
    steps
      .filter(({ phase }) => phase === 'add-ons')
      .map(({ id, after }) => [id, after.filter((other) => !/^fetch|^cp1/.test(other))]),
  );

function installed(records: Record<string, Partial<AddonRecord>>): Map<string, AddonState> {
  const blank = { format: 1, podNetwork: false, after: [], inputs: {}, workloads: [], objects: [], finished: true };
  return new Map(
    Object.entries(records).map(([name, rest]) => [
      name,
      { record: { ...blank, name, namespace: name, ...rest } as AddonRecord, missing: [], unready: [] },
    ]),
  );
}

describe('planning add-ons', () => {
  const network = { shop: { chart }, net: { chart, podNetwork: true, after: ['crds'] }, crds: { chart } };

  it('runs independent ones at once, after the nodes, with one Helm', () => {
    const builder = plan({ shop: { chart, after: ['ingress'] }, ingress: {}, metrics: {} });
    expect(order(builder)).toEqual({ 'addon-ingress': [], 'addon-shop': ['addon-ingress'], 'addon-metrics': [] });
    expect(builder.steps.find(({ id }) => id === 'addon-metrics')?.after).toEqual([
      'cp1/ready',
      'fetch-addon-metrics',
      'cp1/helm',
    ]);
  });

  it('puts the pod network and what it needs before the wait for DNS, and the rest after', () => {
    expect(order(plan(network))).toEqual({
      'addon-crds': [],
      'addon-net': ['addon-crds'],
      'pod-network-ready': ['addon-crds', 'addon-net'],
      'addon-shop': ['pod-network-ready'],
    });
  });

  it("under a limit installs only a new cluster's network", () => {
    expect(Object.keys(order(plan(network, { limited: true })))).toEqual([
      'addon-crds',
      'addon-net',
      'pod-network-ready',
    ]);
    const running = plan({ shop: { chart } }, { limited: true, prune: true, states: installed({ old: {} }) });
    expect([running.steps, running.warnings.map(({ code }) => code)]).toEqual([[], ['addon-skipped']]);
  });

  it('removes dependants first, and the pod network only when it is disabled', () => {
    const states = installed({ db: {}, app: { after: ['db'] }, net: { podNetwork: true } });
    expect(order(plan({}, { states, prune: true }))).toEqual({
      'remove-addon-app': [],
      'remove-addon-db': ['remove-addon-app'],
    });
    expect(order(plan({ net: { enabled: false } }, { states }))).toEqual({ 'remove-addon-net': [] });
  });

  it("keeps a preset's version and form until the file says otherwise", () => {
    const longhorn = { name: 'longhorn', version: '1.11.3' };
    const states = installed({
      storage: { namespace: 'longhorn-system', preset: { variant: 'replicated' }, chart: longhorn },
    });
    const title = (storage: object) => plan({ storage }, { states }).steps.at(-1)?.title;
    expect(title({})).toBe('Update the add-on storage (longhorn 1.11.3)');
    expect(title({ version: '1.12.1' })).toBe('Update the add-on storage (longhorn 1.12.1, from 1.11.3)');
  });

  it('refuses a missing chart, and a release that would move', () => {
    const states = installed({ b: { chart: { name: 'widgets', version: '1.0.0' } } });
    const { problems } = plan({ a: { chart: `${chart}-not` }, b: { chart, namespace: 'other' } }, { states });
    expect(problems.map(({ code }) => code)).toEqual(['file-unreadable', 'addon-conflict']);
  });
});

it('lists what a bundle needs, with Helm only for charts', () => {
  const urls = (addons: object) => addonArtifacts(settingsOf(clusterWith({ addons })), ['arm64']).map(({ url }) => url);
  const url = 'https://example.test/a.yaml';
  expect(urls({ a: { manifests: [{ url, sha256: 'a'.repeat(64) }] }, metrics: { enabled: false } })).toEqual([url]);
  expect(urls({ ingress: {}, shop: { chart } })).toEqual([
    'https://get.helm.sh/helm-v3.21.4-linux-arm64.tar.gz',
    'https://traefik.github.io/charts/index.yaml',
  ]);
});

describe('placement', () => {
  const node = (key: string, effect = 'NoSchedule') => ({
    name: 'w1',
    labels: { cores: '8' },
    taints: [{ key, effect }],
  });

  it('passes over taints that are tolerated, soft or passing', () => {
    expect(obstacleFor({}, [node('db')])?.cause).toContain('db:NoSchedule');
    expect(obstacleFor({ tolerations: [{ operator: 'Exists' }] }, [node('db')])).toBeUndefined();
    expect(obstacleFor({}, [node('db', 'PreferNoSchedule')])).toBeUndefined();
    expect(obstacleFor({}, [node('node.kubernetes.io/not-ready')])).toBeUndefined();
  });

  it.each([
    ['cores', 'Gt', ['4'], true],
    ['cores', 'Lt', ['4'], false],
    ['cores', 'NotIn', ['8'], false],
    ['cores', 'DoesNotExist', [], false],
    ['infra', 'NotIn', ['a'], true],
    ['infra', 'Exists', [], false],
  ])('reads the affinity %s %s %j', (key, operator, values, fits) => {
    const nodeSelectorTerms = [{ matchExpressions: [{ key, operator, values }] }];
    const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
    expect(obstacleFor({ affinity }, [node('db', 'PreferNoSchedule')]) === undefined).toBe(fits);
  });
});
