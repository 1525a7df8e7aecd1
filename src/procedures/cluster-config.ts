import { stableJson } from '../base/digest.js';
import { sh } from '../base/shell.js';
import { KUBEADM_CONFIG } from '../cluster/layout.js';
import { storePath } from '../components/component.js';
import { kubeadmProgram } from '../components/kubelet.js';
import type { Machine } from '../components/machine.js';
import { SYSTEM } from '../kube/objects.js';
import { BRIDGE_ROLE, CLUSTER_RECORD, joinTokens, RBAC } from '../observe/api.js';
import type { ControlPlaneRecord } from '../observe/records.js';
import { job, type Context } from './context.js';
import { stage } from './stage.js';
import { revokeTokens } from './tokens.js';

/** A control plane that has the record's settings, and so can run kubeadm for the whole cluster. */
export interface Speaker {
  machine: Machine;
  record: ControlPlaneRecord;
}

export async function kubeadmPhases(context: Context, { machine, record }: Speaker, phases: string[][]): Promise<void> {
  const program = kubeadmProgram(machine, record.kubernetes.version);
  await stage(context, machine.name, [program]);
  await job(
    context,
    machine.name,
    phases.map((phase) => sh`${storePath(program)} init phase ${phase} --config ${KUBEADM_CONFIG}\n`).join(''),
  );
}

export async function noteInCluster(context: Context, data: Record<string, string | null>): Promise<void> {
  await context.kube.create(`${SYSTEM}/configmaps`, { metadata: { name: 'kubewright' } });
  await context.kube.patch(CLUSTER_RECORD, { data });
}

/** Stores the settings that joining control planes and upgrading kubelets read. kubeadm init has done so itself. */
export async function uploadConfig(context: Context, speaker: Speaker, justFounded: boolean): Promise<void> {
  if (!justFounded) {
    // The second phase brings kubeadm's access rules up to date.
    await kubeadmPhases(context, speaker, [
      ['upload-config', 'all'],
      ['bootstrap-token', '--skip-token-print'],
    ]);
    await revokeTokens(context, await joinTokens(context.kube));
  }
  await noteInCluster(context, { controlPlane: stableJson(speaker.record) });
}

/** Lets each node's bridge service watch the other nodes' pod ranges. */
export async function allowBridge({ kube }: Context): Promise<void> {
  const [apiGroup, metadata] = ['rbac.authorization.k8s.io', { name: BRIDGE_ROLE }];
  const apiVersion = `${apiGroup}/v1`;
  await kube.apply(`${RBAC}/clusterroles`, {
    apiVersion,
    kind: 'ClusterRole',
    metadata,
    rules: [{ apiGroups: [''], resources: ['nodes'], verbs: ['list', 'watch'] }],
  });
  await kube.apply(`${RBAC}/clusterrolebindings`, {
    apiVersion,
    kind: 'ClusterRoleBinding',
    metadata,
    roleRef: { apiGroup, kind: 'ClusterRole', name: BRIDGE_ROLE },
    subjects: [{ apiGroup, kind: 'Group', name: 'system:nodes' }],
  });
}
