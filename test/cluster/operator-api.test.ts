import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { packageFile } from '../../src/base/paths.js';
import { base64 } from '../../src/base/shell.js';
import { ManagementConnection } from '../../src/operator/client/connection.js';
import { credentialsFrom } from '../../src/operator/client/credentials.js';
import type { Lease } from '../../src/operator/election.js';
import { decoded } from '../../src/operator/job/frozen.js';
import { CLUSTERS, OPERATIONS, ownerOf, pathIn } from '../../src/operator/resources/names.js';
import type { DataObject, ManagedCluster, Operation, OperationSpec } from '../../src/operator/resources/schema.js';
import { cluster, configMap, NAMESPACE, operation, playbook, ref, secret, shell, stepsOf } from '../support/kubean.js';
import { Bench, IMAGE, soon, type OperatorProcess } from '../support/operator-bench.js';
import { PretendPod, type FullJob } from '../support/pretend-node.js';

// The API server, RBAC, the operator and the Jobs' commands are real. The Job controller and the kubelet are played.
const bench = new Bench();
let operator: OperatorProcess;

const EXAMPLES = packageFile('../shared/data/kubean/examples');
const FLAGS = ['--parallel', '2', '--history', '3'];
const PASSWORD = 'correct-horse';
/** Nothing listens on the host's port. */
const HOSTS = `all:
  hosts:
    node1: { ansible_host: 127.0.0.1, ansible_port: 1, ip: 192.0.2.11, ansible_password: ${PASSWORD} }
  children:
    kube_control_plane: { hosts: { node1: } }
    kube_node: { hosts: { node1: } }
`;
const CHECK = shell('PATH=/nowhere kubectl get cs');
const LEASE = pathIn(NAMESPACE, 'leases', 'kubewright-operator');

const read = (resource: 'secrets' | 'configmaps', name: string) =>
  bench.kube.get<DataObject>(pathIn(NAMESPACE, resource, name));
const clusterNamed = async (name: string) => (await bench.kube.get<ManagedCluster>(`${CLUSTERS}/${name}`))!;
const jobNames = async () =>
  (await bench.kube.list<FullJob>(pathIn(NAMESPACE, 'jobs'))).map(({ metadata }) => metadata.name);

/** The Cluster is named by the operation's first word. */
async function submit(name: string, spec: Omit<OperationSpec, 'cluster'>, refs: object = {}) {
  const target = name.split('-')[0]!;
  if (!(await clusterNamed(target)))
    await bench.apply(cluster(target, { hostsConfRef: ref('hosts'), varsConfRef: ref('vars'), ...refs }));
  await bench.apply(operation(name, { cluster: target, image: 'registry.example.test/hooks:1', ...spec }));
}

async function run(name: string, spec: Omit<OperationSpec, 'cluster'>, pretended?: Parameters<PretendPod['run']>[0]) {
  await submit(name, spec);
  const pod = await PretendPod.of(bench, name);
  await pod.run(pretended);
  return pod;
}

async function restart(...flags: string[]) {
  expect((await operator.stop()).exitCode).toBe(0);
  operator = await (await bench.startOperator(...FLAGS, ...flags)).says('Leading');
}

beforeAll(async () => {
  await bench.up();
  await bench.apply(configMap('hosts', { 'hosts.yml': HOSTS }), configMap('vars', { 'group_vars.yml': '' }));
  operator = await (await bench.startOperator(...FLAGS)).says('Leading');
});
afterAll(() => bench.down());
beforeEach(({ onTestFailed }) => onTestFailed(() => console.log(operator.output.slice(-4000))));

describe('validation', () => {
  const dryRun = async (object: Parameters<Bench['collectionOf']>[0]) =>
    bench.kube.apply(await bench.collectionOf(object), object, { dryRun: 'All' });

  it("accepts Kubean's current examples, strictly", async ({ skip }) => {
    skip(!existsSync(EXAMPLES), "Kubean's examples are not beside the checkout");
    const files = readdirSync(EXAMPLES, { recursive: true, encoding: 'utf8' }).filter((name) =>
      /^(?!install-2022).*\.yml$/.test(name),
    );
    const objects = files.flatMap((name) =>
      parseAllDocuments(readFileSync(join(EXAMPLES, name), 'utf8')).map((each) => each.toJS()),
    );
    expect(objects.filter(({ kind }) => kind === 'ClusterOperation').length).toBeGreaterThanOrEqual(8);
    for (const object of objects) await dryRun(object);
  });

  it('accepts quantities of both kinds, and refuses a misspelled field', async () => {
    const spec = { ...playbook('cluster.yml'), cluster: 'any', resources: { limits: { cpu: 2, memory: '1Gi' } } };
    await dryRun(operation('typed', spec));
    await expect(dryRun(operation('typed', { ...spec, posthook: [] } as OperationSpec))).rejects.toThrow(/posthook/);
  });
});

describe('a check that lacks kubectl', () => {
  it('fails an install, whose status says that the install worked', async () => {
    const postHook = [playbook('kubeconfig.yml'), CHECK, shell('true')];
    await run(
      'shop-install',
      { ...playbook('cluster.yml'), postHook },
      { action: { kubeconfig: 'the-key' }, 'post-1': { configMap: true } },
    );
    const status = await bench.reaches('shop-install', 'Failed');
    expect(stepsOf(status)).toBe('action:Succeeded post-1:Succeeded post-2:Failed post-3:Skipped');
    expect(status.message).toMatch(
      /^The hook post-2 \(shell\) failed: Exit status 127: .*kubectl: .*not found\. cluster\.yml itself succeeded\.$/,
    );
    expect((await read('secrets', 'shop-kubeconf'))?.data).toEqual({ config: base64('the-key') });
    expect((await read('configmaps', 'shop-kubeconf'))?.data).toEqual({ config: 'the-key' });
    expect((await clusterNamed('shop')).spec.kubeconfRef).toEqual(ref('shop-kubeconf'));
    expect(JSON.stringify(status) + operator.output).not.toContain('the-key');
  });

  it('only warns after a reset, which takes the kubeconfig away', async () => {
    const postHook = [playbook('cluster-info.yml'), CHECK];
    const pod = await run(
      'shop-reset',
      { ...playbook('reset.yml'), postHook },
      { action: { kubeconfig: null, configMap: false } },
    );
    const status = await bench.reaches('shop-reset', 'Succeeded');
    expect(stepsOf(status)).toBe('action:Succeeded post-1:Skipped post-2:Failed');
    expect(status.warnings).toMatchObject([
      { code: 'hook-failed', step: 'post-2', message: expect.stringMatching(/post-2.*kubectl: .*not found/) },
    ]);
    expect(await bench.kube.get(pod.path)).toMatchObject({ status: { phase: 'Succeeded' } });
    expect([await read('secrets', 'shop-kubeconf'), await read('configmaps', 'shop-kubeconf')]).toEqual([
      undefined,
      undefined,
    ]);
    await soon(() => clusterNamed('shop')).toMatchObject({ status: { operation: 'shop-reset', status: 'Succeeded' } });
    expect((await clusterNamed('shop')).spec.kubeconfRef).toBeUndefined();
    const events = () =>
      bench.kube.list<{ reason: string }>(pathIn('default', 'events'), {
        fieldSelector: 'involvedObject.name=shop-reset',
      });
    await soon(async () =>
      (await events())
        .map(({ reason }) => reason)
        .sort()
        .join(' '),
    ).toBe('Queued Started StepFailed StepSkipped StepSucceeded Succeeded');
  });
});

describe('a Job', () => {
  it('runs the engine, and names the host or the line at fault', async () => {
    await run('real-ping', playbook('ping.yml'));
    expect((await bench.reaches('real-ping', 'Failed')).error).toMatchObject({
      code: 'host-unreachable',
      host: 'node1',
      step: 'action',
    });
    await bench.apply(configMap('native', { 'cluster.yaml': 'name: x\nkubernetes: { version: 1.34.3 }\nhosts: 7\n' }));
    await run('real-apply', { ...playbook('apply.yml'), hostsConfRef: ref('native') });
    expect((await bench.reaches('real-apply', 'Failed')).error).toMatchObject({ file: 'cluster.yaml', line: 3 });
  });

  it("keeps a password in a hook's output out of the pod's and the operation's status", async () => {
    const pod = await run('real-leak', shell(`echo refused; echo tried ${PASSWORD}; exit 3`));
    const status = await bench.reaches('real-leak', 'Failed');
    expect(status.error?.message).toBe('Exit status 3: refused');
    expect(JSON.stringify([status, await bench.kube.get(pod.path), pod.job])).not.toContain(PASSWORD);
  });

  it("has an account that cannot read another operation's inputs", async () => {
    const connection = new ManagementConnection(await credentialsFrom(await bench.kubeconfigOf('kubewright-job-real')));
    const paths = [
      pathIn(NAMESPACE, 'configmaps', 'kubewright-real-host-keys'),
      pathIn(NAMESPACE, 'secrets', (await bench.status('shop-reset')).inputsRef!.name),
      OPERATIONS,
    ];
    const replies = await Promise.all(paths.map((path) => connection.send({ path })));
    connection.close();
    expect(replies.map(({ status }) => status)).toEqual([200, 403, 403]);
  });

  it("does not write over, own or remove an object of the user's", async () => {
    await bench.apply(secret('mine-kubeconf', { config: 'mine' }));
    await run('mine-install', playbook('cluster.yml'), { action: { kubeconfig: 'new' } });
    expect((await bench.reaches('mine-install', 'Succeeded')).warnings).toMatchObject([{ code: 'output-not-stored' }]);
    await run('mine-reset', playbook('reset.yml'), { action: { kubeconfig: null, configMap: false } });
    await bench.reaches('mine-reset', 'Succeeded');
    expect((await read('secrets', 'mine-kubeconf'))?.data).toEqual({ config: base64('mine') });
    for (const object of [await read('secrets', 'mine-kubeconf'), await read('configmaps', 'hosts')])
      expect(object?.metadata.ownerReferences).toBeUndefined();
  });
});

describe('what Kubean left', () => {
  it("loses its hold on the user's objects", async () => {
    await operator.stop();
    await bench.apply(cluster('old', { hostsConfRef: ref('old'), sshAuthRef: ref('old') }));
    const own = ownerOf('Cluster', await clusterNamed('old'));
    const other = { apiVersion: 'v1', kind: 'Namespace', name: 'other', uid: 'other' };
    await bench.apply(
      { ...configMap('old', {}), metadata: { ...ref('old'), ownerReferences: [own, other] } },
      { ...secret('old', {}), metadata: { ...ref('old'), ownerReferences: [own] } },
    );
    await bench.apply(
      operation('old-op', {
        ...playbook('own.yml'),
        cluster: 'old',
        actionSource: 'configmap',
        actionSourceRef: ref('old-playbook'),
      }),
    );
    await bench.kube.patch(`${OPERATIONS}/old-op/status`, { status: { status: 'Succeeded' } });
    const ownerReferences = [ownerOf('ClusterOperation', (await bench.kube.get<Operation>(`${OPERATIONS}/old-op`))!)];
    await bench.apply({ ...configMap('old-playbook', {}), metadata: { ...ref('old-playbook'), ownerReferences } });
    await restart();
    await soon(async () => (await clusterNamed('old')).status).toBeDefined();
    expect((await read('configmaps', 'old-playbook'))?.metadata.ownerReferences).toBeUndefined();
    expect((await read('configmaps', 'old'))?.metadata.ownerReferences).toEqual([other]);
    expect((await read('secrets', 'old'))?.metadata.ownerReferences).toBeUndefined();
  });

  it('is not run again when a restore has dropped its status', async () => {
    const restored = operation('shop-restored', { ...playbook('reset.yml'), cluster: 'shop' });
    await bench.apply({ ...restored, metadata: { ...restored.metadata, labels: { hasCompleted: 'done' } } });
    expect((await bench.reaches('shop-restored', 'Failed')).message).toMatch(/has run before\. Nothing was run/);
  });
});

describe('the queue', () => {
  it('runs one operation at a time in the order of creation, each on its frozen inputs', async () => {
    const names = ['line-d', 'line-c', 'line-b', 'line-a'];
    await bench.apply(configMap('line', { 'group_vars.yml': 'kube_version: 1.33.4' }));
    for (const name of names) await submit(name, shell('true'), { varsConfRef: ref('line') });
    await soon(async () => (await bench.status('line-a')).inputsRef).toBeDefined();
    await bench.apply(configMap('line', { 'group_vars.yml': 'kube_version: 1.34.3' }));
    await bench.kube.patch(`${OPERATIONS}/line-a`, { spec: { action: 'false' } });
    for (const [index, name] of names.entries()) {
      const pod = await PretendPod.of(bench, name);
      for (const later of names.slice(index + 1)) expect((await bench.status(later)).status).toBe('Pending');
      expect(decoded(await pod.inputs(), 'group_vars.yml')).toBe('kube_version: 1.33.4');
      await pod.run();
    }
    expect(await bench.reaches('line-a', 'Succeeded')).toMatchObject({ hasModified: true });
    await soon(async () => (await clusterNamed('line')).status?.conditions.map(({ clusterOps }) => clusterOps)).toEqual(
      names.slice(1),
    );
    expect(await bench.kube.get(`${OPERATIONS}/line-d`)).toBeUndefined();
    await soon(async () => (await bench.kube.get<Operation>(`${OPERATIONS}/line-a`))?.metadata.labels).toEqual({
      clusterName: 'line',
      hasCompleted: 'done',
    });
  });

  it('works on no more clusters than it is allowed', async () => {
    for (const name of ['one-op', 'two-op', 'three-op']) await submit(name, shell('true'));
    const [one, two] = [await PretendPod.of(bench, 'one-op'), await PretendPod.of(bench, 'two-op')];
    await soon(() => clusterNamed('three')).toMatchObject({ status: { queued: 1 } });
    expect(await jobNames()).not.toContain('kubean-three-op-job');
    await one.run();
    await (await PretendPod.of(bench, 'three-op')).run();
    await two.run();
    await bench.reaches('two-op', 'Succeeded');
  });

  it('fails an invalid operation by name, without a Job, and goes on to the next', async () => {
    await submit('bad-hook', { ...playbook('cluster.yml'), postHook: [playbook('mount-xfs-pquota.yml')] });
    await submit('bad-limits', { ...shell('true'), resources: { requests: { cpu: 2 }, limits: { cpu: 1 } } });
    await run('bad-next', shell('true'));
    expect((await bench.reaches('bad-hook', 'Failed')).message).toMatch(
      /no built-in action mount-xfs-pquota\.yml\. Nothing was run/,
    );
    expect((await bench.reaches('bad-limits', 'Failed')).error?.code).toBe('job-refused');
    await bench.reaches('bad-next', 'Succeeded');
    expect((await jobNames()).filter((name) => name.includes('-bad-'))).toEqual(['kubean-bad-next-job']);
  });

  it('freezes a ConfigMap that is changed just after the operation was created', async () => {
    await soon(
      async () => Date.now() - Date.parse((await clusterNamed('line')).metadata.creationTimestamp),
    ).toBeGreaterThan(6000);
    await submit('line-next', shell('true'), { varsConfRef: ref('line') });
    await soon(async () => (await bench.status('line-next')).status).toBe('Pending');
    await bench.apply(configMap('line', { 'group_vars.yml': 'kube_version: 1.35.0' }));
    const pod = await PretendPod.of(bench, 'line-next');
    expect(decoded(await pod.inputs(), 'group_vars.yml')).toBe('kube_version: 1.35.0');
    await pod.run();
    await bench.reaches('line-next', 'Succeeded');
  });

  it('waits for a ConfigMap that is applied after the operation', async () => {
    await submit('late-op', shell('true'), { varsConfRef: ref('late') });
    await soon(async () => (await bench.status('late-op')).message).toMatch(/kubean-system\/late does not exist/);
    await bench.apply(configMap('late', { 'group_vars.yml': '' }));
    await (await PretendPod.of(bench, 'late-op')).run();
    await bench.reaches('late-op', 'Succeeded');
  });
});

describe('a final state', () => {
  it('follows a deleted Job, which is not made again', async () => {
    await submit('end-deleted', shell('true'));
    const pod = await PretendPod.of(bench, 'end-deleted');
    await bench.kube.delete(pod.jobPath, { propagationPolicy: 'Background' });
    expect((await bench.reaches('end-deleted', 'Failed')).error?.code).toBe('job-deleted');
    await soon(() => bench.kube.get(pod.path)).toBeUndefined();
    expect(await jobNames()).not.toContain('kubean-end-deleted-job');
  });

  it('follows an image that cannot be pulled, which a hook that only warns survives', async () => {
    const waiting = { waiting: { reason: 'InvalidImageName', message: 'no such name' } };
    await submit('end-image', shell('true'));
    const doomed = await PretendPod.of(bench, 'end-image');
    await doomed.set('action', waiting);
    await soon(() => bench.kube.get(doomed.jobPath)).toMatchObject({ spec: { activeDeadlineSeconds: 1 } });
    await bench.kube.delete(doomed.path);
    await doomed.endJob('Failed', 'DeadlineExceeded');
    expect((await bench.reaches('end-image', 'Failed')).error).toMatchObject({
      code: 'image-unavailable',
      step: 'action',
    });

    await submit('end-excused', { ...playbook('facts.yml'), preHook: [{ ...shell('true'), onFailure: 'Warn' }] });
    const pod = await PretendPod.of(bench, 'end-excused');
    await pod.set('pre-1', waiting);
    await soon(() => bench.kube.get(pod.path)).toMatchObject({ spec: { initContainers: [{ image: IMAGE }] } });
    await pod.run();
    expect((await bench.reaches('end-excused', 'Succeeded')).message).toMatch(/pre-1.*cannot be pulled.*no such name/);
  });

  it('follows a kubeconfig that the namespace has no room for', async () => {
    await submit('full-op', playbook('cluster.yml'));
    const pod = await PretendPod.of(bench, 'full-op');
    const quota = `/api/v1/namespaces/${NAMESPACE}/resourcequotas/full`;
    const hard = { secrets: '0' };
    await bench.apply({ apiVersion: 'v1', kind: 'ResourceQuota', metadata: ref('full'), spec: { hard } });
    await bench.kube.patch(`${quota}/status`, { status: { hard, used: hard } });
    await pod.run({ action: { kubeconfig: 'no-room' } });
    expect((await bench.reaches('full-op', 'Succeeded')).warnings).toMatchObject([
      { code: 'output-not-stored', message: expect.stringContaining('exceeded quota') },
    ]);
    await bench.kube.delete(quota);
  });

  it('follows references that stay bad', async () => {
    await restart('--start-timeout', '1');
    await bench.apply(operation('orphan', { ...shell('true'), image: 'a', cluster: 'nowhere' }));
    await submit('far-op', shell('true'), { hostsConfRef: { namespace: 'default', name: 'hosts' } });
    expect((await bench.reaches('orphan', 'Failed')).error?.message).toBe('The Cluster nowhere does not exist.');
    expect((await bench.reaches('far-op', 'Failed')).error?.next).toContain('--input-namespace default');
    await soon(() => clusterNamed('far')).toMatchObject({ status: { status: 'Failed' } });
    await soon(() => bench.kube.get(`${OPERATIONS}/orphan`)).toMatchObject({
      metadata: { labels: { hasCompleted: 'done' } },
    });
    await restart();
  });
});

describe('replicas', () => {
  it('only list and watch when all is done', async () => {
    await soon(async () => (await operator.fetch('/readyz')).status).toBe(200);
    const expected = { clusters: 2, clusteroperations: 2, jobs: 2, pods: 2, secrets: 2 };
    await soon(() => operator.requests()).toMatchObject(expected);
    expect(await operator.requests()).not.toHaveProperty('configmaps');
  });

  it('hand over after a kill, with the result of a Job that ended meanwhile, and no second Job', async () => {
    const standby = await (await bench.startOperator(...FLAGS)).says('Waiting for the lead');
    await soon(async () => (await standby.fetch('/readyz')).status).toBe(200);
    await submit('kill-op', { ...playbook('cluster.yml'), postHook: [shell('true')] });
    await submit('kill-next', shell('true'));
    const pod = await PretendPod.of(bench, 'kill-op');
    await operator.stop('SIGKILL');
    await pod.run({ action: { kubeconfig: 'made-unseen' } });
    expect((await bench.status('kill-op')).status).toBe('Running');
    expect(standby.output).not.toContain('Leading');

    // Spares the test the Lease's half minute.
    await bench.kube.patch(LEASE, { spec: { leaseDurationSeconds: 1 } });
    operator = standby;
    expect(stepsOf(await bench.reaches('kill-op', 'Succeeded'))).toBe('action:Succeeded post-1:Succeeded');
    expect((await read('secrets', 'kill-kubeconf'))?.data).toEqual({ config: base64('made-unseen') });
    expect(await read('configmaps', 'kill-kubeconf')).toBeUndefined();
    await (await PretendPod.of(bench, 'kill-next')).run();
    await bench.reaches('kill-next', 'Succeeded');
    expect((await jobNames()).filter((name) => name.includes('-kill-'))).toEqual([
      'kubean-kill-next-job',
      'kubean-kill-op-job',
    ]);
    expect(await bench.kube.get(pod.jobPath)).toMatchObject({ metadata: { uid: pod.job.metadata.uid } });
    expect(await (await operator.fetch('/metrics')).text()).toMatch(/^kubewright_leader 1$/m);
  });

  it("stop, and do not start, beside Kubean's operator", async () => {
    const spec = {
      holderIdentity: 'kubean-0',
      leaseDurationSeconds: 600,
      renewTime: new Date().toISOString().replace('Z', '000Z'),
    };
    await bench.kube.create(pathIn('default', 'leases'), { metadata: { name: 'kubean-controller' }, spec });
    for (const { child } of [operator, await bench.startOperator()])
      expect(await child).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('kubean-running') });
    expect((await bench.kube.get<Lease>(LEASE))?.spec?.holderIdentity ?? '').toBe('');
  });

  it('were denied nothing that they need', () => {
    expect(bench.operators.map(({ output }) => output).join('\n')).not.toMatch(/forbidden|Cluster \S+: |watch failed/);
  });
});
