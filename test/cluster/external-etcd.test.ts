import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, it } from 'vitest';
import { useRig } from '../support/rig.js';

const rig = useRig({ controlPlanes: 1, workers: 0, spare: 1 });
const TLS = '--cacert /srv/ca.crt --cert /srv/etcd.crt --key /srv/etcd.key';
const etcdctl = (args: string) => rig.on('cp1', `/srv/etcdctl --endpoints ${rig.address('cp1')}:2379 ${TLS} ${args}`);
const count = async (prefix: string) =>
  Number(/"Count" : (\d+)/.exec(await etcdctl(`get --prefix ${prefix} --count-only -w fields`))![1]);
const refusal = async (...args: string[]) => {
  const { exitCode, error } = await rig.change(args);
  expect(exitCode).toBe(2);
  return error!;
};

/** An etcd with its own CA, on the control plane's own machine and in the usual data directory. */
async function installEtcd() {
  const address = rig.address('cp1');
  const archive = join(
    rig.lab.mirror.directory,
    'github.com/etcd-io/etcd/releases/download/v3.5.16',
    `etcd-v3.5.16-linux-amd64.tar.gz`,
  );
  await execa('ssh', ['-F', rig.lab.sshConfig, 'cp1', 'tar xz -C /srv --strip-components=1'], {
    input: readFileSync(archive),
  });
  const request = 'openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes';
  await rig.on(
    'cp1',
    `cd /srv && ${request} -subj /CN=ca -keyout ca.key -out ca.crt &&
    ${request} -subj /CN=etcd -CA ca.crt -CAkey ca.key -addext subjectAltName=IP:${address} -keyout etcd.key -out etcd.crt &&
    systemd-run -q -u their-etcd -p Type=notify /srv/etcd --data-dir /var/lib/etcd --listen-client-urls https://${address}:2379 \
      --advertise-client-urls https://${address}:2379 --client-cert-auth --trusted-ca-file /srv/ca.crt --cert-file /srv/etcd.crt --key-file /srv/etcd.key`,
  );
  for (const name of ['ca.crt', 'etcd.crt', 'etcd.key'])
    writeFileSync(join(rig.lab.directory, name), `${await rig.on('cp1', `cat /srv/${name}`)}\n`);
  rig.edit({
    etcd: {
      mode: 'external',
      endpoints: [`https://${address}:2379`],
      caFile: 'ca.crt',
      certFile: 'etcd.crt',
      keyFile: 'etcd.key',
    },
  });
}

describe("a cluster on someone else's etcd, behind its own load balancer", () => {
  it('installs, and takes its own half-finished install for no old data', async () => {
    await installEtcd();
    await etcdctl('put /registry-other/pods/a 1');
    await etcdctl('put /calico/a 1');
    const balancer = `global\nmaxconn 200\nlisten api\nbind :8443\ntimeout connect 1s\ntimeout client 1h\ntimeout server 1h\nserver cp1 ${rig.address('cp1')}:6443\n`;
    await rig.on(
      'spare1',
      'apt-get install -qy haproxy && cat >/etc/haproxy/haproxy.cfg && systemctl restart haproxy',
      balancer,
    );
    rig.edit({ kubernetes: { endpoint: `${rig.address('spare1')}:8443`, encryption: {}, keyAlgorithm: 'RSA-2048' } });

    const run = rig.start(['apply']);
    await run.reaches(/^cp1\/init$/);
    await expect.poll(() => count('/registry/'), { timeout: 120_000, interval: 200 }).toBeGreaterThan(0);
    run.child.kill('SIGKILL');
    await rig.on('cp1', 'pkill -x kubeadm');
    expect((await rig.succeed(['apply'])).done).toContain('cp1/init');
    expect((await rig.kubewright(['kubeconfig'])).stdout).toContain(`server: https://${rig.address('spare1')}:8443`);
    expect(await rig.on('cp1', 'command -v haproxy; true')).toBe('');
    expect(await rig.on('cp1', 'openssl x509 -noout -text -in /etc/kubernetes/pki/ca.crt')).toContain('rsaEncryption');
    await rig.expectConverged();
  });

  it('moves to a new encryption key, with auditing and a new certificate name, and keeps the old key', async () => {
    await rig.kubectl('create secret generic old-object --from-literal=a=plain-words');
    const stored = () => etcdctl('get /registry/secrets/default/old-object --print-value-only | head -c 40');
    expect(await stored()).toContain('k8s:enc:secretbox:v1:key1:');
    rig.edit({ kubernetes: { encryption: { key: 'second' }, audit: {}, certificateNames: ['api.example.test'] } });
    const { steps } = await rig.plan();
    expect(steps.filter(({ restarts }) => restarts).map(({ id, restarts }) => [id, restarts])).toEqual([
      ['cp1/read-key', ['kube-apiserver']],
      ['cp1/control-plane', ['kube-apiserver']],
    ]);
    await rig.succeed(['apply']);
    expect(await stored()).toContain('k8s:enc:secretbox:v1:second:');
    expect(await rig.on('cp1', 'grep -c \'"secret"\' /etc/kubewright/apiserver/encryption.json')).toBe('2');
    expect(await rig.on('cp1', 'grep -c old-object /var/log/kubernetes/audit/audit.log')).not.toBe('0');
    expect(await rig.kubectl('--tls-server-name api.example.test get secret old-object -o name')).toBe(
      'secret/old-object',
    );
    await rig.expectConverged();
  });

  it('shows an edited manifest as drift, and brings the API back from it', async () => {
    await rig.on(
      'cp1',
      "sed -i 's/--allow-privileged=true/--allow-privileged=perhaps/' /etc/kubernetes/manifests/kube-apiserver.yaml; timeout 60 tail --pid $(pgrep -x kube-apiserver) -f /dev/null",
    );
    expect((await rig.plan()).steps).toMatchObject([
      { host: 'cp1', diff: expect.stringContaining('-    - --allow-privileged=perhaps') },
    ]);
    await rig.succeed(['apply']);
    await rig.expectConverged();
  });

  it('wipes no prefix that an API server is using', async () => {
    const elsewhere = `hosts=[{name: spare1, address: ${rig.address('spare1')}, roles: [control-plane]}]`;
    expect((await refusal('apply', '--wipe-etcd', '--set', elsewhere)).code).toBe('etcd-in-use');
  });

  it('leaves the data on reset and says so, and then refuses to build on it', async () => {
    const { exitCode, all } = await rig.kubewright(['reset', '--yes']);
    expect([exitCode, all]).toEqual([0, expect.stringContaining('stay in the external etcd')]);
    const error = await refusal('apply');
    expect(error).toMatchObject({ code: 'etcd-stale-data', next: expect.stringMatching(/--wipe-etcd.*prefix/) });
    expect(Math.abs(Number(/\d+/.exec(error.message)) - (await count('/registry/')))).toBeLessThanOrEqual(1);
    expect((await rig.plan('--set', 'etcd.prefix=/fresh')).problems).toEqual([]);
  });

  it('wipes neither everything nor a cluster nested in its prefix', async () => {
    for (const prefix of ['/', '""'])
      expect((await refusal('apply', '--wipe-etcd', '--set', `etcd.prefix=${prefix}`)).message).toContain(
        'etcd.prefix',
      );
    expect((await refusal('apply', '--wipe-etcd', '--set', 'etcd.prefix=/registry/pods')).code).toBe(
      'etcd-prefix-shared',
    );
    await etcdctl('put /registry/team/namespaces/kube-system 1');
    expect(await refusal('reset', '--wipe-etcd')).toMatchObject({
      code: 'etcd-prefix-shared',
      message: expect.stringContaining('/registry/team'),
    });
    await etcdctl('del /registry/team/namespaces/kube-system');
  });

  it('saves a snapshot, wipes its own prefix alone, and installs again with none of the old objects', async () => {
    const { notices } = await rig.succeed(['apply', '--wipe-etcd']);
    const snapshot = /snapshot to (.*)/.exec(notices.join('\n'))![1]!;
    expect(statSync(snapshot).mode & 0o777).toBe(0o600);
    await execa(
      'ssh',
      [
        '-F',
        rig.lab.sshConfig,
        'cp1',
        'cat >/tmp/snapshot.db && /srv/etcdutl snapshot restore /tmp/snapshot.db --data-dir /tmp/restored',
      ],
      { input: readFileSync(snapshot) },
    );
    expect(readFileSync(snapshot).includes('/registry/secrets/default/old-object')).toBe(true);
    expect(await rig.kubectl('get secrets -o name')).toBe('');

    await rig.succeed(['reset', '--wipe-etcd']);
    expect(await Promise.all(['/registry/', '/registry-other/', '/calico/'].map(count))).toEqual([0, 1, 1]);
  });
});
