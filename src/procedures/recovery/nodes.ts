import { Failure } from '../../base/errors.js';
import { sh } from '../../base/shell.js';
import { RECORDS, RESTORE_RECORD } from '../../cluster/layout.js';
import { isReady, NODES, podPath, PODS, SYSTEM, type ConfigMap, type Node, type Pod } from '../../kube/objects.js';
import type { RestoreRecord } from '../../observe/records.js';
import { job, until, write, type Context } from '../context.js';
import { awaitNode, systemPods } from '../health.js';
import { editNode } from '../nodes.js';
import { noteRestore } from './etcd.js';

/** The node controller lifts this when a node is Ready again. It sets it too, but only after new pods have landed there. */
const UNREACHABLE = { key: 'node.kubernetes.io/unreachable', effect: 'NoSchedule' };

/** kubeadm join finds etcd by these records of static pods, and would wait for members that are gone. */
async function forgetStaticPods(context: Context, isGone: (node: string) => boolean): Promise<void> {
  const pods = await context.kube.list<Pod>(`${SYSTEM}/pods`, { labelSelector: 'tier=control-plane' });
  for (const pod of pods.filter(({ spec }) => isGone(spec.nodeName ?? '')))
    await context.kube.delete(podPath(pod), { gracePeriodSeconds: 0 });
}

export async function deleteLostNodes(context: Context, lost: string[]): Promise<void> {
  for (const name of lost) await context.kube.delete(`${NODES}/${name}`);
  await forgetStaticPods(context, (name) => lost.includes(name));
}

/** A snapshot shows every node as it was. The Node objects stay, with their labels and taints, for the hosts to take up. */
export async function markAbsentNodes(context: Context, present: string[]): Promise<void> {
  const conditions = [
    { type: 'Ready', status: 'Unknown', reason: 'Restored', message: 'it has not joined since the restore' },
  ];
  for (const { metadata } of await context.kube.list<Node>(NODES)) {
    if (present.includes(metadata.name)) continue;
    await context.kube.patch(`${NODES}/${metadata.name}/status`, { status: { conditions } });
    await editNode(context, metadata.name, ({ taints }) =>
      taints.some(({ key, effect }) => key === UNREACHABLE.key && effect === UNREACHABLE.effect)
        ? undefined
        : { metadata: {}, spec: { taints: [...taints, UNREACHABLE] } },
    );
  }
  await forgetStaticPods(context, (name) => !present.includes(name));
}

/**
 * Takes the pods of nodes that will not return out of their Services. Kubernetes does so only for a node that it has
 * seen fail, and moves pods only after five minutes, which is too long to be without DNS.
 */
export async function abandonPods(context: Context, expected: string[]): Promise<void> {
  const { kube } = context;
  const isAbandoned = ({ spec }: Pod): boolean => spec.nodeName !== undefined && !expected.includes(spec.nodeName);
  const serving: Pod[] = [];
  for await (const page of kube.pages<Pod>(PODS)) serving.push(...page.filter(isAbandoned).filter(isReady));
  for (const pod of serving) {
    const conditions = pod.status.conditions?.map((each) =>
      each.type === 'Ready' ? { ...each, status: 'False' } : each,
    );
    await kube.patch(`${podPath(pod)}/status`, { status: { conditions } });
  }
  for (const pod of (await systemPods(context, 'kube-dns')).filter(isAbandoned))
    await kube.delete(podPath(pod), { gracePeriodSeconds: 0 });
}

/** Restored pods start at once, with the snapshot's CA, and most programs read theirs only once. */
export async function restartWithNewAuthority(context: Context, host: string): Promise<void> {
  const { kube } = context;
  const { ca } = await context.access.adminCredentials(host);
  const published = (): Promise<ConfigMap[]> =>
    kube.list('/api/v1/configmaps', { fieldSelector: 'metadata.name=kube-root-ca.crt' });
  await until(context, {
    what: 'the new CA to reach every namespace',
    check: async () => (await published()).every(({ data }) => data?.['ca.crt']?.trim() === ca.trim()),
    explain: () =>
      new Failure({
        code: 'control-plane-unhealthy',
        host,
        message: 'The controller manager has not published the new CA.',
        next: 'Look at its log, then run the same command.',
      }),
  });
  for (const pod of await kube.list<Pod>(PODS, { fieldSelector: `spec.nodeName=${host}` })) {
    const comesBack = pod.metadata.ownerReferences?.some(({ kind, controller }) => controller && kind !== 'Node');
    if (comesBack && pod.status.phase !== 'Succeeded') await kube.delete(podPath(pod));
  }
}

/** Restarts the kubelet, and gives the host's time from before the new one started. */
export async function restartKubelet(context: Context, host: string, whileStopped = ''): Promise<number> {
  const script = `systemctl stop kubelet.service
    trap 'systemctl start kubelet.service' EXIT
    ${whileStopped}
    echo "stopped $(date +%s%3N)"
    kw_systemctl start kubelet.service
    kw_await_kubelet`;
  return Number(/^stopped (\d+)$/m.exec(await job(context, host, script))?.[1]);
}

/** Waits for word from a kubelet that is later than `since`, because a Node may say Ready from before. */
export async function awaitReport(context: Context, host: string, since: number): Promise<void> {
  const lease = `/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/${host}`;
  await until(context, {
    what: 'the kubelet to report',
    // The kubelet writes the time of its own clock.
    check: async () =>
      Date.parse((await context.kube.get<{ spec: { renewTime?: string } }>(lease))?.spec.renewTime ?? '') >= since,
    explain: () =>
      new Failure({
        code: 'node-not-ready',
        host,
        message: 'The kubelet runs, and does not report to the API server.',
        next: `Look at journalctl -u kubelet on ${host}, then run the same command.`,
      }),
  });
  await awaitNode(context, host);
}

export async function markSettling(context: Context, hosts: string[], restore: RestoreRecord): Promise<void> {
  for (const host of hosts) await noteRestore(context, host, { ...restore, phase: 'settling' });
}

export async function endRestore(context: Context, hosts: string[]): Promise<void> {
  for (const host of hosts) await write(context, host, sh`rm -f ${RECORDS}/restore-*.db ${RESTORE_RECORD}`);
}
