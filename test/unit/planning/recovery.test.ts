import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { preview } from '../../../src/operations/index.js';
import { clusterWith } from '../../support/addon-plan.js';
import { before, changedHosts, codes, ids, inOrder, stepOf, warningCodes } from './reading.js';
import { at, EXTERNAL, fileOf, numbered, Site } from './site.js';

const FILE = fileOf('cp1 cp2 cp3 w1');
const RESTORE = { action: 'restore', file: '/backups/shop' };

function withBackup(site, source = FILE, changes = {}) {
  const record = Site.converged(source).facts('cp1').controlPlane;
  const nodes = source.hosts.map(({ name }) => name);
  const backup = {
    path: RESTORE.file,
    id: 'sum',
    clusterId: 'one',
    record,
    authority: '',
    keys: {},
    nodes,
    ...changes,
  };
  site.localFiles = { ...site.localFiles, backup };
  return site;
}

const begun = (changes) => ({
  format: 1,
  id: 'sum',
  generation: 7,
  revision: 70,
  rebuild: false,
  lost: [],
  ...changes,
});

describe('a restore', () => {
  it('unpacks everywhere before anything stops, and swaps everywhere before anything starts', () => {
    const plan = withBackup(Site.converged(FILE)).plan(FILE, RESTORE);
    for (const [one, other] of [
      ['cp1', 'cp3'],
      ['cp3', 'cp2'],
      ['cp2', 'cp1'],
    ])
      expect(
        inOrder(plan, [
          `${one}/unpack`,
          `${other}/stop-api`,
          `${one}/swap-data`,
          `${other}/start-etcd`,
          `${one}/start-api`,
          'w1/resync',
        ]),
      ).toBe(true);
  });

  it('names what was added, removed and upgraded since, and brings the restored objects up to the hosts', () => {
    const plan = withBackup(Site.converged(FILE), fileOf('cp1 w1 w2', at('1.32.3'))).plan(FILE, RESTORE);
    expect(plan.warnings.find(({ code }) => code === 'backup-differs').evidence).toEqual([
      expect.stringMatching(/^cp2.*cp3: not in the backup/),
      expect.stringMatching(/^w2: removed since/),
      expect.stringMatching(/^Kubernetes 1.32.3 in the backup; the hosts keep 1.33/),
    ]);
    expect(inOrder(plan, ['restored', 'cp3/resync', 'settings', 'kube-proxy', 'end-restore'])).toBe(true);
    const same = withBackup(Site.converged(FILE)).plan(FILE, RESTORE);
    expect([warningCodes(same), ids(same).includes('settings')]).toEqual([['etcd-data-replaced'], false]);
  });

  it('swaps only what is left when it runs again, and nothing once the data is in use', () => {
    const site = withBackup(Site.converged(FILE));
    const peers = numbered('cp', 3).map((name) => ({ name, address: site.member(name).address }));
    site.alter('cp1', { generation: 7, restore: begun({ phase: 'replacing', peers }) });
    const swaps = () => ids(site.plan(FILE, RESTORE)).filter((id) => id.includes('swap'));
    expect(swaps()).toEqual(['cp2/swap-data', 'cp3/swap-data']);
    expect(codes(site.plan(FILE))).toEqual(['restore-unfinished']);
    for (const { name } of peers) site.alter(name, { generation: 7, restore: begun({ phase: 'settling', peers }) });
    expect(swaps()).toEqual([]);
    expect(ids(site.plan(FILE))).toContain('end-restore');
  });

  it('makes the first control plane on blank hosts, and plans the rest afterwards', () => {
    const plan = withBackup(new Site()).plan(FILE, RESTORE);
    expect([
      plan.continues,
      inOrder(plan, ['cp1/claim', 'cp1/note-restore', 'cp1/send-snapshot', 'cp1/init', 'restored']),
    ]).toEqual([true, true]);
    expect(ids(plan).filter((id) => id.endsWith('/join'))).toEqual([]);
  });

  it('lets no apply make an empty cluster on the hosts that it has claimed', () => {
    const site = new Site().alter('cp1', { record: Site.converged(FILE).facts('cp1').record });
    site.alter('cp1', { restore: begun({ phase: 'replacing', rebuild: true, peers: [] }) });
    expect(codes(site.plan(FILE))).toEqual(['restore-unfinished']);
  });

  it('warns that a dedicated etcd which outlived its control planes goes back too', () => {
    const file = fileOf('cp1 e1');
    expect(warningCodes(withBackup(Site.converged(file).wipe('cp1'), file).plan(file, RESTORE))).toContain(
      'etcd-data-replaced',
    );
  });

  it.each([
    ['another cluster of the same name', Site.converged(FILE), FILE, { clusterId: 'two' }, 'backup-foreign'],
    ['another name, on blank hosts', new Site(), fileOf('cp1', { name: 'other' }), {}, 'backup-foreign'],
    ['a later Kubernetes', Site.converged(FILE), fileOf('cp1', at('1.34.3')), {}, 'backup-mismatch'],
    ['another version, on blank hosts', new Site(), fileOf('cp1', at('1.32.3')), {}, 'backup-mismatch'],
    [
      'a key that no host has',
      Site.converged(FILE),
      fileOf('cp1', { kubernetes: { encryption: {} } }),
      {},
      'backup-mismatch',
    ],
    ['a control plane that does not answer', Site.converged(FILE).stop('cp2'), FILE, {}, 'host-unreachable'],
  ])('is refused for %s', (_, site, source, changes, code) => {
    expect(codes(withBackup(site, source, changes).plan(FILE, RESTORE))).toEqual([code]);
  });

  it.each([RESTORE, { action: 'recover', lost: [] }])('leaves an external etcd alone: $action', (intent) => {
    const file = fileOf('cp1', EXTERNAL);
    expect(codes(withBackup(Site.converged(file), file).plan(file, intent))).toEqual(['etcd-external']);
  });
});

describe('a recovery', () => {
  const NAMES = numbered('cp', 5);
  const file = fileOf([...NAMES, 'w1']);

  it('runs only when a majority is silent and exactly those are named, and then copies the most advanced survivor', () => {
    let planned = 0;
    fc.assert(
      fc.property(
        fc.subarray(NAMES),
        fc.option(fc.subarray(NAMES)),
        fc.array(fc.integer({ min: 1, max: 999 }), { minLength: 5, maxLength: 5 }),
        (down, named, counts) => {
          const site = Site.converged(file).stop(...down);
          const applied = new Map(NAMES.flatMap((name, index) => (down.includes(name) ? [] : [[name, counts[index]]])));
          site.etcd.applied = applied;
          const lost = named ?? down;
          const plan = site.plan(file, { action: 'recover', lost });
          const allowed = down.length >= 3 && down.length < 5 && lost.join() === down.join();
          expect(plan.problems.length === 0).toBe(allowed);
          if (!allowed) return;
          planned += 1;
          const source = plan.steps.find(({ id }) => id.endsWith('/copy-data')).host;
          expect(applied.get(source)).toBe(Math.max(...applied.values()));
          expect(changedHosts(plan).filter((host) => down.includes(host))).toEqual([]);
        },
      ),
      { seed: 1, numRuns: 200, examples: [[['cp1', 'cp2', 'cp4'], null, [9, 9, 1, 9, 5]]] },
    );
    expect(planned).toBeGreaterThan(3);
  });

  it('is what a plan asks for when the quorum is lost', () => {
    expect(Site.converged(FILE).stop('cp1', 'cp3').plan(FILE).problems[0]).toMatchObject({
      code: 'etcd-quorum-lost',
      next: expect.stringContaining('etcd recover cp1 cp3'),
    });
  });

  it('takes an open etcd port for a host that is alive', () => {
    const site = Site.converged(FILE).stop('cp1', 'cp3');
    site.member('cp3').health = 'unhealthy';
    expect(codes(site.plan(FILE, { action: 'recover', lost: ['cp1', 'cp3'] }))).toEqual(['host-not-lost']);
  });

  it('starts a stopped survivor before it compares, and takes the lost out of the proxies before the API is back', () => {
    const site = Site.converged(FILE).stop('cp1', 'cp3');
    const plan = () => site.plan(FILE, { action: 'recover', lost: ['cp1', 'cp3'] });
    expect(ids(plan())).toEqual(['cp2/wake-etcd']);
    site.etcd.applied = new Map([['cp2', 5]]);
    expect(before(plan(), 'cp2/start-api')).toContain('w1/api-proxy');
  });

  it('is not outvoted by the lost hosts when they come back', () => {
    const { problems } = Site.converged(FILE).alter('cp2', { generation: 7 }).plan(FILE);
    expect(problems.map(({ code, host }) => `${code} ${host}`)).toEqual(['etcd-superseded cp1', 'etcd-superseded cp3']);
  });
});

it('asks for a backup password that cannot be read only of a plan that saves data', () => {
  const site = Site.converged(FILE);
  site.localFiles = { ...site.localFiles, backupPassword: { code: 'secret-missing', message: '' } };
  const plans = [
    site.plan(FILE),
    site.plan(fileOf('cp1 cp2 cp3 w1', at('1.34.3'))),
    site.plan(FILE, { action: 'reset' }),
  ];
  expect(plans.map(codes)).toEqual([[], ['secret-missing'], ['secret-missing']]);
});

it('refuses an action that does not exist', async () => {
  await expect(preview(clusterWith({}), { action: 'aply' })).rejects.toThrow('There is no action "aply".');
});

describe('a backup schedule', () => {
  const scheduled = (backup) => fileOf('cp1 cp2 w1', { etcd: { backup } });

  it('goes on each control plane, restarts nothing, and shows no password', () => {
    const site = Site.converged(fileOf('cp1 cp2 w1'));
    site.localFiles = { ...site.localFiles, schedulePassword: 'swordfish' };
    const plan = site.plan(scheduled({ schedule: 'daily', password: 'swordfish' }));
    expect([changedHosts(plan), stepOf(plan, 'cp2/backup').restarts]).toEqual([['cp1', 'cp2'], undefined]);
    expect(JSON.stringify(plan.steps)).not.toContain('swordfish');
  });

  it.each([{ schedule: '0 3 * * *' }, { schedule: 'daily\nUnit=other' }, { keep: 0 }, { directory: '/a/../etc' }])(
    'refuses %o',
    (backup) => {
      expect(() => scheduled(backup)).toThrow(Object.keys(backup)[0]);
    },
  );

  it('does not write where a reset deletes', () => {
    expect(codes(new Site().plan(scheduled({ schedule: 'daily', directory: '/var/lib/etcd/saved' })))).toEqual([
      'etcd-settings',
    ]);
  });
});
