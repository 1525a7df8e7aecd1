import { readdirSync } from 'node:fs';
import { expect, it } from 'vitest';
import { deployServers, expectConnected } from '../support/pod-traffic.js';
import { recoveryTools } from '../support/recovery.js';
import { useRig } from '../support/rig.js';

const [CP, WORKER] = [['control-plane'], ['worker']];
const rig = useRig({ controlPlanes: 2, workers: 1, kubernetes: ['1.33.4', '1.34.3'] });
const { expectHealthy } = recoveryTools(rig);

it('an upgrade leaves an encrypted way back here and on the control plane', async () => {
  rig.env.BACKUP_WORD = 'open-sesame';
  rig.edit({ kubernetes: { version: '1.33.4' }, etcd: { backup: { password: { env: 'BACKUP_WORD' } } } });
  rig.setHosts({ cp1: [...CP, ...WORKER], w1: WORKER });
  await rig.succeed(['apply']);
  rig.edit({ kubernetes: { version: '1.34.3' } });
  await rig.succeed(['apply']);
  expect(readdirSync(rig.path('state/snapshots'))).toEqual([expect.stringMatching(/before-1.34.3.db.enc$/)]);
  const listing =
    'openssl enc -d -aes-256-cbc -pbkdf2 -iter 600000 -pass stdin -in /var/backups/kubewright/*.backup | tar t';
  expect(await rig.on('cp1', listing, 'open-sesame\n')).toMatch(/pki\/ca.key[^]*snapshot.db/);
});

it('a restore from before an upgrade, a removal and a join ends with a cluster that matches the hosts', async () => {
  await rig.succeed(['remove', 'w1']);
  rig.setHosts({ cp1: [...CP, ...WORKER], cp2: CP });
  await rig.succeed(['apply']);
  const [saved] = readdirSync(rig.path('state/snapshots'));
  const restore = ['etcd', 'restore', rig.path(`state/snapshots/${saved}`)];
  const { all } = await rig.kubewright(restore);
  for (const line of ['cp2: not in the backup', 'w1: removed since', 'Kubernetes 1.33.4 in the backup'])
    expect(all).toContain(line);
  await rig.succeed(restore);
  await rig.expectConverged();
  expect(await rig.nodes()).toEqual({ cp1: 'Ready v1.34.3', cp2: 'Ready v1.34.3' });
  expect(await rig.kubectl('get nodes -l node-role.kubernetes.io/control-plane -o name')).toContain('cp2');
  await expectConnected(rig, await deployServers(rig));
  await expectHealthy();
});

it('a control plane that leaves keeps neither backups nor the data from before the restore', async () => {
  rig.admin = 'cp2';
  await rig.succeed(['remove', 'cp1']);
  const kept = 'find /var/backups /var/lib/etcd -type f \\( -name "*-cp1-*" -o -name db \\) 2>/dev/null | sort';
  expect(await rig.on('cp1', kept)).toBe('');
  expect(await rig.on('cp2', kept)).toMatch(/removed\/\S+before-1.34.3.backup\n.*removed\/\S+before-restore-\d+.tar/);
});
