import { readdirSync, writeFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { startHost, stopHost } from '../../src/lab/index.js';
import { deployServers, expectConnected, fetchFrom, type Server } from '../support/pod-traffic.js';
import { recoveryTools } from '../support/recovery.js';
import { eventually, useRig } from '../support/rig.js';

const rig = useRig({ controlPlanes: 2, workers: 1 });
const { refusal } = recoveryTools(rig);
const PASSWORD = { BACKUP_WORD: 'open-sesame' };
const set = (...settings: string[]) => settings.flatMap((setting) => ['--set', setting]);
let servers: Server[];

const runBarePod = async (node: string) => {
  const overrides = JSON.stringify({ spec: { nodeName: node, terminationGracePeriodSeconds: 0 } });
  await rig.kubectl(`run bare --image=busybox:lab --overrides='${overrides}' -- sleep 3600`);
  await rig.kubectl('wait --for=condition=Ready pod/bare --timeout=120s');
};

describe('the bridge network', () => {
  it('works behind a rule that rejects all forwarding', async () => {
    await rig.on('w1', 'iptables -A FORWARD -j REJECT --reject-with icmp-host-prohibited');
    rig.setHosts({ cp1: ['control-plane', 'worker'], w1: ['worker'] });
    await rig.succeed(['apply']);
    servers = await deployServers(rig);
    await expectConnected(rig, servers);
  });

  it('gets its routes and rules back after a link flap and a flush', async () => {
    const gateway = await rig.on('w1', "ip route show default | cut -d ' ' -f 3");
    await rig.on(
      'w1',
      `ip link set eth0 down; ip link set eth0 up; ip route replace default via ${gateway}; iptables -t nat -F KUBEWRIGHT-POSTROUTING`,
    );
    await eventually(() => fetchFrom(rig, servers[1]!, servers[0]!.address), 40_000).toBe('cp1');
    await eventually(() => rig.on('w1', 'iptables -t nat -S KUBEWRIGHT-POSTROUTING'), 40_000).toContain('MASQUERADE');
  });

  it('follows a Node that comes back with another range', async () => {
    const range = () => rig.kubectl('get node w1 -o jsonpath={.spec.podCIDR}');
    const before = await range();
    await rig.kubectl('delete node w1');
    await rig.succeed(['apply']);
    expect(await range()).not.toBe(before);
    await eventually(async () => (await deployServers(rig))[1]?.address).toContain(
      (await range()).replace(/0\/24$/, ''),
    );
    await expectConnected(rig, await deployServers(rig));
  });
});

describe('a change of settings', () => {
  it("is refused for containerd's root", async () => {
    expect(await refusal(['apply', ...set('containerd.config.root=/srv/containerd')])).toMatchObject({
      code: 'immutable-setting',
    });
  });

  it('drains for the static CPU manager, and deletes a bare pod only when allowed', async () => {
    await runBarePod('w1');
    const args = [
      'apply',
      '--limit',
      'w1',
      ...set('kubernetes.kubelet.config={cpuManagerPolicy: static, kubeReserved: {cpu: 200m}}'),
    ];
    expect(await refusal(args)).toMatchObject({ code: 'data-loss', evidence: ['default/bare on w1'] });
    const { all } = await rig.kubewright(['plan', ...args.slice(1), '--allow-data-loss']);
    expect(all).toContain('The pod default/bare on w1 is deleted, and nothing will re-create it.');
    await rig.succeed([...args, '--allow-data-loss']);
    expect(await rig.on('w1', 'cat /var/lib/kubelet/cpu_manager_state')).toContain('"policyName":"static"');
    await rig.succeed(['apply']);
    expect(await rig.on('w1', 'cat /var/lib/kubelet/cpu_manager_state')).toContain('"policyName":"none"');
  });

  it("gives a flag's dollars to the API server as they are written", async () => {
    await rig.succeed([
      'apply',
      ...set('kubernetes.apiServer.args={oidc-issuer-url: "https://127.0.0.1:1", oidc-client-id: "a$$b"}'),
    ]);
    expect(await rig.on('cp1', 'pgrep -a kube-apiserver')).toContain('--oidc-client-id=a$$b');
    await rig.succeed(['apply']);
  });

  it('is rolled back when the API server keeps stopping, long before the time-out', async () => {
    // A missing file would be refused before the change.
    await rig.on('cp1', 'echo nonsense >/etc/kubernetes/pki/policy.yaml');
    const { error } = await rig.change([
      'apply',
      ...set('kubernetes.apiServer.args.audit-policy-file=/etc/kubernetes/pki/policy.yaml', 'timeouts.ready=1h'),
    ]);
    expect(error?.next).toContain('rolled back and is healthy');
  });

  it('is rolled back when the API server would fail its probes', async () => {
    const config = {
      apiVersion: 'apiserver.config.k8s.io/v1beta1',
      kind: 'AuthenticationConfiguration',
      anonymous: { enabled: false },
    };
    await rig.on('cp1', 'cat >/etc/kubernetes/pki/authentication.json', JSON.stringify(config));
    const { error } = await rig.change([
      'apply',
      ...set('kubernetes.apiServer.args.authentication-config=/etc/kubernetes/pki/authentication.json'),
    ]);
    expect(error).toMatchObject({
      message: expect.stringContaining("the kubelet's probe"),
      next: expect.stringContaining('rolled back and is healthy'),
    });
    await rig.expectConverged();
  });
});

describe("an edit of kubeadm's ConfigMaps", () => {
  const edit = (name: string, expression: string) =>
    rig.kubectl(
      `-n kube-system get configmap ${name} -o yaml | sed '${expression}' | kubectl --kubeconfig /etc/kubernetes/admin.conf replace -f -`,
    );

  it('is named before it would be lost, and kept once the file has it', async () => {
    await edit('kube-proxy', 's/strictARP: false/strictARP: true/');
    await edit('kubelet-config', 's/^    kind: KubeletConfiguration/&\\n    maxPods: 90/');
    await rig.expectConverged();
    const change = set('kubernetes.kubeProxy.config.metricsBindAddress=127.0.0.1:10249');
    expect((await rig.plan(...change)).problems).toMatchObject([
      { code: 'edited-by-hand', evidence: ['maxPods: 90'] },
      { code: 'edited-by-hand', evidence: ['ipvs.strictARP: true'] },
    ]);
    rig.edit({
      kubernetes: { kubeProxy: { config: { ipvs: { strictARP: true } } }, kubelet: { config: { maxPods: 90 } } },
    });
    await rig.succeed(['apply']);
    expect(await rig.kubectl('-n kube-system get configmap kube-proxy -o yaml')).toContain('strictARP: true');
  });
});

describe('a removal', () => {
  it('does not strand a local volume unasked', async () => {
    const terms = [{ matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: ['w1'] }] }];
    await rig.create({
      ...{ apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name: 'local' } },
      spec: {
        ...{ capacity: { storage: '1Gi' }, accessModes: ['ReadWriteOnce'], local: { path: '/srv' } },
        claimRef: { namespace: 'default', name: 'data' },
        nodeAffinity: { required: { nodeSelectorTerms: terms } },
      },
    });
    expect(await refusal(['remove', 'w1'])).toMatchObject({
      code: 'data-loss',
      evidence: ['local (default/data) on w1'],
    });
    await rig.succeed(['remove', 'w1', '--allow-data-loss']);
  });

  it('is followed by a control plane that joins although it loses power on the way', async () => {
    rig.setHosts({ cp1: ['control-plane', 'worker'], cp2: ['control-plane'] });
    rig.edit({ etcd: { backup: { schedule: 'yearly', password: { env: 'BACKUP_WORD' } } } });
    Object.assign(rig.env, PASSWORD);
    const run = rig.start(['apply']);
    await run.reaches(/^cp2\/join$/);
    await rig.on('cp2', 'timeout 60 sh -c "until [ -f /etc/kubernetes/manifests/etcd.yaml ]; do sleep 0.1; done"');
    await stopHost(rig.lab.directory, 'cp2');
    await run.kill();
    await startHost(rig.lab.directory, 'cp2');
    await eventually(() => rig.on('cp2', 'pgrep -x kube-scheduler || true')).not.toBe('');
    await rig.succeed(['apply']);
    await rig.expectConverged();
  });

  it('knows a control plane that has lost its label, and gives the label back', async () => {
    await rig.kubectl('label node cp2 node-role.kubernetes.io/control-plane-');
    writeFileSync(
      `${rig.file}.short`,
      JSON.stringify({ ...rig.spec, hosts: (rig.spec.hosts as unknown[]).slice(0, 1) }),
    );
    expect((await rig.change(['reset', '-f', `${rig.file}.short`])).error).toMatchObject({
      code: 'control-plane-left',
    });
    expect((await rig.succeed(['apply'])).done).toEqual(['cp2/marks']);
    expect(await rig.kubectl('get nodes -l node-role.kubernetes.io/control-plane -o name')).toContain('cp2');
  });

  it("moves a control plane's backups to one that stays", async () => {
    const sums = (host: string) =>
      rig.on(host, "find /var/backups/kubewright -name '*-cp2-*' -exec sha256sum {} + 2>/dev/null | cut -c -64");
    await rig.on('cp2', 'systemctl start kubewright-backup.service');
    const saved = await sums('cp2');
    expect(saved).toHaveLength(64);
    await rig.succeed(['remove', 'cp2']);
    expect([await sums('cp1'), await sums('cp2')]).toEqual([saved, '']);
  });
});

it('a reset leaves an encrypted backup, from which the cluster comes back', async () => {
  rig.setHosts({ cp1: ['control-plane', 'worker'] });
  await rig.kubectl('create secret generic kept --from-literal=word=before');
  const { notices } = await rig.succeed(['reset']);
  expect(notices.join()).toContain('an encrypted backup');
  const [saved, ...others] = readdirSync(rig.path('state/snapshots'));
  expect(others).toEqual([]);
  await rig.succeed(['etcd', 'restore', rig.path(`state/snapshots/${saved}`)]);
  expect(atob(await rig.kubectl('get secret kept -o jsonpath={.data.word}'))).toBe('before');
});
