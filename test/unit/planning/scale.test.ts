import { describe, expect, it } from 'vitest';
import { changedHosts, codes, ids, inOrder, restarting, warningCodes } from './reading.js';
import { fileOf, hostNamed, Site } from './site.js';

const ha = fileOf('cp1 cp2 cp3 w1 w2');
const remove = (...hosts) => ({ action: 'remove', hosts });

describe('growing', () => {
  it('adds a worker without touching another host, also behind an HTTP proxy', () => {
    const proxy = { proxy: { http: 'http://proxy.example.test:3128' } };
    const plan = Site.converged(fileOf('cp1 w1', proxy)).plan(fileOf('cp1 w1 w2', proxy));
    expect([changedHosts(plan), restarting(plan)]).toEqual([['w2'], []]);
  });

  it('adds a worker while the first control plane is dead', () => {
    const plan = Site.converged(ha).stop('cp1').plan(fileOf('cp1 cp2 cp3 w1 w2 w3'));
    expect([changedHosts(plan), plan.apiServers[0].name]).toEqual([['w3'], 'cp2']);
  });

  it('joins control planes that are listed first, one at a time, and restarts nothing', () => {
    const plan = Site.converged(fileOf('cp3 w1')).plan(fileOf('cp1 cp2 cp3 w1'));
    expect(ids(plan).filter((id) => /\/(init|join)$/.test(id))).toEqual(['cp1/join', 'cp2/join']);
    expect(inOrder(plan, ['cp1/join', 'cp2/join'])).toBe(true);
    expect(ids(plan)).toContain('w1/api-proxy');
    expect(restarting(plan)).toEqual([]);
  });

  it('clears the member and the Node of a wiped control plane before it joins again', () => {
    const plan = Site.converged(ha).wipe('cp1').plan(ha);
    expect(inOrder(plan, ['cp1/forget-member', 'cp1/forget-node', 'cp1/join'])).toBe(true);
  });

  it('adds no etcd member while another is down', () => {
    expect(codes(Site.converged(ha).stop('cp2').plan(fileOf('cp1 cp2 cp3 cp4 w1 w2')))).toEqual(['etcd-quorum']);
  });

  it('does not take the name of a living node', () => {
    const site = Site.converged(ha);
    site.known.delete('w1');
    site.node('w1').addresses = ['198.19.0.7'];
    expect(codes(site.plan(ha))).toEqual(['name-taken']);
  });

  it('tells API servers of new dedicated members only once those have joined', () => {
    const plan = Site.converged(fileOf('cp1 cp2 e1')).plan(fileOf('cp1 cp2 e1 e2 e3'));
    expect(inOrder(plan, ['e2/etcd-join', 'e3/etcd-join', 'cp1/control-plane', 'cp2/control-plane'])).toBe(true);
  });
});

describe('shrinking', () => {
  it('only reports a node that the file lacks, until it is asked to prune', () => {
    const [site, file] = [Site.converged(ha), fileOf('cp1 cp2 cp3 w1')];
    expect([ids(site.plan(file)), warningCodes(site.plan(file))]).toEqual([[], ['not-in-file']]);
    expect(ids(site.plan(file, { prune: true }))).toEqual(['w2/drain', 'w2/reset', 'w2/delete-node']);
    expect(ids(site.plan(file, { prune: true, limit: ['w1'] }))).toEqual([]);
  });

  it('takes control planes out one after another, and then tells the proxies', () => {
    const steps = ['drain', 'retire', 'leave-etcd', 'reset', 'delete-node'];
    const order = ['cp1', 'cp2'].flatMap((host) => steps.map((step) => `${host}/${step}`));
    const plan = Site.converged(ha).plan(ha, remove('cp1', 'cp2'));
    expect(inOrder(plan, [...order, 'w1/api-proxy-after-removal'])).toBe(true);
    expect(warningCodes(plan)).toEqual(['still-in-file']);
  });

  it('finds a host by its address, and refuses one that nobody knows', () => {
    expect(changedHosts(Site.converged(ha).plan(ha, remove(hostNamed('w2').address)))).toEqual(['w2']);
    expect(codes(Site.converged(ha).plan(ha, remove('w9')))).toEqual(['unknown-host']);
  });

  it('removes a dead first control plane only by force, and without needing it', () => {
    const site = Site.converged(ha).stop('cp1');
    expect(codes(site.plan(ha, remove('cp1')))).toEqual(['host-unreachable']);
    const plan = site.plan(ha, { ...remove('cp1'), force: true });
    expect(ids(plan).filter((id) => id.startsWith('cp1/'))).toEqual(['cp1/leave-etcd', 'cp1/delete-node']);
    expect(plan.locks).not.toContain('cp1');
  });

  it('keeps the quorum, even by force', () => {
    const site = Site.converged(ha).stop('cp3');
    expect(codes(site.plan(ha, { ...remove('cp1'), force: true }))).toEqual(['etcd-quorum']);
    const both = site.plan(ha, { ...remove('cp1', 'cp3'), force: true });
    expect(inOrder(both, ['cp3/leave-etcd', 'cp1/retire'])).toBe(true);
  });

  it('keeps the last control plane', () => {
    expect(codes(Site.converged(ha).plan(ha, remove('cp1', 'cp2', 'cp3')))).toContain('last-control-plane');
  });

  it('refuses all work once too few members are left to restore the quorum', () => {
    const plan = Site.converged(ha)
      .stop('cp2', 'cp3')
      .plan(ha, { limit: ['cp1'] });
    expect(codes(plan)).toEqual(['etcd-quorum-lost']);
  });

  it('takes only etcd off a control plane that loses that role', () => {
    const both = ['cp1', 'cp2', 'cp3'].map((name) => ({ ...hostNamed(name), roles: ['control-plane', 'etcd'] }));
    const site = Site.converged(fileOf('cp1', { hosts: both }));
    const plan = site.plan(fileOf('cp1', { hosts: both.with(2, hostNamed('cp3')) }), { prune: true });
    expect(inOrder(plan, ['cp3/control-plane', 'cp3/leave-etcd', 'cp3/uninstall-etcd'])).toBe(true);
    expect(ids(plan).filter((id) => /reset|drain|delete-node/.test(id))).toEqual([]);
  });
});
