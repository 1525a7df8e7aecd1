import { describe, expect, it } from 'vitest';
import { codes, ids, inOrder, warningCodes } from './reading.js';
import { EXTERNAL, fileOf, Site } from './site.js';

const ha = fileOf('cp1 cp2 cp3 w1');
const reset = (options) => ({ action: 'reset', ...options });

describe('a reset', () => {
  it('takes all hosts at once, also with the API down', () => {
    const site = Site.converged(ha);
    for (const name of ['cp1', 'cp2', 'cp3']) site.alter(name, { listening: {} });
    expect(site.plan(ha, reset()).steps).toMatchObject([
      { id: 'backup' },
      ...ha.hosts.map(({ name }) => ({ id: `${name}/reset`, after: ['backup'] })),
    ]);
  });

  it('saves no backup when told not to, and says so when it cannot', () => {
    expect(ids(Site.converged(ha).plan(ha, reset({ backup: false })))).not.toContain('backup');
    const plan = Site.converged(ha).stop('cp2', 'cp3').plan(ha, reset());
    expect(ids(plan)).not.toContain('backup');
    expect(warningCodes(plan)).toContain('etcd-unavailable');
  });

  it('has nothing to do on blank hosts', () => {
    expect(new Site().plan(ha, reset())).toMatchObject({ steps: [], problems: [] });
  });

  it('is a removal when its limit leaves a control plane, quorum rule included', () => {
    const site = Site.converged(ha);
    expect(ids(site.plan(ha, reset({ limit: ['w1'] })))).toEqual(['w1/drain', 'w1/reset', 'w1/delete-node']);
    expect(inOrder(site.plan(ha, reset({ limit: ['cp1'] })), ['cp1/leave-etcd', 'cp1/reset'])).toBe(true);
    expect(codes(site.stop('cp3').plan(ha, reset({ limit: ['cp1'] })))).toEqual(['etcd-quorum']);
  });

  it('does not take a silent control plane outside the limit for gone', () => {
    const plan = Site.converged(ha)
      .stop('cp3')
      .plan(ha, reset({ limit: ['cp1', 'cp2'] }));
    expect(codes(plan)).toContain('last-control-plane');
  });

  it('is refused when the file lacks a running control plane', () => {
    expect(codes(Site.converged(ha).plan(fileOf('cp1 cp2 w1'), reset()))).toEqual(['control-plane-left']);
  });

  it('warns of the workers that it strands', () => {
    expect(warningCodes(Site.converged(ha).plan(ha, reset({ limit: ['cp1', 'cp2', 'cp3'] })))).toEqual(['nodes-left']);
  });

  it('takes all of a dedicated etcd or none', () => {
    const file = fileOf('cp1 e1 e2 e3');
    expect(codes(Site.converged(file).plan(file, reset({ limit: ['cp1', 'e1'] })))).toEqual(['etcd-quorum']);
    expect(warningCodes(Site.converged(file).plan(file, reset({ limit: ['cp1'] })))).toEqual(['etcd-data-kept']);
  });

  it('saves the encryption keys that its snapshot needs', () => {
    const file = fileOf('cp1', { kubernetes: { encryption: { key: 'first' } } });
    expect(inOrder(Site.converged(file).plan(file, reset({ wipeEtcd: true })), ['save-keys', 'cp1/reset'])).toBe(true);
  });

  it('saves a stacked etcd first when it is asked to wipe', () => {
    expect(inOrder(Site.converged(ha).plan(ha, reset({ wipeEtcd: true })), ['snapshot', 'cp2/reset'])).toBe(true);
  });
});

describe('a reset beside an external etcd', () => {
  const file = fileOf('cp1 cp2', EXTERNAL);
  const site = Site.converged(file);
  site.etcd.data = { count: 40, nested: [], users: [] };

  it('leaves the data, and says so', () => {
    const plan = site.plan(file, reset());
    expect([ids(plan), warningCodes(plan)]).toEqual([['cp1/reset', 'cp2/reset'], ['etcd-data-kept']]);
  });

  it.each(['cp1', 'cp2'])('wipes only after %s is gone and a snapshot is saved', (name) => {
    expect(inOrder(site.plan(file, reset({ wipeEtcd: true })), [`${name}/reset`, 'snapshot', 'wipe-etcd'])).toBe(true);
  });

  it('does not wipe under a control plane that stays', () => {
    expect(codes(site.plan(file, reset({ wipeEtcd: true, limit: ['cp1'] })))).toEqual(['etcd-in-use']);
  });

  it('does not wipe a prefix other than the cluster’s', () => {
    const other = fileOf('cp1 cp2', EXTERNAL, { etcd: { prefix: '/other' } });
    expect(codes(site.plan(other, reset({ wipeEtcd: true })))).toEqual(['immutable-setting']);
  });
});
