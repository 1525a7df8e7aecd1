import { Failure } from '../base/errors.js';
import { sh } from '../base/shell.js';
import { KUBEADM_CONFIG, KUBELET_PKI, PKI } from '../cluster/layout.js';
import { yamlDocuments } from '../components/kubeadm-config.js';
import { apiEndpoint, type Machine } from '../components/machine.js';
import type { EtcdRoute } from '../observe/access.js';
import { DEFAULT_QUOTA_BYTES } from '../observe/health-findings.js';
import { job, type Context } from './context.js';
import { keysScript, writeFile } from './prepare.js';
import { kubeletScript } from './recovery/certificates.js';
import { restartKubelet } from './recovery/nodes.js';

const KUBELET_KUBECONFIG = '/etc/kubernetes/kubelet.conf';

export interface LostCredentials {
  machine: Machine;
  /** Those that can be issued anew. */
  paths: string[];
  /** For each of the others, a host that has a copy. */
  donors: Map<string, string>;
  /** A control plane with the cluster's CA, or the host itself once it has that back. */
  signer: string;
}

function kubeletKubeconfig({ settings }: Context): string {
  const pem = `${KUBELET_PKI}/kubelet-client-current.pem`;
  const cluster = { server: `https://${apiEndpoint(settings.kubernetes)}`, 'certificate-authority': `${PKI}/ca.crt` };
  return yamlDocuments({
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'cluster', cluster }],
    users: [{ name: 'kubelet', user: { 'client-certificate': pem, 'client-key': pem } }],
    contexts: [{ name: 'kubelet', context: { cluster: 'cluster', user: 'kubelet' } }],
    'current-context': 'kubelet',
  });
}

/** kubeadm names its phases after the files, and makes only what is not there. */
function reissueScript(path: string): string {
  const stem = path.replace(/\.\w+$/, '');
  const [phase, files] = path.endsWith('.conf')
    ? [['kubeconfig', stem.replace(/^.*\//, '')], [path]]
    : [
        ['certs', stem.slice(PKI.length + 1).replace('/', '-')],
        [`${stem}.crt`, `${stem}.key`],
      ];
  return sh`rm -f ${files}\nkubeadm init phase ${phase} --config ${KUBEADM_CONFIG}\n`;
}

export async function restoreCredentials(
  context: Context,
  { machine, paths, donors, signer }: LostCredentials,
): Promise<void> {
  const { name: host } = machine;
  const copies = await Promise.all([...donors].map(([path, donor]) => context.access.filesAt(donor, [path])));
  const own = paths.filter((path) => !/\/kubelet[./]/.test(path));
  await job(context, host, copies.map(keysScript).join('') + own.map(reissueScript).join(''));
  const kubeconfig = paths.includes(KUBELET_KUBECONFIG)
    ? writeFile(KUBELET_KUBECONFIG, kubeletKubeconfig(context))
    : '';
  if (own.length < paths.length) await job(context, host, kubeconfig + (await kubeletScript(context, host, signer)));
  context.access.forgetCredentials();
  // It then starts at once the static pods that it has been backing off from.
  await restartKubelet(context, host);
}

/** Only system:masters needs no binding. Its certificate lasts minutes and never leaves the host. */
export async function bindAdministrators(context: Context, host: string): Promise<void> {
  const [name, path] = ['kubeadm:cluster-admins', '/run/kubewright/masters.conf'];
  await job(
    context,
    host,
    sh`trap 'rm -f ${path}' EXIT
      kubeadm kubeconfig user --config ${KUBEADM_CONFIG} --org system:masters --client-name kubewright-repair --validity-period 5m | kw_write ${path} 600
      kubectl --kubeconfig ${path} delete clusterrolebinding ${name} --ignore-not-found
      kubectl --kubeconfig ${path} create clusterrolebinding ${name} --clusterrole cluster-admin --group ${name}`,
  );
}

/** Gives etcd's free space back, one member at a time. With an alarm, it drops the history first. */
export async function freeEtcdSpace(
  { access, activity }: Context,
  routes: EtcdRoute[],
  alarmed: boolean,
): Promise<void> {
  const members = routes.map((route) => access.etcd(route));
  const [first] = members;
  if (!first) return;
  if (alarmed) await first.compact((await first.status()).header.revision);
  for (const [index, member] of members.entries()) {
    activity(`defragmenting ${routes[index]?.url ?? ''}`);
    await member.defragment();
  }
  if (!alarmed) return;
  for (const member of members) {
    const { size, quota, header } = await member.status();
    if (Number(size) >= (Number(quota) || DEFAULT_QUOTA_BYTES)) {
      throw new Failure({
        code: 'etcd-alarm',
        message: `etcd still holds ${Math.round(Number(size) / 1e6)} MB of live objects, which is its whole quota.`,
        next: 'etcd still takes deletions. Delete objects that are not needed, then run kubewright apply.',
      });
    }
    await first.clearSpaceAlarm(header.memberId);
  }
}
