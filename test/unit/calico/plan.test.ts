import { describe, expect, test } from 'vitest';
import type { Cluster } from '../../../src/cluster/cluster.js';
import type { HostSpec } from '../../../src/cluster/schema.js';
import { settingsOf, type Settings } from '../../../src/cluster/settings.js';
import {
  CLUSTER_ID,
  REFLECTOR_LABEL,
  UNCONFIRMED,
  type CalicoState,
} from '../../../src/features/network/calico/observe.js';
import { REFLECTOR_PEER } from '../../../src/features/network/calico/peers.js';
import { poolsOf } from '../../../src/features/network/calico/pools.js';
import { calicoRecordOf, imageOf } from '../../../src/features/network/calico/release.js';
import { missingSessions } from '../../../src/features/network/calico/sessions.js';
import { calicoProblems } from '../../../src/features/network/calico/status.js';
import { planInputs } from '../../../src/flows/plan-inputs.js';
import type { ClusterState, NodeState } from '../../../src/observe/observed.js';
import type { Plan } from '../../../src/planning/plan.js';
import { calicoSteps, LOCAL_FILES, observedFor, planOf } from '../../support/calico-plan.js';

type Calico = Settings['network']['calico'];

const HOSTS = ['cp', 'w1', 'w2'].map((name, index): HostSpec => ({
  name,
  address: `10.1.0.${index + 1}`,
  roles: [index === 0 ? 'control-plane' : 'worker'],
}));

function clusterOf(calico: Calico, version = '1.34.3', versions = {}): Cluster {
  const spec = { name: 'test', hosts: HOSTS, kubernetes: { version }, network: { calico }, versions };
  return { spec, defaults: {}, groups: {}, locate: () => ({ file: 'cluster.yaml' }) };
}

function nodeOf({ name, address = '' }: HostSpec, version: string, labelled: boolean): NodeState {
  return {
    ...{ name, version, ready: true, awaitsNetwork: false, controlPlane: name === 'cp', addresses: [address] },
    ...{ machineId: name, cordoned: false, cordonedByUs: false, labels: {}, taints: [] },
    ...(labelled && { labels: { [REFLECTOR_LABEL]: 'true' }, annotations: { [CLUSTER_ID]: '244.0.0.1' } }),
  };
}

/** A cluster that has converged on these settings. */
function stateOf(options: Calico, version = '1.34.3', more: Partial<CalicoState> = {}): ClusterState {
  const record = calicoRecordOf(settingsOf(clusterOf(options, version)));
  const reflectors = options?.routeReflectors ?? [];
  const calico: CalicoState = {
    ...{ record, finished: true, nodeImage: imageOf(record, 'node'), controllers: 1, asNumber: 64512 },
    ...{ mesh: reflectors.length === 0, peers: reflectors.length > 0 ? [REFLECTOR_PEER] : [] },
    readyOn: new Set(HOSTS.map(({ name }) => name)),
    pools: poolsOf(record).map(({ name, cidr, modes }) => ({ metadata: { name }, spec: { cidr, ...modes } })),
    ...more,
  };
  const nodes = new Map(HOSTS.map((host) => [host.name, nodeOf(host, version, reflectors.includes(host.name))]));
  return { nodes, calico, bridgeRole: false, tokens: [], budgets: [] };
}

function change(state: ClusterState, cluster: Cluster, limit?: string[]): Plan {
  return planOf(cluster, observedFor(cluster, { state, version: state.nodes.get('cp')?.version }), undefined, limit);
}

function idsOf(plan: Plan): string[] {
  expect(plan.problems).toEqual([]);
  return calicoSteps(plan).map(({ id }) => id);
}

/** Each step must wait for the one before it, directly or not. */
function expectChain({ steps }: Plan, ids: string[]): void {
  const before = new Map<string, Set<string>>();
  for (const { id, after } of steps)
    before.set(id, new Set(after.flatMap((other) => [other, ...(before.get(other) ?? [])])));
  for (const [index, id] of ids.slice(1).entries()) expect(before.get(id), id).toContain(ids[index]);
}

const codesOf = (problems: { code: string }[]): string[] => problems.map(({ code }) => code);
const role = (host: string, step: string): string[] =>
  ['drain-reflector', step, 'uncordon-reflector'].map((name) => `${host}/${name}`);

describe('versions and settings', () => {
  test('an install has Calico before any node must be Ready, and drains nothing', () => {
    const cluster = clusterOf({ routeReflectors: ['10.1.0.2'] });
    const plan = planOf(cluster, observedFor(cluster));
    expect(idsOf(plan)).toEqual([
      'fetch-calico-3.32.1',
      'calico-install',
      'bgp-peering',
      'w1/reflector',
      'bgp-mesh-off',
      'calico-ready',
    ]);
    expectChain(plan, ['cp/init', 'calico-install', 'cp/ready']);
    expectChain(plan, ['w1/join', 'w1/reflector', 'bgp-mesh-off']);
    expectChain(plan, ['w2/join', 'bgp-mesh-off']);
  });

  test('a file that says the same, or nothing, changes nothing', () => {
    const options: Calico = { mtu: 1400, blockSize: 24, encapsulation: 'none', routeReflectors: ['cp'] };
    expect(idsOf(change(stateOf(options), clusterOf(options)))).toEqual([]);
    const silent = change(stateOf(options), clusterOf({}));
    expect(idsOf(silent)).toEqual([]);
    expect(codesOf(silent.warnings)).toContain('calico-reflectors-kept');
  });

  test('an older Calico stays, unless an upgrade left it behind', () => {
    const old = stateOf({}, '1.33.4').calico as CalicoState;
    const kept = stateOf({}, '1.34.3', { ...old, record: { ...old.record, kubernetes: '1.34.3' } });
    expect(idsOf(change(kept, clusterOf({})))).toEqual([]);
    expect(idsOf(change(stateOf({}, '1.34.3', old), clusterOf({})))).toEqual(['fetch-calico-3.32.1', 'calico']);
  });

  test('an upgrade fetches first, and rolls Calico between the control planes and the workers', () => {
    const plan = change(stateOf({}, '1.31.4'), clusterOf({}));
    expect(idsOf(plan)).toEqual(['fetch-calico-3.31.7', 'fetch-calico-3.32.1', 'calico-1.32.10', 'calico']);
    expectChain(plan, [
      'fetch-calico-3.32.1',
      'snapshot',
      'settings-1.32.10',
      'calico-1.32.10',
      'w1/drain-1.32.10',
      'calico',
      'w1/drain',
    ]);
  });

  test('a pinned version stays through an upgrade', () => {
    expect(idsOf(change(stateOf({}, '1.31.4'), clusterOf({}, '1.34.3', { calico: '3.30.7' })))).toEqual([
      'calico-version',
    ]);
  });

  test.each<Partial<CalicoState>>([{ finished: false }, { pools: [] }, { nodeImage: 'other' }])(
    '%o is repaired',
    (drift) => {
      expect(idsOf(change(stateOf({}, '1.34.3', drift), clusterOf({})))).toContain('calico');
    },
  );

  test('a new block size and an older minor version are refused', () => {
    const plan = change(stateOf({}), clusterOf({ blockSize: 24 }, '1.34.3', { calico: '3.31.7' }));
    expect(codesOf(plan.problems)).toEqual(['immutable-setting', 'calico-version']);
  });

  test('status names what is wrong', () => {
    const messages = (state: ClusterState): string[] => {
      const inputs = planInputs(clusterOf({}), observedFor(clusterOf({}), { state }), LOCAL_FILES, undefined);
      return calicoProblems(inputs).map(({ message }) => message);
    };
    expect(messages(stateOf({}))).toEqual([]);
    expect(messages(stateOf({}, '1.34.3', { readyOn: new Set(['cp', 'w1']) }))).toEqual(['Calico is not ready on w2.']);
  });
});

describe('route reflectors', () => {
  const reflected = (): ClusterState => stateOf({ routeReflectors: ['w1'] });

  test.each<[string, Calico, Calico, string[]]>([
    [
      'come to a VXLAN cluster',
      {},
      { routeReflectors: ['w1'] },
      ['fetch-calico-3.32.1', 'calico', 'bgp-peering', ...role('w1', 'reflector'), 'bgp-mesh-off'],
    ],
    [
      'change',
      { routeReflectors: ['w1'] },
      { routeReflectors: ['w2'] },
      [...role('w2', 'reflector'), ...role('w1', 'reflector-off')],
    ],
    [
      'give way to a mesh',
      { routeReflectors: ['w1'] },
      { routeReflectors: [] },
      ['bgp-mesh-on', ...role('w1', 'reflector-off'), 'bgp-peering-off'],
    ],
    [
      'give way to VXLAN',
      { routeReflectors: ['w1'] },
      { encapsulation: 'vxlan' },
      ['fetch-calico-3.32.1', 'calico', 'bgp-mesh-on', 'w1/reflector-off', 'bgp-peering-off'],
    ],
  ])('%s in order', (_name, before, after, ids) => {
    const plan = change(stateOf(before), clusterOf(after));
    expect(idsOf(plan)).toEqual(ids);
    expectChain(plan, ids);
  });

  test('a limit changes no other node, and keeps the old reflector until the new one serves', () => {
    const cluster = clusterOf({ routeReflectors: ['w2'] });
    const [old, fresh] = [change(reflected(), cluster, ['w1']), change(reflected(), cluster, ['w2'])];
    expect([idsOf(old), idsOf(fresh)]).toEqual([[], role('w2', 'reflector')]);
    expect(codesOf(old.warnings)).toEqual(['calico-deferred']);
  });

  test('a change that was cut short is finished, also when the file no longer mentions it', () => {
    const state = stateOf({ routeReflectors: ['w1'] }, '1.34.3', { mesh: true });
    const node = state.nodes.get('w1') as NodeState;
    state.nodes.set('w1', { ...node, annotations: { ...node.annotations, [UNCONFIRMED]: 'true' } });
    expect(idsOf(change(state, clusterOf({})))).toEqual([...role('w1', 'reflector'), 'bgp-mesh-off']);
  });

  test('a reflector that is pruned hands over before it leaves', () => {
    const whole = clusterOf({ routeReflectors: ['w2'] });
    const observed = observedFor(whole, { state: reflected() });
    Object.assign(observed.hosts.get('w1') ?? {}, { unlisted: true });
    const cluster = { ...whole, spec: { ...whole.spec, hosts: HOSTS.filter(({ name }) => name !== 'w1') } };
    expectChain(planOf(cluster, observed, { action: 'apply', prune: true }), [
      'w2/reflector',
      'w1/reflector-off',
      'w1/reset',
    ]);
    expect(idsOf(planOf(cluster, observed))).toEqual(role('w2', 'reflector'));
  });

  test('the mesh is back before the last one is removed', () => {
    const cluster = clusterOf({ routeReflectors: ['w1'] });
    const removal = (state: ClusterState): Plan =>
      planOf(cluster, observedFor(cluster, { state }), { action: 'remove', hosts: ['w1'] });
    expectChain(removal(reflected()), ['bgp-mesh-on', 'w1/reflector-off', 'bgp-peering-off', 'w1/reset']);
    expect(idsOf(removal(stateOf({ routeReflectors: ['w1', 'w2'] })))).toEqual([]);
  });

  test('a mesh session does not stand in for one with a reflector, and a node that is down needs none', () => {
    const [cp, w1, w2] = [...reflected().nodes.values()] as [NodeState, NodeState, NodeState];
    const topology = { nodes: [cp, w1, { ...w2, ready: false }], mesh: true, pods: ['10.244.0.0/16'] };
    const missing = (type: string): unknown =>
      missingSessions(w1, [{ peerIP: '10.1.0.1', type, state: 'Established' }], topology);
    expect([missing('NodeMesh'), missing('NodePeer')]).toMatchObject([[{ peer: 'cp' }], []]);
  });
});

describe('Felix and Typha', () => {
  const fleet = (count: number, calico: Calico = {}, version = '1.34.3'): Cluster => {
    const more = Array.from({ length: count - HOSTS.length }, (_, index): HostSpec => ({
      ...{ name: `n${index}`, address: `10.2.${index >> 7}.${(index % 128) + 1}` },
      roles: ['worker'],
    }));
    const cluster = clusterOf(calico, version);
    return { ...cluster, spec: { ...cluster.spec, hosts: [...HOSTS, ...more] } };
  };
  const joined = (state: ClusterState, { spec }: Cluster): ClusterState => ({
    ...state,
    nodes: new Map(spec.hosts.map((host) => [host.name, nodeOf(host, state.calico!.record.kubernetes, false)])),
  });
  const typhas = ({ settings }: Plan) => calicoRecordOf(settings).options.typhaReplicas;
  const rollout = ({ steps }: Plan) => steps.find(({ id }) => id === 'calico');

  test.each([
    [50, undefined],
    [51, 3],
    [1000, 5],
    [5000, 20],
  ])('a new cluster of %i nodes gets %s Typhas', (nodes, expected) => {
    expect(calicoRecordOf(settingsOf(fleet(nodes))).options.typhaReplicas).toBe(expected);
  });

  test('a large cluster without Typha is told so, and nothing restarts', () => {
    const plan = change(joined(stateOf({}), fleet(60)), fleet(60));
    expect([typhas(plan), rollout(plan)]).toEqual([undefined, undefined]);
    expect(codesOf(plan.warnings)).toContain('calico-without-typha');
  });

  test('Typha comes with growth or an upgrade, unless the file says 0', () => {
    expect(rollout(change(stateOf({}), fleet(60)))).toMatchObject({ restarts: ['calico-node'] });
    expect(typhas(change(joined(stateOf({}, '1.33.4'), fleet(60)), fleet(60)))).toBe(3);
    const refused = change(stateOf({}), fleet(60, { typhaReplicas: 0 }));
    expect(rollout(refused)).toBeUndefined();
    expect(codesOf(refused.warnings)).not.toContain('calico-without-typha');
  });

  test('a deleted Typha is drift', () => {
    expect(rollout(change(stateOf({ typhaReplicas: 2 }), clusterOf({})))?.reason).toBe('calico-typha is missing');
  });

  test('Felix options are kept, replaced as a whole and repaired, and restart no pod', () => {
    const felix = { xdpEnabled: false, routeRefreshInterval: '90s' };
    const state = stateOf({ felix }, '1.34.3', { felix: { ...felix, routeRefreshInterval: '1m30s' } });
    expect(rollout(change(state, clusterOf({})))).toBeUndefined();
    const replaced = rollout(change(state, clusterOf({ felix: { xdpEnabled: false } })));
    expect(replaced?.diff).toContain('-  routeRefreshInterval: 90s');
    expect(replaced?.restarts).toBeUndefined();
    const edited = stateOf({ felix }, '1.34.3', { felix: { ...felix, xdpEnabled: true } });
    expect(rollout(change(edited, clusterOf({})))?.reason).toBe('the Felix option xdpEnabled differs');
  });
});

describe('admin network policies', () => {
  const state = stateOf({}, '1.33.4', { adminPolicies: ['AdminNetworkPolicy/deny-all'] });

  test('stop an upgrade to a Calico that would not enforce them', () => {
    const { problems, steps } = change(state, clusterOf({}, '1.34.3'));
    expect(problems).toMatchObject([{ code: 'calico-policies-dropped', evidence: ['AdminNetworkPolicy/deny-all'] }]);
    expect(steps).toEqual([]);
  });

  test('let Kubernetes move while Calico stays', () => {
    expect(change(state, clusterOf({}, '1.34.3', { calico: '3.31.7' })).problems).toEqual([]);
  });
});
