import { describe, expect, it } from 'vitest';
import { before, codes, ids, inOrder, stepOf } from './reading.js';
import { EXTERNAL, fileOf, Site } from './site.js';

describe('an install', () => {
  const plan = new Site().plan(fileOf('w1 w2 cp1 cp2 cp3'));

  it('founds one cluster, and joins control planes one at a time', () => {
    expect(ids(plan).filter((id) => id.endsWith('/init'))).toEqual(['cp1/init']);
    expect(inOrder(plan, ['cp1/init', 'cp2/join', 'cp3/join'])).toBe(true);
  });

  it('lets a worker wait for no host but the first control plane', () => {
    const hosts = [...before(plan, 'w2/join')].flatMap((id) => stepOf(plan, id).host ?? []);
    expect(new Set(hosts)).toEqual(new Set(['cp1', 'w2']));
  });

  it('sends the first control plane its programs first, and prepares the others while it starts', () => {
    for (const name of ['containerd', 'kubelet', 'pod-network'])
      expect([...before(plan, `w1/${name}`)]).toEqual(expect.arrayContaining(['cp1/containerd', 'cp1/kubelet']));
    expect(inOrder(plan, ['cp1/images', 'cp2/images', 'cp3/images'])).toBe(true);
    expect(before(plan, 'w1/images')).toContain('cp1/images');
    for (const id of ['w1/images', 'cp3/images']) expect(before(plan, id)).not.toContain('cp1/init');
    expect([...before(plan, 'w1/api-proxy')].filter((id) => !id.startsWith('w1/'))).toEqual([]);
  });

  it('has kubeadm on a control plane before that pulls its images, and lets no pull wait for packages', () => {
    expect(before(plan, 'cp3/images')).toContain('cp3/kubelet');
    expect(before(plan, 'w1/images')).not.toContain('w1/kubelet');
    for (const host of ['cp1', 'w1']) expect(before(plan, `${host}/images`)).not.toContain(`${host}/api-proxy`);
  });

  it('records whose a host is before it changes it', () => {
    for (const { id, host } of plan.steps.filter(({ id, host }) => host && !id.endsWith('/claim')))
      expect(before(plan, id), id).toContain(`${host}/claim`);
  });

  it('has the proxy, the runtime and the images in place before kubeadm runs', () => {
    for (const name of ['api-proxy', 'containerd', 'kubelet', 'images', 'os'])
      expect(before(plan, 'cp1/init')).toContain(`cp1/${name}`);
  });

  it('builds a dedicated etcd one member at a time, before the first control plane', () => {
    const dedicated = new Site().plan(fileOf('cp1 e1 e2 e3'));
    expect(inOrder(dedicated, ['e1/etcd-join', 'e2/etcd-join', 'e3/etcd-join', 'cp1/init'])).toBe(true);
    expect(ids(dedicated)).not.toContain('e1/kubelet');
  });

  it('carries on at the host where it stopped, wherever the file lists it', () => {
    const site = Site.converged(fileOf('cp2')).silence(['cp2']).alter('cp2', { membership: 'founding' });
    const resumed = site.plan(fileOf('cp1 cp2 cp3'));
    expect(ids(resumed).filter((id) => id.endsWith('/init'))).toEqual(['cp2/init']);
    expect(ids(resumed)).not.toContain('cp2/containerd');
  });

  it('is refused while workers of a lost cluster live, even outside the limit', () => {
    const file = fileOf('cp1 w1');
    const site = Site.converged(file).wipe('cp1');
    expect(codes(site.plan(file))).toEqual(['cluster-survivors']);
    expect(codes(site.plan(file, { limit: ['cp1'] }))).toEqual(['cluster-survivors']);
  });

  it('is refused while a control plane that may have a cluster is silent', () => {
    expect(codes(new Site().stop('cp2').plan(fileOf('cp1 cp2 cp3'), { limit: ['cp1'] }))).toEqual(['cluster-unknown']);
  });

  it('installs or refuses when the control planes are blank and one etcd host is down', () => {
    const file = fileOf('cp1 e1 e2 e3');
    const site = Site.converged(file).wipe('cp1').stop('e3');
    site.etcd.data = { count: 0, nested: [], users: [] };
    const plan = site.plan(file);
    expect([...ids(plan), ...codes(plan)]).not.toEqual([]);
  });

  it('starts the API proxy only after SELinux is dealt with', () => {
    const plan = new Site().alter('cp1', { selinuxEnforcing: true }).plan(fileOf('cp1'));
    expect(before(plan, 'cp1/api-proxy')).toContain('cp1/os');
  });

  it('is refused when the limit has no control plane', () => {
    expect(codes(new Site().plan(fileOf('cp1 w1'), { limit: ['w1'] }))).toEqual(['no-cluster']);
  });
});

describe('an install on an etcd that outlived its cluster', () => {
  const file = fileOf('cp1', EXTERNAL);
  const holding = (data, site = new Site()) => {
    site.etcd = { ...site.etcd, health: 'healthy', data: { count: 312, nested: [], users: [], ...data } };
    return site;
  };

  it('is refused with the number of objects and the ways out', () => {
    const [problem, ...others] = holding({}).plan(file).problems;
    expect([problem.code, others]).toEqual(['etcd-stale-data', []]);
    expect(problem.message).toContain('312');
    expect(problem.next).toMatch(/--wipe-etcd.*etcd\.prefix/);
  });

  it('offers a restore when the etcd is dedicated', () => {
    const dedicated = fileOf('cp1 e1');
    const { problems } = holding({}, Site.converged(dedicated).wipe('cp1')).plan(dedicated);
    expect(problems).toMatchObject([{ code: 'etcd-stale-data', next: expect.stringContaining('restore') }]);
  });

  it('saves, wipes and only then starts when asked to', () => {
    expect(inOrder(holding({}).plan(file, { wipeEtcd: true }), ['snapshot', 'wipe-etcd', 'cp1/init'])).toBe(true);
  });

  it.each([
    [{ nested: ['/registry/other'] }, 'etcd-prefix-shared'],
    [{ users: ['198.19.0.9'] }, 'etcd-in-use'],
  ])('does not wipe with %o', (data, code) => {
    expect(holding(data).plan(file, { wipeEtcd: true })).toMatchObject({ steps: [], problems: [{ code }] });
  });

  it('is refused when etcd cannot be looked at', () => {
    expect(codes(new Site().plan(file))).toEqual(['etcd-unavailable']);
  });

  it('does not take its own unfinished work for old data', () => {
    const site = holding({}, Site.converged(file).alter('cp1', { membership: 'founding' }));
    expect(ids(site.plan(file))).toContain('cp1/init');
  });

  it('never wipes the objects of the running cluster', () => {
    expect(holding({}, Site.converged(file)).plan(file, { wipeEtcd: true })).toMatchObject({ steps: [], problems: [] });
  });
});
