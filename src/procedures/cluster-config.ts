import { stableJson } from '../base/digest.js';
import { sh } from '../base/shell.js';
import { KUBEADM_CONFIG } from '../cluster/layout.js';
import { storePath } from '../components/component.js';
import { kubeadmProgram } from '../components/kubelet.js';
import type { Machine } from '../components/machine.js';
import { SYSTEM } from '../kube/objects.js';
import { CLUSTER_RECORD, joinTokens } from '../observe/api.js';
import type { ControlPlaneRecord } from '../observe/records.js';
import { job, type Context } from './context.js';
import { revokeTokens } from './tokens.js';
import { upload } from './upload.js';

/** A control plane that has the record's settings, and so can run kubeadm for the whole cluster. */
export interface KubeadmHost {
  machine: Machine;
  record: ControlPlaneRecord;
}

export async function kubeadmPhases(
  context: Context,
  { machine, record }: KubeadmHost,
  phases: string[][],
): Promise<void> {
  const program = kubeadmProgram(machine, record.kubernetes.version);
  await upload(context, machine.name, [program]);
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
export async function uploadConfig(context: Context, kubeadmHost: KubeadmHost, isNewCluster: boolean): Promise<void> {
  if (!isNewCluster) {
    // The second phase brings kubeadm's access rules up to date.
    await kubeadmPhases(context, kubeadmHost, [
      ['upload-config', 'all'],
      ['bootstrap-token', '--skip-token-print'],
    ]);
    await revokeTokens(context, await joinTokens(context.kube));
  }
  await noteInCluster(context, { controlPlane: stableJson(kubeadmHost.record) });
}
