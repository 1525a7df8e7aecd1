// The operator's peak memory and idle API requests, with real Jobs on a one-host lab. Needs root and a build.
// Usage: node scripts/measure-operator.mjs [CLUSTERS]
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as elapse } from 'node:timers/promises';
import { execa } from 'execa';
import { addOperatorImage, labDown, labUp } from '../dist/lab/index.js';

const CLUSTERS = Number(process.argv[2] ?? 500);
const IDLE_SECONDS = 60;
const STALL_SECONDS = 120;
const NAMESPACE = 'kubean-system';
const MAIN = new URL('../dist/bin/kubewright.js', import.meta.url).pathname;

const root = mkdtempSync(join(tmpdir(), 'kubewright-measure-'));
const directory = join(root, 'lab');
const env = { KUBEWRIGHT_STATE_DIR: join(root, 'state') };
const kubewright = async (...args) => (await execa(process.execPath, [MAIN, ...args], { cwd: directory, env })).stdout;

const onHost = async (command, input = '') =>
  (await execa('ssh', ['-F', join(directory, 'ssh_config'), 'cp1', command], { input })).stdout;
const KUBECTL = 'kubectl --kubeconfig /etc/kubernetes/admin.conf';
const kubectl = (args, input) => onHost(`${KUBECTL} -n ${NAMESPACE} ${args}`, input);

/** Each cluster has inputs of its own, and an operation that touches no host. */
function objectsOf(name) {
  const ref = { namespace: NAMESPACE, name };
  const data = { 'hosts.yml': 'all: { hosts: { node1: { ansible_host: 127.0.0.1 } } }\n', 'group_vars.yml': '' };
  const kubean = (kind, spec) => ({ apiVersion: 'kubean.io/v1alpha1', kind, metadata: { name }, spec });
  const action = { actionType: 'shell', action: 'true', image: 'docker.io/library/busybox:lab' };
  return [
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: ref, data },
    kubean('Cluster', { hostsConfRef: ref, varsConfRef: ref }),
    kubean('ClusterOperation', { cluster: name, ...action, resources: { requests: { cpu: '10m' } } }),
  ];
}

async function metricsOf(pod) {
  const text = await kubectl(`get --raw /api/v1/namespaces/${NAMESPACE}/pods/${pod}:8080/proxy/metrics`);
  return Object.fromEntries([...text.matchAll(/^kubewright_(\S+) (\d+)$/gm)].map(([, name, value]) => [name, +value]));
}

async function untilAllSucceed(leader) {
  let [done, movedAt] = [0, Date.now()];
  while (done < CLUSTERS) {
    await elapse(5000);
    const metrics = await metricsOf(leader);
    const succeeded = metrics['operations{status="Succeeded"}'];
    if (metrics['operations{status="Failed"}'] > 0) throw new Error('An operation failed.');
    if (succeeded > done) [done, movedAt] = [succeeded, Date.now()];
    if (Date.now() - movedAt > STALL_SECONDS * 1000) throw new Error(`Nothing has ended for ${STALL_SECONDS} s.`);
    console.error(`${done} of ${CLUSTERS}`);
  }
}

function requestsBetween(before, after) {
  const added = Object.entries(after).map(([name, value]) => [name, value - (before[name] ?? 0)]);
  return added.filter(([name, count]) => name.startsWith('api_requests_total') && count > 0);
}

async function measure() {
  await kubectl('rollout status deployment kubewright-operator --timeout=120s');
  await kubectl('wait lease/kubewright-operator --for=create --timeout=60s');
  const [leader] = (await kubectl('get lease kubewright-operator -o jsonpath={.spec.holderIdentity}')).split('_');
  const items = Array.from({ length: CLUSTERS }, (_, index) => objectsOf(`c${index}`)).flat();
  const began = Date.now();
  await kubectl('create -f -', JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
  await untilAllSucceed(leader);
  console.log(`${CLUSTERS} operations succeeded in ${Math.round((Date.now() - began) / 1000)} s`);
  console.log(`Jobs: ${(await kubectl('get jobs -o name')).split('\n').length}`);

  const before = await metricsOf(leader);
  console.log(`API requests until then: ${requestsBetween({}, before).reduce((sum, [, count]) => sum + count, 0)}`);
  await elapse(IDLE_SECONDS * 1000);
  console.log(`API requests in ${IDLE_SECONDS} idle seconds:`, requestsBetween(before, await metricsOf(leader)));
  const status = await onHost(
    `for pid in $(pgrep -f 'operator [r]un'); do if grep -qzx HOSTNAME=${leader} /proc/$pid/environ; then cat /proc/$pid/status; fi; done`,
  );
  const [, kilobytes] = /^VmHWM:\s+(\d+)/m.exec(status);
  console.log(`Peak resident memory of the leader: ${Math.round((kilobytes * 1024) / 1e6)} MB`);
  console.log(await kubectl('get pods -l app.kubernetes.io/name=kubewright-operator'));
}

try {
  await labUp({ directory, controlPlanes: 1, workers: 0 });
  const [image] = await Promise.all([addOperatorImage(directory, console.error), kubewright('apply', '--yes')]);
  await onHost(`${KUBECTL} apply -f -`, await kubewright('operator', 'manifests', '--image', image));
  await measure().catch(async (error) => {
    console.error(
      await kubectl('logs --prefix --ignore-errors --tail=30 -l app.kubernetes.io/name=kubewright-operator'),
    );
    throw error;
  });
} finally {
  await labDown(directory);
  rmSync(root, { recursive: true });
}
