import { describe, expect, it } from 'vitest';
import { codes, ids } from './reading.js';
import { at, fileOf, hostNamed, Site } from './site.js';

const file = fileOf('cp1 w1');
const card = (address, bits = 24, name = 'eth1') => ({ name, address, range: `${address}/${bits}` });

describe('preflight', () => {
  it('reports the problems of all hosts at once, and plans nothing', () => {
    const plan = new Site()
      .alter('cp1', { cpus: 1, memoryMb: 900, listening: { 6443: 'nginx' } })
      .alter('w1', { arch: 'riscv64', systemd: false, freeMb: { data: 10, programs: 10 } })
      .alter('w2', { os: { id: 'alpine', like: [], version: '3', name: 'Alpine' }, clockOffsetMs: 45_000 })
      .stop('w3')
      .plan(fileOf('cp1 w1 w2 w3'));
    expect(plan.problems.map(({ host, code }) => `${host} ${code}`).sort()).toEqual([
      ...['cp1 cpu', 'cp1 memory', 'cp1 ports'],
      ...['w1 architecture', 'w1 disk', 'w1 system-tools'],
      ...['w2 clock-skew', 'w2 os', 'w3 host-unreachable'],
    ]);
    expect(plan.steps).toEqual([]);
  });

  it.each([
    ['a cloned machine id', { machineId: 'machine-cp1' }, 'duplicate-machine-id'],
    ['a cloned product UUID', { productUuid: 'product-cp1' }, 'duplicate-product-uuid'],
    ['no way to tell its address', { interfaces: [card('198.19.1.1')], defaultAddress: undefined }, 'address-unknown'],
    ['only a loopback resolver', { nameservers: ['127.0.0.53'] }, 'resolver'],
    ['Docker', { foreign: { runtime: ['/usr/bin/dockerd'], cluster: [] } }, 'foreign-runtime'],
    ['a network in the pod range', { interfaces: [card('198.18.2.2'), card('10.244.7.1')] }, 'range-overlap'],
    ['a lock', { lockHolder: 'kubewright apply by ann' }, 'locked'],
  ])('refuses a host with %s', (_, facts, code) => {
    expect(codes(new Site().alter('w1', facts).plan(file))).toEqual([code]);
  });

  it('refuses a clone of a node that the limit leaves unasked', () => {
    const site = Site.converged(file).alter('w2', { machineId: 'machine-w1' });
    expect(codes(site.plan(fileOf('cp1 w1 w2'), { limit: ['w2'] }))).toEqual(['duplicate-machine-id']);
  });

  it('accepts a node address only on a host that has it', () => {
    const apart = fileOf('cp1', { hosts: [{ ...hostNamed('cp1'), nodeAddress: '198.19.1.1' }] });
    expect(codes(new Site().plan(apart))).toEqual(['address-not-owned']);
    const site = new Site();
    site.facts('cp1').interfaces.push(card('198.19.1.1'));
    expect(site.plan(apart)).toMatchObject({ problems: [], apiServers: [{ address: '198.19.1.1' }] });
  });

  it('needs no default route when the SSH address is the host’s own', () => {
    expect(codes(new Site().alter('w1', { defaultAddress: undefined }).plan(file))).toEqual([]);
  });

  it.each([
    ['overlap', { pods: ['10.96.0.0/16'] }, /overlap/],
    ['are too small for the nodes', { pods: ['10.244.0.0/25'] }, /10\.244\.0\.0\/25/],
  ])('refuses ranges that %s', (_, network, message) => {
    expect(new Site().plan(fileOf('cp1 w1', { network })).problems[0].message).toMatch(message);
  });

  it('refuses a kubelet flag that the target version has removed', () => {
    const flag = { kubernetes: { kubelet: { args: { 'pod-infra-container-image': 'pause' } } } };
    const site = Site.converged(fileOf('cp1', at('1.34.3'), flag));
    expect(site.plan(fileOf('cp1', at('1.35.1'), flag)).problems[0].message).toContain('pod-infra-container-image');
  });

  it('refuses cgroup v1 from 1.35 on', () => {
    const site = new Site().alter('cp1', { cgroupV2: false });
    expect(['1.34.3', '1.35.1'].map((to) => codes(site.plan(fileOf('cp1', at(to)))))).toEqual([[], ['cgroup-v1']]);
  });

  it('lets a small host be waived, but never another etcd’s data', () => {
    const site = new Site().alter('cp1', { cpus: 1, etcdData: true });
    expect(codes(site.plan(fileOf('cp1', { preflight: { waive: ['cpu', 'foreign-etcd'] } })))).toEqual([
      'foreign-etcd',
    ]);
  });
});

describe('ownership', () => {
  it.each([
    ['kubeadm', '/etc/kubernetes/admin.conf'],
    ['Kubespray', '/etc/kubernetes/kubelet.env'],
    ['kubeasz', '/opt/kube/bin'],
    ['openshift-ansible', '/etc/origin/node'],
    ['k3s', '/etc/rancher/k3s'],
    ['RKE2', '/etc/rancher/rke2'],
  ])('names %s as the builder of a cluster, and neither changes nor resets it', (tool, path) => {
    const site = new Site().alter('cp1', { foreign: { runtime: [], cluster: ['/etc/kubernetes/kubelet.conf', path] } });
    const refusal = { steps: [], problems: [{ code: 'foreign-cluster', message: expect.stringContaining(tool) }] };
    expect(site.plan(file)).toMatchObject(refusal);
    expect(site.plan(file, { action: 'reset' })).toMatchObject(refusal);
  });

  it('refuses a host of another cluster with the same name', () => {
    const site = Site.converged(fileOf('cp1 w1 w2'));
    for (const name of ['w1', 'w2']) site.facts(name).record.clusterId = 'two';
    expect(site.plan(fileOf('cp1 w1 w2')).problems).toMatchObject([
      { code: 'foreign-cluster', host: 'w1' },
      { code: 'foreign-cluster', host: 'w2' },
    ]);
  });

  it('refuses an address that leads to another host of the cluster', () => {
    const site = Site.converged(file);
    site.facts('w1').record.name = 'w7';
    expect(codes(site.plan(file))).toEqual(['host-renamed']);
  });

  it('lets only a reset follow one that stopped half-way', () => {
    const site = Site.converged(file).alter('w1', { membership: 'resetting' });
    expect(codes(site.plan(file))).toEqual(['reset-unfinished']);
    expect(ids(site.plan(file, { action: 'reset' }))).toContain('w1/reset');
  });
});

describe('what cannot change in place', () => {
  it.each([
    ['network.services', { network: { services: ['10.32.0.0/16'] } }],
    ['network.pods', { network: { pods: ['10.32.0.0/16'] } }],
    ['network.plugin', { network: { plugin: 'none' } }],
    ['network.dns.domain', { network: { dns: { domain: 'shop.local' } } }],
    ['etcd.mode', { etcd: { mode: 'external', endpoints: ['http://etcd.example.test:2379'] } }],
    ['etcd.prefix', { etcd: { prefix: '/other' } }],
    ['kubernetes.endpoint', { kubernetes: { endpoint: 'api.example.test:6443' } }],
    ['kubernetes.keyAlgorithm', { kubernetes: { keyAlgorithm: 'RSA-3072' } }],
    ['w1', { hosts: [hostNamed('cp1'), { ...hostNamed('w1'), roles: ['control-plane'] }] }],
  ])('is refused: %s', (subject, edit) => {
    expect(Site.converged(file).plan(fileOf('cp1 w1', edit)).problems).toMatchObject([
      { code: 'immutable-setting', message: expect.stringContaining(subject) },
    ]);
  });

  it.each(['RSA-2048', 'RSA-4096'])('keeps keys of %s where the file is silent', (keyAlgorithm) => {
    const site = Site.converged(fileOf('cp1 w1', { kubernetes: { keyAlgorithm } }));
    expect(site.plan(file)).toMatchObject({ steps: [], problems: [], settings: { kubernetes: { keyAlgorithm } } });
  });
});
