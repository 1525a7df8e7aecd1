import { Failure } from '../../base/errors.js';
import { sh } from '../../base/shell.js';
import { RECORDS, RESTORE_RECORD } from '../../cluster/layout.js';
import { NODES, podPath, SYSTEM, type Node, type Pod } from '../../kube/objects.js';
import type { RestoreRecord } from '../../observe/records.js';
import { job, until, write, type Context } from '../context.js';
import { awaitNode } from '../health.js';
import { recordScript } from './etcd.js';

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
    if (!present.includes(metadata.name))
      await context.kube.patch(`${NODES}/${metadata.name}/status`, { status: { conditions } });
  }
  await forgetStaticPods(context, (name) => !present.includes(name));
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
  for (const host of hosts) await write(context, host, recordScript({ ...restore, phase: 'settling' }));
}

export async function endRestore(context: Context, hosts: string[]): Promise<void> {
  for (const host of hosts) await write(context, host, sh`rm -f ${RECORDS}/restore-*.db ${RESTORE_RECORD}`);
}
