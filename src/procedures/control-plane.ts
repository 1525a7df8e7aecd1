import { sh } from '../base/shell.js';
import { joinEndpoint } from '../cluster/addresses.js';
import { API_PORT, ENCRYPTION_CONFIG, KUBEADM_CONFIG, PKI, RECORDS, type StaticPod } from '../cluster/layout.js';
import { storePath } from '../components/component.js';
import { kubeadmProgram } from '../components/kubelet.js';
import type { Machine } from '../components/machine.js';
import type { Change } from '../components/reconcile.js';
import type { ControlPlaneRecord } from '../observe/records.js';
import { job, type Context } from './context.js';
import { markOldResolver } from './core-addons.js';
import { encryptionScript, type KeySources } from './encryption.js';
import { awaitSafeRestart } from './etcd-members.js';
import { awaitControlPlane, awaitNode } from './health.js';
import { transact, updateScripts, writeScript } from './install.js';
import { staticPodsOf } from './join.js';
import { kubeletConfigScript, restartsNode, verifyNode, type NodeWork } from './node-update.js';
import { upload } from './upload.js';

const KUBELET_KUBECONFIG = '/etc/kubernetes/kubelet.conf';

export interface Roll {
  machine: Machine;
  record: ControlPlaneRecord;
  change: Change | undefined;
  /** The static pods whose manifests kubeadm makes anew. */
  regenerate: StaticPod[];
  /** Those whose processes do not match their manifests. */
  stale: StaticPod[];
  /** Whether a healthy etcd member restarts. */
  takesEtcdDown: boolean;
  /** Whether the control plane served when the plan was made. */
  wasUp: boolean;
  renewCertificates: boolean;
  keys: KeySources;
  irreversible: boolean;
  /** What changes in the kubelet and the runtime at the same time. */
  node?: NodeWork;
}

/** kubeadm writes straight into the kubelet's directory, so it runs where that directory is a scratch one.
 * Its etcd manifest would start a new cluster if the data were ever lost, so that is turned off. */
function generateScript(kubeadm: string, pod: StaticPod): string {
  const phase = pod === 'etcd' ? ['etcd', 'local'] : ['control-plane', pod.replace(/^kube-/, '')];
  const generated = `${RECORDS}/manifests/${pod}.yaml`;
  return sh`scratch=$(mktemp -d /run/kubewright/manifests.XXXXXX)
    unshare -m sh -c 'mount --bind "$0" /etc/kubernetes/manifests && exec "$@"' "$scratch" ${kubeadm} init phase ${phase} --config ${KUBEADM_CONFIG}
    sed -i 's/^\\( *- \\)--initial-cluster=.*/&\\n\\1--initial-cluster-state=existing/' "$scratch"/*.yaml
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

/**
 * A kubelet of another version replaces every static pod at once, etcd under a running API server included. So they are
 * stopped in order first, and the control plane is away only once.
 */
function switchScript(node: NodeWork | undefined, restart: string, kubeletChanges: boolean): string {
  const restarted = node && restartsNode(node) ? 'kw_await_kubelet\n' : '';
  return `${kubeletChanges ? 'kw_stop_static_pods\n' : ''}${restart}${restarted}kw_sync_static_pods\n`;
}

/** Upgrades, reconfigures or repairs one control plane, and goes back if it does not come up. */
export async function rollControlPlane(context: Context, roll: Roll): Promise<void> {
  const { machine, record, change, regenerate, node } = roll;
  const { name: host } = machine;
  const place = { name: host, address: machine.nodeAddresses[0] };
  const program = kubeadmProgram(machine, record.kubernetes.version);
  const kubeadm = storePath(program);
  const nodeChanges = node?.changes ?? [];
  await upload(context, host, [
    ...(regenerate.length > 0 ? [program] : []),
    ...nodeChanges.flatMap(({ programs }) => programs),
  ]);
  if (node?.changesResolver) await markOldResolver(context);
  if (roll.takesEtcdDown) await awaitSafeRestart(context, place);
  const keys = regenerate.includes('kube-apiserver') ? await encryptionScript(context, record.keys, roll.keys) : '';
  const scripts = updateScripts(nodeChanges);
  const newKubelet = node?.newKubelet ?? false;
  const script = [
    scripts.write,
    // On a second try the API may be away, and the first has done this.
    node && `[ ! -f /etc/kubernetes/manifests/kube-apiserver.yaml ] || { :\n${kubeletConfigScript(node)}}\n`,
    // The other API servers may still be older than the new kubelet.
    newKubelet
      ? sh`kw_begin kubelet\nkw_keep ${KUBELET_KUBECONFIG}\nsed -i ${`s|server: .*|server: https://${joinEndpoint(place.address, API_PORT)}|`} ${KUBELET_KUBECONFIG}\n`
      : '',
    'kw_begin control-plane\n',
    // Before the record that names them.
    keys && sh`kw_keep ${ENCRYPTION_CONFIG}\n` + keys,
    change && writeScript(change),
    certificateScript(kubeadm, roll),
    ...regenerate.map((pod) => generateScript(kubeadm, pod)),
    // A manifest that differs from the generated one is replaced, in the order that etcd needs.
    ...roll.stale.map((pod) => sh`echo '#' >>/etc/kubernetes/manifests/${pod}.yaml\n`),
    switchScript(node, scripts.restart, newKubelet),
    'kw_restarted control-plane',
  ];
  context.activity('replacing static pods');
  const revert = switchScript(node, scripts.revert, newKubelet || nodeChanges.some(({ resumed }) => resumed));
  await transact(context, {
    host,
    names: ['control-plane', ...scripts.names],
    apply: () => job(context, host, script.join('')),
    async verify(restored) {
      await awaitControlPlane(context, place, staticPodsOf(record), roll.wasUp && !restored);
      if (node) await verifyNode(context, host, node, restored);
      // Its kubelet may have had no API server to report to for a while.
      if (restored) await awaitNode(context, host, { finish: true });
    },
    revertScript: roll.irreversible ? undefined : revert,
  });
}
