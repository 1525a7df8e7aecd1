import { sh } from '../base/shell.js';
import { ENCRYPTION_CONFIG, KUBEADM_CONFIG, PKI, RECORDS, type StaticPod } from '../cluster/layout.js';
import { storePath } from '../components/component.js';
import { kubeadmProgram } from '../components/kubelet.js';
import type { Machine } from '../components/machine.js';
import type { Change } from '../components/reconcile.js';
import type { ControlPlaneRecord } from '../observe/records.js';
import { job, type Context } from './context.js';
import { encryptionScript, type KeySources } from './encryption.js';
import { awaitSafeRestart } from './etcd-members.js';
import { awaitControlPlane } from './health.js';
import { transact, writeScript } from './install.js';
import { staticPodsOf } from './join.js';
import { stage } from './prepare.js';

export interface Roll {
  machine: Machine;
  record: ControlPlaneRecord;
  change: Change | undefined;
  /** The static pods whose manifests kubeadm makes anew. */
  regenerate: StaticPod[];
  /** Whether a healthy etcd member restarts. */
  takesEtcdDown: boolean;
  renewCertificates: boolean;
  keys: KeySources;
  irreversible: boolean;
}

/** kubeadm writes straight into the kubelet's directory, so it runs where that directory is a scratch one. */
function generateScript(kubeadm: string, pod: StaticPod): string {
  const phase = pod === 'etcd' ? ['etcd', 'local'] : ['control-plane', pod.replace(/^kube-/, '')];
  const generated = `${RECORDS}/manifests/${pod}.yaml`;
  return sh`scratch=$(mktemp -d /run/kubewright/manifests.XXXXXX)
    unshare -m sh -c 'mount --bind "$0" /etc/kubernetes/manifests && exec "$@"' "$scratch" ${kubeadm} init phase ${phase} --config ${KUBEADM_CONFIG}
    kw_keep ${generated}
    kw_write ${generated} 600 <"$scratch"/${pod}.yaml
    rm -r "$scratch"\n`;
}

function certificateScript(kubeadm: string, { regenerate, renewCertificates }: Roll): string {
  const serving = [`${PKI}/apiserver.crt`, `${PKI}/apiserver.key`];
  const reissue = sh`for path in ${serving}; do kw_keep "$path"; done\nrm -f ${serving}\n${kubeadm} init phase certs apiserver --config ${KUBEADM_CONFIG}\n`;
  return (
    (regenerate.includes('kube-apiserver') ? reissue : '') +
    (renewCertificates ? sh`${kubeadm} certs renew all --config ${KUBEADM_CONFIG}\n` : '')
  );
}

/** Upgrades, reconfigures or mends one control plane's static pods, and goes back if they do not come up. */
export async function rollControlPlane(context: Context, roll: Roll): Promise<void> {
  const { machine, record, change, regenerate } = roll;
  const place = { name: machine.name, address: machine.nodeAddresses[0] };
  const program = kubeadmProgram(machine, record.kubernetes.version);
  const kubeadm = storePath(program);
  if (regenerate.length > 0 || roll.renewCertificates) await stage(context, machine.name, [program]);
  if (roll.takesEtcdDown) await awaitSafeRestart(context, place);
  const keys = regenerate.includes('kube-apiserver') ? await encryptionScript(context, record.keys, roll.keys) : '';
  const script = [
    'kw_begin control-plane\n',
    // Before the record that names them.
    keys && sh`kw_keep ${ENCRYPTION_CONFIG}\n` + keys,
    change ? writeScript(change) : '',
    certificateScript(kubeadm, roll),
    ...regenerate.map((pod) => generateScript(kubeadm, pod)),
    'kw_sync_static_pods\nkw_restarted control-plane',
  ];
  context.activity('replacing static pods');
  await transact(context, {
    host: machine.name,
    names: ['control-plane'],
    apply: () => job(context, machine.name, script.join('')),
    verify: () => awaitControlPlane(context, place, staticPodsOf(record)),
    revertScript: roll.irreversible ? undefined : 'kw_sync_static_pods',
  });
}
