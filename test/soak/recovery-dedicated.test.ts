import { readdirSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { stopHost, wipeHost } from '../../src/lab/index.js';
import { recoveryTools } from '../support/recovery.js';
import { eventually, useRig } from '../support/rig.js';

const HOSTS = { cp1: ['control-plane', 'worker'], spare1: ['etcd'], spare2: ['etcd'], spare3: ['etcd'] };
const THREE = ['spare1 healthy', 'spare2 healthy', 'spare3 healthy'];

const rig = useRig({ controlPlanes: 1, workers: 0, spare: 3 });
const tools = recoveryTools(rig);
const { status, members, note, notes, secret, refusal, expectHealthy } = tools;
const wipe = (...hosts: string[]) => Promise.all(hosts.map((host) => wipeHost(rig.lab.directory, host)));
const file = () => rig.path('dedicated.backup');

describe('a dedicated etcd', () => {
  it('is backed up, and put back while it runs', async () => {
    rig.edit({
      kubernetes: { encryption: {} },
      etcd: { mode: 'dedicated' },
      timeouts: { connect: '3s', ready: '150s' },
    });
    rig.setHosts(HOSTS);
    await rig.succeed(['apply']);
    await rig.kubectl('create secret generic kept --from-literal=word=swordfish');
    await note('note-first');
    await rig.succeed(['etcd', 'backup', '--to', file()]);
    await note('note-later');
    await rig.killDuring(['etcd', 'restore', file()], /^spare2\/swap-data$/, 'spare2');
    await rig.succeed(['etcd', 'restore', file()]);
    expect([await notes(), await members()]).toEqual([['note-first'], THREE]);
    await expectHealthy();
  });

  it('is rebuilt after every host was wiped', async () => {
    await wipe(...Object.keys(HOSTS));
    await rig.succeed(['etcd', 'restore', file()]);
    expect([await notes(), await secret(), await members()]).toEqual([['note-first'], 'swordfish', THREE]);
    await expectHealthy();
  });

  it('goes on from a survivor that is stopped, and grows back', async () => {
    await note('note-last');
    for (const host of ['spare1', 'spare2']) await stopHost(rig.lab.directory, host);
    await rig.on('spare3', 'systemctl kill -s KILL kubewright-etcd; systemctl stop kubewright-etcd');
    await eventually(async () => (await status()).problems[0]?.code).toBe('etcd-quorum-lost');
    await rig.succeed(['etcd', 'recover', 'spare1', rig.address('spare2')]);
    expect([await notes(), await members()]).toEqual([['note-first', 'note-last'], ['spare3 healthy']]);
    await wipe('spare1', 'spare2');
    await rig.succeed(['apply']);
    expect(await members()).toEqual(THREE);
    await expectHealthy();
  });

  it('comes back by a plain apply from certificates that have expired', async () => {
    await tools.letCertificatesExpire(60);
    await rig.succeed(['apply']);
    expect(await tools.servedDays('spare2', 2379)).toBe(365);
    await expectHealthy();
  });
});

describe('the snapshot that a wipe saved', () => {
  it('brings the objects back on blank hosts, also into a stacked etcd, given its keys', async () => {
    await rig.succeed(['reset', '--wipe-etcd']);
    const saved = (ending: string) =>
      rig.path(`state/snapshots/${readdirSync(rig.path('state/snapshots')).find((name) => name.endsWith(ending))}`);
    const restore = ['etcd', 'restore', saved('before-wipe.db')];
    rig.setHosts({ cp1: HOSTS.cp1 });
    rig.edit({ etcd: { mode: 'stacked' } });
    expect((await refusal(restore)).next).toContain('--encryption-keys');
    await rig.succeed([...restore, '--encryption-keys', saved('encryption.json')]);
    expect([await notes(), await secret()]).toEqual([['note-first', 'note-last'], 'swordfish']);
    await expectHealthy();
  });

  it("refuses the earlier cluster's backup on the new one", async () => {
    expect((await refusal(['etcd', 'restore', file()])).code).toBe('backup-foreign');
  });
});
