import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { startHost, stopHost, wipeHost } from '../../src/lab/index.js';
import { recoveryTools } from '../support/recovery.js';
import { eventually, useRig } from '../support/rig.js';
import { deployWeb, expectServiceReachable } from '../support/workloads.js';

const [CP, WORKER] = [['control-plane'], ['worker']];
const ALL = { cp1: CP, cp2: CP, cp3: CP, w1: WORKER };
const THREE = ['cp1 healthy', 'cp2 healthy', 'cp3 healthy'];
const PASSWORD = { KUBEWRIGHT_BACKUP_PASSWORD: "it's a $ecret" };

const rig = useRig({ controlPlanes: 3, workers: 1 });
const tools = recoveryTools(rig);
const { json, status, members, note, notes, secret, refusal, expectHealthy } = tools;
const wipe = (...hosts: string[]) => Promise.all(hosts.map((host) => wipeHost(rig.lab.directory, host)));
const revision = async () =>
  Number(JSON.parse(await rig.kubectl('get --raw /api/v1/namespaces')).metadata.resourceVersion);

describe('one control plane', () => {
  it('is backed up on a schedule that keeps the latest two', async () => {
    writeFileSync(rig.path('password'), `${PASSWORD.KUBEWRIGHT_BACKUP_PASSWORD}\n`);
    const backup = { schedule: '*:*:0/4', keep: 2, password: { file: rig.path('password') } };
    // A kubelet that rotated its certificate in time would never see it expire.
    const kubelet = { config: { rotateCertificates: false } };
    rig.edit({ kubernetes: { encryption: {}, kubelet }, etcd: { backup }, timeouts: { connect: '3s', ready: '150s' } });
    rig.setHosts({ cp1: CP, w1: WORKER });
    await rig.succeed(['apply']);
    await rig.kubectl('create secret generic kept --from-literal=word=swordfish');
    await note('note-first');
    const saved = async () => (await rig.ssh('cp1', 'ls /var/backups/kubewright')).stdout.match(/.+/g) ?? [];
    const before = await saved();
    await eventually(async () => (await saved()).filter((name) => !before.includes(name)).length).toBeGreaterThan(1);
    expect((await refusal(['apply', '--set', 'etcd.backup.schedule=nightly'])).code).toBe('invalid-value');
    rig.edit({ etcd: { backup: { schedule: 'yearly' } } });
    await rig.succeed(['apply']);
    await rig.on('cp1', 'systemctl start kubewright-backup');
    expect(await saved()).toHaveLength(2);
    const { lastBackup, problems } = await status();
    expect([lastBackup.host, problems]).toEqual(['cp1', []]);
    expect(await rig.on('cp1', `stat -c %a ${lastBackup.path}`)).toBe('600');
    writeFileSync(rig.path('scheduled'), Buffer.from(await rig.on('cp1', `base64 ${lastBackup.path}`), 'base64'));
    await rig.expectConverged();
  });

  it("is put back to the timer's backup while it runs, through a SIGKILL", async () => {
    await note('note-later');
    const before = await revision();
    await rig.killDuring(['etcd', 'restore', rig.path('scheduled')], /^cp1\/swap-data$/, 'cp1');
    await eventually(async () => (await refusal(['apply'])).code).toBe('restore-unfinished');
    await rig.succeed(['etcd', 'restore', rig.path('scheduled')]);
    expect([await notes(), await secret()]).toEqual([['note-first'], 'swordfish']);
    expect(await revision()).toBeGreaterThan(before + 1_000_000);
    expect(await rig.on('cp1', 'grep -rl note-later /var/lib/etcd')).toMatch(
      /^(\/var\/lib\/etcd\/before-restore-.*\n?)+$/,
    );
    await expectHealthy();
  });

  it('comes back from certificates that have expired, and then serves the new ones', async () => {
    expect((await json('certs', 'check')).exitCode).toBe(0);
    expect((await json('certs', 'check', '--days', '400')).exitCode).toBe(3);
    await rig.on('cp1', 'touch /etc/kubernetes/pki/empty.crt');
    expect((await json('certs', 'check')).exitCode).toBe(1);
    await rig.on('cp1', 'rm /etc/kubernetes/pki/empty.crt');
    await tools.letCertificatesExpire(100);
    const { exitCode, certificates } = await json('certs', 'check');
    expect(exitCode).toBe(1);
    expect(certificates).toContainEqual(
      expect.objectContaining({ host: 'w1', path: expect.stringContaining('kubelet-client'), state: 'expired' }),
    );
    expect((await status()).problems[0]).toMatchObject({
      code: 'certificate-expired',
      next: 'Run kubewright certs renew.',
    });
    expect((await rig.plan()).steps.map(({ id }) => id)).toContain('cp1/renew');

    await rig.succeed(['certs', 'renew']);
    expect(Object.values(await rig.nodes())).toEqual(Array(2).fill(expect.stringMatching(/^Ready /)));
    for (const port of [6443, 2379, 10250]) expect(await tools.servedDays('cp1', port)).toBe(365);
    expect((await json('certs', 'check')).exitCode).toBe(0);
    await deployWeb(rig, 'web', 1);
    await expectHealthy();
  });
});

describe('three control planes', () => {
  const file = () => rig.path('three.backup');

  it('refuses a backup that is cut short, altered, or locked with another password', async () => {
    rig.setHosts(ALL);
    await rig.succeed(['apply']);
    await rig.kubectl('label node w1 by=hand');
    await rig.succeed(['etcd', 'backup', '--to', file()], PASSWORD);
    expect(statSync(file()).mode & 0o777).toBe(0o600);
    const whole = readFileSync(file());
    expect(whole.includes('note-first')).toBe(false);
    const altered = Buffer.from(whole);
    altered[whole.length >> 1] ^= 1;
    for (const content of [whole.subarray(0, -4096), altered]) {
      writeFileSync(rig.path('damaged'), content);
      expect((await refusal(['etcd', 'restore', rig.path('damaged')])).code).toBe('backup-damaged');
    }
    expect((await refusal(['etcd', 'restore', file()], { KUBEWRIGHT_BACKUP_PASSWORD: 'other' })).code).toBe(
      'backup-password',
    );
  });

  it('has its objects back after every host was wiped, through a SIGKILL', async () => {
    const { clusterId } = await status();
    const ca = await rig.on('cp1', 'cat /etc/kubernetes/pki/ca.crt');
    await wipe(...Object.keys(ALL));
    await rig.killDuring(['etcd', 'restore', file()], /^cp1\/init$/, 'cp1');
    await rig.succeed(['etcd', 'restore', file()]);
    rig.admin = 'cp3';
    expect([await notes(), await secret()]).toEqual([['note-first'], 'swordfish']);
    expect(await rig.on('cp3', 'cat /etc/kubernetes/pki/ca.crt')).toBe(ca);
    expect(await rig.kubectl('get nodes -l by=hand -o name')).toBe('node/w1');
    expect([(await status()).clusterId, await members()]).toEqual([clusterId, THREE]);
    await expectServiceReachable(rig, 'web', 'w1');
    await expectHealthy();
  });

  it('is put back while all three run', async () => {
    await note('note-later');
    await rig.killDuring(['etcd', 'restore', file()], /^cp2\/start-etcd$/, 'cp2');
    await rig.succeed(['etcd', 'restore', file()]);
    expect([await notes(), await members()]).toEqual([['note-first'], THREE]);
    await expectHealthy();
  });

  it('goes on from the one survivor, with every write that it had applied', async () => {
    await stopHost(rig.lab.directory, 'cp1');
    // A write times out while the other two elect a leader, and may have gone through all the same.
    const write = 'kubectl --kubeconfig /etc/kubernetes/admin.conf create configmap note-last -n kube-node-lease 2>&1';
    await eventually(async () => (await rig.ssh('cp3', write)).stdout).toMatch(/created|already exists/);
    expect((await refusal(['etcd', 'recover', 'cp1'])).code).toBe('etcd-has-quorum');
    await stopHost(rig.lab.directory, 'cp2');
    const lost = { code: 'etcd-quorum-lost', next: expect.stringContaining('kubewright etcd recover cp1 cp2') };
    await eventually(async () => (await status()).problems[0]).toMatchObject(lost);
    expect((await rig.plan()).problems[0]).toMatchObject(lost);
    expect((await refusal(['etcd', 'recover', 'cp1'])).code).toBe('host-not-named');
    expect((await refusal(['etcd', 'recover', 'cp1', 'cp2', 'cp3'])).code).toBe('host-not-lost');

    await rig.killDuring(['etcd', 'recover', 'cp1', 'cp2'], /^cp3\/unpack$/, 'cp3');
    await rig.succeed(['etcd', 'recover', 'cp1', 'cp2']);
    expect([await notes(), await secret()]).toEqual([['note-first', 'note-last'], 'swordfish']);
    expect(await members()).toEqual(['cp3 healthy']);
  });

  it('keeps a lost host that comes back out, and grows back to three', async () => {
    await startHost(rig.lab.directory, 'cp2');
    await wipe('cp1');
    await eventually(async () => (await rig.ssh('cp2', 'pgrep -x etcd')).exitCode).toBe(0);
    expect(await members()).toEqual(['cp3 healthy']);
    expect(await refusal(['apply'])).toMatchObject({ code: 'etcd-superseded', host: 'cp2' });
    await rig.succeed(['remove', 'cp2']);
    await rig.succeed(['apply']);
    rig.admin = 'cp1';
    expect([await notes(), await members()]).toEqual([['note-first', 'note-last'], THREE]);
    await expectHealthy();
  });

  it('renews its certificates one control plane at a time', async () => {
    const { lines } = await rig.succeed(['certs', 'renew']);
    const restarts = lines.filter(({ id }) => /^cp.\/restart$/.test(id ?? '')).map(({ state }) => state);
    expect(restarts).toEqual(['started', 'done', 'started', 'done', 'started', 'done']);
    await expectHealthy();
  });

  it('is rebuilt without the nodes that ran CoreDNS, and sends no traffic to their pods', async () => {
    const nodesOf = async (selector: string) =>
      (await rig.kubectl(`get pods ${selector} -o jsonpath={..nodeName}`)).split(' ');
    await rig.kubectl('cordon cp2');
    await rig.kubectl('delete pods -n kube-system -l k8s-app=kube-dns --field-selector spec.nodeName=cp2');
    await rig.kubectl('rollout status -n kube-system deployment/coredns');
    await rig.kubectl('uncordon cp2');
    expect(await nodesOf('-n kube-system -l k8s-app=kube-dns')).not.toContain('cp2');
    const served = () => rig.kubectl('get endpointslices -l kubernetes.io/service-name=web -o jsonpath={..ready}');
    expect(await served()).toContain('true');
    await rig.succeed(['etcd', 'backup', '--to', rig.path('last.backup')], PASSWORD);

    await wipe(...Object.keys(ALL));
    rig.setHosts({ cp2: CP });
    await rig.succeed(['etcd', 'restore', rig.path('last.backup')]);
    rig.admin = 'cp2';
    expect(await nodesOf('-n kube-system -l k8s-app=kube-dns')).toEqual(['cp2', 'cp2']);
    expect(await served()).not.toContain('true');
  });
});
