import { readFileSync, writeFileSync } from 'node:fs';
import { beforeEach, describe, expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { openBackup } from '../../src/backup/read.js';
import type { OperationSpec, OperationStatus } from '../../src/operator/resources/schema.js';
import { cluster, configMap, NAMESPACE, operation, playbook, ref, secret, shell, stepsOf } from '../support/kubean.js';
import { eventually, useRig } from '../support/rig.js';

// cp1 is the management cluster. Its Jobs make a second cluster of spare1 and spare2.
const rig = useRig({ controlPlanes: 1, workers: 0, spare: 2, kubernetes: ['1.33.4', '1.34.3'] });

const BUSYBOX = 'docker.io/library/busybox:lab';
/** Neither this nor the next is in the lab's registry. */
const KUBEAN_IMAGE = 'docker.io/kubean-io/spray-job:v0.37.0';
const ABSENT_IMAGE = 'docker.io/library/absent:1';
const BACKUP_PASSWORD = 'a long phrase for the backup';
const CHECK = shell('kubectl get cs');
/** So that several Jobs fit on the one small node. */
const SMALL = { requests: { cpu: '50m' }, limits: { memory: '1Gi' } };
let image = '';

const kubectl = (args: string) => rig.kubectl(`-n ${NAMESPACE} ${args}`);
const get = async (what: string) => JSON.parse((await kubectl(`get ${what} --ignore-not-found -o json`)) || 'null');
const statusOf = async (name: string): Promise<OperationStatus> => (await get(`clusteroperation ${name}`)).status ?? {};
const onSecond = (args: string) => rig.on('spare1', `kubectl --kubeconfig /etc/kubernetes/admin.conf ${args}`);
const versions = () =>
  onSecond(`get nodes -o jsonpath='{range .items[*]}{.metadata.name}={.status.nodeInfo.kubeletVersion} {end}'`);

function submit(name: string, spec: Omit<OperationSpec, 'cluster'>, target = 'second') {
  return rig.create(operation(name, { cluster: target, image: KUBEAN_IMAGE, resources: SMALL, ...spec }));
}

async function ending(name: string, expected: 'Succeeded' | 'Failed') {
  await expect
    .poll(async () => (await statusOf(name)).status, { timeout: 480_000, interval: 2000 })
    .toMatch(/Succeeded|Failed/);
  const status = await statusOf(name);
  expect(status.status, stringify(status)).toBe(expected);
  return status;
}

/** The Job's last condition, and the phase of each of its pods. */
async function jobAndPods(name: string) {
  const [job, pods] = [await get(`job kubean-${name}-job`), await get(`pods -l job-name=kubean-${name}-job`)];
  const phases = (pods?.items ?? []).map((pod: { status: { phase: string } }) => pod.status.phase);
  return [job.status.conditions.at(-1).type, ...phases];
}

function inputs(nodes: string[], version: string) {
  const group = (names: string[]) => ({ hosts: Object.fromEntries(names.map((name) => [name, null])) });
  const hosts = Object.fromEntries(nodes.map((name) => [name, { ansible_host: rig.address(name) }]));
  const children = { kube_control_plane: group(['spare1']), etcd: group(['spare1']), kube_node: group(nodes) };
  const { versions, artifacts, preflight, network, kubernetes } = rig.spec as Record<string, Record<string, unknown>>;
  const kubewright = { versions, artifacts, preflight, network, kubernetes: { kubeProxy: kubernetes!.kubeProxy } };
  const variables = { kube_version: version, etcd_deployment_type: 'kubeadm', kubewright };
  return rig.create(
    configMap('hosts', { 'hosts.yml': stringify({ all: { hosts, children } }) }),
    configMap('vars', { 'group_vars.yml': stringify(variables) }),
  );
}

async function killLeader() {
  const holder: string = (await get('lease kubewright-operator')).spec.holderIdentity;
  const pod = holder.split('_')[0];
  const killed = await rig.on(
    'cp1',
    `for pid in $(pgrep -x node); do if grep -qzx HOSTNAME=${pod} /proc/$pid/environ; then kill -9 $pid; echo $pid; fi; done`,
  );
  expect(killed).toMatch(/^\d+$/);
  return holder;
}

beforeEach(({ onTestFailed }) =>
  onTestFailed(async () => {
    const logs = 'logs --all-containers --prefix --ignore-errors --tail=25 -l';
    for (const args of [
      'get clusteroperations,jobs,pods -o wide',
      'get events --field-selector type=Warning',
      `${logs} app.kubernetes.io/name=kubewright-operator`,
      `${logs} kubewright.io/part=job`,
    ]) {
      const { stdout, stderr } = await rig.ssh(
        'cp1',
        `kubectl --kubeconfig /etc/kubernetes/admin.conf -n ${NAMESPACE} ${args}`,
      );
      console.log(stdout, stderr);
    }
  }),
);

describe('the operator, as pods of a lab cluster', () => {
  it('starts from its manifests', async () => {
    const [built] = await Promise.all([rig.kubewright(['lab', 'image', '--dir', '.']), rig.succeed(['apply'])]);
    expect(built.exitCode, built.all).toBe(0);
    image = built.stdout;
    const { stdout } = await rig.kubewright(['operator', 'manifests', '--image', image, '--start-timeout', '60']);
    await rig.kubectl('apply -f -', stdout);
    await kubectl('rollout status deployment kubewright-operator --timeout=120s');

    await rig.on('cp1', 'install -d -o 65532 /srv/backups');
    const storage = { accessModes: ['ReadWriteOnce'], storageClassName: '' };
    const refs = { hostsConfRef: ref('hosts'), varsConfRef: ref('vars'), sshAuthRef: ref('key') };
    await inputs(['spare1'], '1.33.4');
    await rig.create(
      secret('key', { 'ssh-privatekey': readFileSync(rig.lab.keyFile, 'utf8').trim() }),
      secret('backup', { password: BACKUP_PASSWORD }),
      {
        apiVersion: 'v1',
        kind: 'PersistentVolume',
        metadata: { name: 'backups' },
        spec: { ...storage, capacity: { storage: '1Gi' }, hostPath: { path: '/srv/backups' } },
      },
      {
        apiVersion: 'v1',
        kind: 'PersistentVolumeClaim',
        metadata: ref('backups'),
        spec: { ...storage, resources: { requests: { storage: '1Gi' } } },
      },
      cluster('second', { ...refs, backup: { claimName: 'backups', passwordRef: ref('backup') } }),
      ...['a', 'b', 'c'].map((name) => cluster(name, refs)),
    );
  });

  it('installs through the death of its leader, and says that only the check after it failed', async () => {
    const unit = '[Service]\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target\n';
    await rig.on('spare1', 'cat >/etc/systemd/system/firewalld.service && systemctl enable --now firewalld', unit);
    await submit('install', {
      ...playbook('cluster.yml'),
      image: BUSYBOX,
      preHook: ['ping.yml', 'disable-firewalld.yml', 'remove-pkgs.yml', 'precheck.yml'].map((name) => playbook(name)),
      postHook: [playbook('kubeconfig.yml'), playbook('cluster-info.yml'), CHECK],
    });
    await eventually(async () => stringify(await statusOf('install'))).toMatch(
      /message: "?Running cluster\.yml: |Failed/,
    );
    const dead = await killLeader();

    const status = await ending('install', 'Failed');
    expect(status.message).toMatch(
      /^The hook post-3 \(shell\) failed: .*kubectl: not found.* cluster\.yml itself succeeded\.$/,
    );
    expect(status.steps?.filter((step) => step.status !== 'Succeeded').map(({ name }) => name)).toEqual(['post-3']);
    expect((await get('lease kubewright-operator')).spec.holderIdentity).not.toBe(dead);
    expect((await get('jobs')).items).toHaveLength(1);
    expect(await jobAndPods('install')).toEqual(['Failed', 'Failed']);
    expect(await versions()).toBe('spare1=v1.33.4 ');
    expect((await rig.ssh('spare1', 'systemctl is-active firewalld')).stdout).toBe('inactive');

    const { config } = (await get('configmap second-kubeconf')).data;
    expect(Buffer.from((await get('secret second-kubeconf')).data.config, 'base64').toString()).toBe(config);
    expect(
      await rig.on('cp1', 'cat >/root/second && kubectl --kubeconfig /root/second get nodes -o name', config),
    ).toBe('node/spare1');
    expect((await get('cluster.kubean.io second')).spec).toMatchObject({
      kubeconfRef: ref('second-kubeconf'),
      preCheckRef: ref('second-precheck-result'),
    });
    expect(await kubectl('logs job/kubean-install-job')).not.toContain(parse(config).users[0].user['client-key-data']);
  });

  it('scales, then upgrades, each from the inputs that it was created with', async () => {
    await inputs(['spare1', 'spare2'], '1.33.4');
    await submit('scale', playbook('scale.yml', '--limit=spare2'));
    await eventually(async () => (await statusOf('scale')).inputsRef).toBeDefined();
    await inputs(['spare1', 'spare2'], '1.34.3');
    await submit('upgrade', playbook('upgrade-cluster.yml'));
    // These take mostly waiting, so they go on beside the upgrade.
    await submit('no-image', { ...shell('true'), image: ABSENT_IMAGE }, 'a');
    await submit(
      'excused',
      {
        ...playbook('facts.yml'),
        image: ABSENT_IMAGE,
        postHook: [{ ...CHECK, onFailure: 'Warn' }, playbook('facts.yml')],
      },
      'b',
    );
    await submit('slow', { ...shell('sleep 600'), image: BUSYBOX, activeDeadlineSeconds: 20 }, 'c');

    const [scale, upgrade] = [await ending('scale', 'Succeeded'), await ending('upgrade', 'Succeeded')];
    expect(Date.parse(upgrade.startTime!)).toBeGreaterThanOrEqual(Date.parse(scale.endTime!));
    expect(await jobAndPods('upgrade')).toEqual(['Complete', 'Succeeded']);
    expect(await versions()).toBe('spare1=v1.34.3 spare2=v1.34.3 ');
    expect(await rig.on('cp1', 'ls /srv/backups/second/snapshots')).toMatch(/\.db$/m);
  });

  it('ends operations with an image that cannot be pulled, a deadline or a deleted Job', async () => {
    expect((await ending('no-image', 'Failed')).error?.code).toBe('image-unavailable');
    expect(await jobAndPods('no-image')).toEqual(['Failed']);
    const excused = await ending('excused', 'Succeeded');
    expect(stepsOf(excused)).toBe('action:Succeeded post-1:Failed post-2:Succeeded');
    expect(excused.warnings?.[0]?.message).toMatch(/post-1.*cannot be pulled.*absent/);
    expect((await ending('slow', 'Failed')).error?.code).toBe('deadline-exceeded');

    await rig.create(
      configMap('scripts', {
        'look.sh': 'set -e\ngrep spare1 /conf/hosts.yml\nstat -c key=%a /auth/ssh-privatekey\nsleep 600',
      }),
    );
    await submit(
      'deleted',
      { ...shell('look.sh'), actionSource: 'configmap', actionSourceRef: ref('scripts'), image: BUSYBOX },
      'c',
    );
    await eventually(async () => stepsOf(await statusOf('deleted'))).toMatch(/Running|Failed/);
    await eventually(() => kubectl('logs job/kubean-deleted-job'), 20_000).toContain('key=600');
    await kubectl('delete job kubean-deleted-job');
    expect((await ending('deleted', 'Failed')).error?.code).toBe('job-deleted');
  });

  it('renews certificates and stores a kubeconfig with the new one, then saves an encrypted backup', async () => {
    const stored = async () => (await get('secret second-kubeconf')).data.config;
    const certificate = () => rig.on('spare1', 'cat /etc/kubernetes/pki/apiserver.crt');
    const before = [await stored(), await certificate()];
    await submit('renew', { ...playbook('renew-certs.yml'), postHook: [playbook('backup.yml')] });
    const { steps } = await ending('renew', 'Succeeded');
    expect(await stored()).not.toBe(before[0]);
    expect(await certificate()).not.toBe(before[1]);
    const file = `/srv${/\/backups\/second\/renew-\w+\.backup/.exec(steps![1]!.message!)![0]}`;
    writeFileSync(rig.path('saved.backup'), await rig.on('cp1', `base64 ${file}`), 'base64');
    const open = (password?: string) =>
      openBackup(rig.path('saved.backup'), { password: () => password, prefix: '/registry' });
    await expect(open()).rejects.toMatchObject({ problem: { code: 'backup-password' } });
    expect((await open(BACKUP_PASSWORD)).authority.trim()).toBe(
      await rig.on('spare1', 'cat /etc/kubernetes/pki/ca.crt'),
    );
  });

  it('reads a cluster file in place of an inventory', async () => {
    const hosts = [{ name: 'spare1', address: rig.address('spare1'), roles: ['control-plane', 'worker'] }];
    const file = { name: 'second', kubernetes: { version: '1.34.3' }, hosts };
    await rig.create(
      configMap('native', { 'cluster.yaml': stringify(file) }),
      cluster('native', { hostsConfRef: ref('native'), sshAuthRef: ref('key') }),
    );
    await submit('native', playbook('ping.yml'), 'native');
    expect((await ending('native', 'Succeeded')).steps?.[0]?.message).toBe('All hosts answer (1).');
  });

  it('refuses a host whose key differs from the one that an earlier Job saw', async () => {
    const remembered: string = (await get('configmap kubewright-second-host-keys')).data.known_hosts;
    const [first, second] = [rig.address('spare1'), rig.address('spare2')];
    expect(
      remembered
        .trim()
        .split('\n')
        .map((line) => line.split(' ')[0]),
    ).toEqual([first, second]);
    await rig.create(
      configMap('kubewright-a-host-keys', { known_hosts: remembered.split('\n')[0]!.replace(first, second) }),
    );
    await submit('changed-key', playbook('ping.yml'), 'a');
    expect((await ending('changed-key', 'Failed')).error).toMatchObject({ code: 'host-key-changed', host: 'spare2' });
  });

  it('resets, and a check that then lacks kubectl only warns', async () => {
    const login = `ssh -i /auth/ssh-privatekey -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null root@${rig.address('spare1')}`;
    await submit('reset', {
      ...playbook('reset.yml'),
      image,
      postHook: [playbook('cluster-info.yml'), CHECK, shell(`${login} kubectl get cs`)],
    });
    const status = await ending('reset', 'Succeeded');
    expect(stepsOf(status)).toBe('action:Succeeded post-1:Skipped post-2:Failed post-3:Failed');
    expect(status.warnings?.filter(({ code }) => code === 'hook-failed').map(({ message }) => message)).toEqual([
      expect.stringMatching(/^The hook post-2 \(shell\) failed: Exit status 127: .*kubectl: not found/),
      expect.stringMatching(/^The hook post-3 \(shell\) failed: Exit status 127: .*kubectl: command not found/),
    ]);
    expect(await jobAndPods('reset')).toEqual(['Complete', 'Succeeded']);
    for (const host of ['spare1', 'spare2'])
      expect((await rig.ssh(host, 'test -e /var/lib/kubewright')).exitCode).toBe(1);
    expect([await get('secret second-kubeconf'), await get('configmap second-kubeconf')]).toEqual([null, null]);
    expect((await get('cluster.kubean.io second')).spec.kubeconfRef).toBeUndefined();
    console.log(await kubectl('get clusters.kubean.io,clusteroperations'));
  });

  it("replaces a host's package repositories, and puts them back", async () => {
    const sources = () => rig.on('spare2', 'cd /etc/apt && grep -r . sources.list* | sort');
    const before = await sources();
    const line = /deb .*/.exec(before)![0];
    await submit('repo', playbook('enable-repo.yml', `-l spare2 -e '${JSON.stringify({ repo_list: [line] })}'`));
    await ending('repo', 'Succeeded');
    expect(await sources()).toContain(`sources.list.d/extension.list:${line}`);
    await submit('repo-undo', playbook('enable-repo.yml', '-l spare2 -e undo=true'));
    await ending('repo-undo', 'Succeeded');
    expect(await sources()).toBe(before);
  });

  it("leaves the user's ConfigMaps and Secrets when the Clusters are deleted", async () => {
    await kubectl('delete clusters.kubean.io --all');
    await eventually(() => kubectl('get clusteroperations,jobs,configmaps,secrets -o name')).toBe(
      [
        'configmap/hosts',
        'configmap/kube-root-ca.crt',
        'configmap/native',
        'configmap/scripts',
        'configmap/vars',
        'secret/backup',
        'secret/key',
      ].join('\n'),
    );
  });
});
