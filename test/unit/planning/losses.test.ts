import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { CRI, CRI_RUNTIME } from '../../../src/cluster/containerd-config.js';
import { codes, ids, inOrder, stepOf } from './reading.js';
import { at, fileOf, Site } from './site.js';

const HOSTS = 'cp1 w1 w2';
const file = fileOf(HOSTS);
const pod = (name, node, bare, emptyDirs = []) => ({ name: `shop/${name}`, node, bare, emptyDirs });
const volumeAt = (key, ...values) => ({
  ...{ name: 'pv1', claim: 'shop/data' },
  terms: [{ matchExpressions: [{ key, operator: 'In', values }] }],
});

function siteWith({ pods = [], volumes = [] }) {
  const site = Site.converged(file);
  for (const node of site.cluster.nodes.values())
    node.labels = { ...node.labels, host: node.name, zone: node.name === 'cp1' ? 'a' : 'b' };
  return Object.assign(site, { holdings: { pods, volumes } });
}
const remove = (...hosts) => ({ action: 'remove', hosts });
const listed = ({ losses }) => losses.map(({ kind, host, name }) => `${kind} ${host} ${name}`);

describe('losses', () => {
  it('refuse a drain of a bare pod, unless the command or the file allows it', () => {
    const site = siteWith({ pods: [pod('debug', 'w1', true), pod('web', 'w2', false, ['cache'])] });
    const upgrade = fileOf(HOSTS, at('1.34.3'));
    expect(site.plan(upgrade)).toMatchObject({
      steps: [],
      problems: [{ code: 'data-loss', evidence: ['shop/debug on w1'] }],
    });
    const allowed = site.plan(upgrade, { allowDataLoss: true });
    expect([codes(allowed), listed(allowed)]).toEqual([
      [],
      ['pod w1 shop/debug', 'emptyDir w2 shop/web', 'api cp1 The API'],
    ]);
    expect(codes(site.plan(fileOf(HOSTS, at('1.34.3'), { upgrade: { drain: { unmanagedPods: 'delete' } } })))).toEqual(
      [],
    );
  });

  it('include the pods that a new NoExecute taint evicts', () => {
    const tolerating = (name, toleration) => ({ ...pod(name, 'w1', true), tolerations: [toleration] });
    const site = siteWith({
      pods: [
        pod('plain', 'w1', true),
        pod('elsewhere', 'w2', true),
        tolerating('always', { key: 'for', value: 'db' }),
        tolerating('briefly', { operator: 'Exists', tolerationSeconds: 60 }),
      ],
    });
    const tainted = (taint) => ({
      ...file,
      hosts: file.hosts.map((host) => (host.name === 'w1' ? { ...host, taints: [taint] } : host)),
    });
    const plan = site.plan(tainted('for=db:NoExecute'));
    expect([codes(plan), listed(plan), plan.vacated]).toEqual([
      ['data-loss'],
      ['pod w1 shop/plain', 'pod w1 shop/briefly'],
      ['w1'],
    ]);
    expect(listed(site.plan(tainted('for=db:NoSchedule')))).toEqual([]);
  });

  it('count a volume only when no node that stays can mount it', () => {
    const site = siteWith({ volumes: [volumeAt('zone', 'b')] });
    expect(codes(site.plan(file, remove('w1')))).toEqual([]);
    expect(codes(site.plan(file, remove('w1', 'w2')))).toEqual(['data-loss']);
    expect(codes(site.plan(fileOf(HOSTS, at('1.34.3'))))).toEqual([]);
  });

  it('are refused however the node leaves, and whether or not it is drained', () => {
    const ways = fc.constantFrom(
      [HOSTS, remove('w1')],
      ['cp1 w2', { prune: true }],
      [HOSTS, { action: 'reset', limit: ['w1'] }],
    );
    const held = fc.constantFrom({ volumes: [volumeAt('host', 'w1')] }, { pods: [pod('debug', 'w1', true)] });
    const property = fc.property(
      ways,
      held,
      fc.boolean(),
      fc.boolean(),
      ([hosts, intent], holdings, enabled, allowDataLoss) => {
        const plan = siteWith(holdings).plan(fileOf(hosts, { upgrade: { drain: { enabled } } }), {
          ...intent,
          allowDataLoss,
        });
        expect(plan.losses).toHaveLength(1);
        expect([codes(plan), plan.steps.length > 0]).toEqual(allowDataLoss ? [[], true] : [['data-loss'], false]);
      },
    );
    fc.assert(property, { seed: 1, numRuns: 60 });
  });

  it('name the API only where one control plane has it', () => {
    const flag = { kubernetes: { apiServer: { args: { v: 2 } } } };
    expect(listed(Site.converged(file).plan(fileOf(HOSTS, flag)))).toEqual(['api cp1 The API']);
    expect(listed(Site.converged(fileOf('cp1 cp2 cp3')).plan(fileOf('cp1 cp2 cp3', flag)))).toEqual([]);
  });
});

describe('the blast radius', () => {
  const containerd = (config) => ({ containerd: { config } });
  const kubelet = (kubelet) => ({ kubernetes: { kubelet } });
  const planOf = (change, before = {}) =>
    Site.converged(fileOf(HOSTS, before)).plan(fileOf(HOSTS, change), { limit: ['w1'] });

  it.each([
    containerd({ root: '/data/containerd' }),
    containerd({ state: '/run/other' }),
    containerd({ plugins: { [CRI]: { containerd: { snapshotter: 'native' } } } }),
    kubelet({ config: { cgroupDriver: 'cgroupfs' } }),
  ])('refuses %j on a running node, there and back', (change) => {
    expect(codes(planOf(change))).toEqual(['immutable-setting']);
    expect(codes(planOf({}, change))).toEqual(['immutable-setting']);
    expect(codes(new Site().plan(fileOf(HOSTS, change)))).toEqual([]);
  });

  it('refuses a new root in a file that holds a login, and in a repair', () => {
    const site = Site.converged(file);
    const config = site.facts('w1').installed.files['/etc/containerd/config.toml'];
    site.alter('w1', { containerdSettings: config.content });
    config.content = undefined;
    const moved = fileOf(HOSTS, containerd({ root: '/data/containerd' }));
    expect(codes(site.plan(moved, { limit: ['w1'] }))).toEqual(['immutable-setting']);
    expect(codes(site.alter('cp1', { listening: {} }).plan(moved))).toEqual(['immutable-setting']);
  });

  it('refuses another cgroup driver for runc, which the kubelet would follow', () => {
    const runtimes = { runc: { options: { SystemdCgroup: false } } };
    expect(codes(planOf(containerd({ plugins: { [CRI]: { containerd: { runtimes } } } })))).toEqual([
      'immutable-setting',
    ]);
  });

  it('drains a node that has more pods than its new maxPods', () => {
    const site = Site.converged(file).alter('w1', { pods: 7 });
    const drains = (maxPods) =>
      ids(site.plan(fileOf(HOSTS, kubelet({ config: { maxPods } })))).filter((id) => /drain/.test(id));
    expect([drains(7), drains(6)]).toEqual([[], ['w1/drain']]);
  });

  it.each([
    kubelet({ config: { cpuManagerPolicy: 'static' } }),
    kubelet({ args: { 'topology-manager-policy': 'restricted' } }),
    containerd({ plugins: { [CRI_RUNTIME]: { disable_apparmor: true } } }),
  ])('drains for %j', (change) => {
    expect(ids(planOf(change))).toEqual(['w1/drain', 'w1/update', 'w1/uncordon', 'w1/check']);
  });

  it.each([
    kubelet({ config: { containerLogMaxSize: '50Mi' }, args: { v: 4 } }),
    kubelet({ config: { cgroupDriver: 'systemd' } }),
    containerd({ root: '/var/lib/containerd', debug: { level: 'debug' } }),
    containerd({
      plugins: { [CRI]: { containerd: { runtimes: { runsc: { runtime_type: 'io.containerd.runsc.v1' } } } } },
    }),
  ])('only restarts the service for %j', (change) => {
    expect(ids(planOf(change))).toEqual(['w1/update', 'w1/check']);
  });
});

describe('a host that is not what the cluster knows', () => {
  it('is not taken for a lost control plane before its address is doubted', () => {
    const site = Site.converged(file).wipe('cp1');
    expect(site.plan(file).problems).toMatchObject([
      { code: 'cluster-survivors', next: expect.stringMatching(/^Check the control planes' addresses/) },
    ]);
  });

  it('is refused when it has lost its node address', () => {
    const site = Site.converged(file);
    site.facts('w1').interfaces[0].address = '198.18.2.99';
    expect(site.plan(file).problems).toMatchObject([{ code: 'address-not-owned', host: 'w1' }]);
  });

  it('gets its role label back', () => {
    const site = Site.converged(file);
    site.node('cp1').labels = {};
    expect(stepOf(site.plan(file), 'cp1/marks').diff).toContain('+label node-role.kubernetes.io/control-plane=');
  });
});

it('a control plane that leaves first hands its backups to one that stays', () => {
  const ha = fileOf('cp1 cp2 cp3');
  const site = Site.converged(ha).alter('cp1', { backups: [{ time: '', path: '/backup', scheduled: true }] });
  const plan = site.plan(ha, remove('cp1', 'cp2'));
  expect(stepOf(plan, 'cp1/move-backups').title).toBe('Move any backups to cp3');
  expect(inOrder(plan, ['cp1/move-backups', 'cp1/reset'])).toBe(true);
});

it("an upgrade does not undo edits of kubeadm's ConfigMaps that the file lacks", () => {
  const site = Site.converged(file);
  const kubeProxy = { mode: 'iptables', ipvs: { strictARP: true, syncPeriod: '0s' }, conntrack: { maxPerCore: 0 } };
  site.cluster.editedConfigs = { kubeProxy };
  expect(ids(site.plan(file))).toEqual([]);
  expect(site.plan(fileOf(HOSTS, at('1.35.1'))).problems).toMatchObject([
    { code: 'edited-by-hand', evidence: ['ipvs.strictARP: true', 'conntrack.maxPerCore: 0'] },
  ]);
  const config = { ipvs: { strictARP: true }, conntrack: { maxPerCore: 0 } };
  expect(codes(site.plan(fileOf(HOSTS, at('1.34.3'), { kubernetes: { kubeProxy: { config } } })))).toEqual([]);
});
