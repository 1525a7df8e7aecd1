import { keyPaths } from '../backup/format.js';
import { base64, sh } from '../base/shell.js';
import * as layout from '../cluster/layout.js';
import { usesLocalProxy } from '../cluster/settings.js';
import * as kubeadm from '../components/kubeadm-config.js';
import { REGISTRATION_FILE } from '../components/kubelet.js';
import { taintsOf, taintText } from '../components/labels-and-taints.js';
import { apiEndpoint, type Machine } from '../components/machine.js';
import { NODES } from '../kube/objects.js';
import { joinTokens } from '../observe/api.js';
import type { ControlPlaneRecord } from '../observe/records.js';
import { job, write, type Context } from './context.js';
import { encryptionScript } from './encryption.js';
import { generationScript, removeMember } from './etcd-members.js';
import { awaitControlPlane } from './health.js';
import { keysScript, writeFile } from './prepare.js';
import { tokenKeyScript } from './token-key.js';
import { revokeTokens, tokenSecretOf, withJoinToken } from './tokens.js';

const { PKI, RECORDS } = layout;
const JOIN_CONFIG = '/run/kubewright/join.yaml';
const DISCOVERY = '/run/kubewright/discovery.yaml';

export function staticPodsOf({ etcd }: ControlPlaneRecord): layout.StaticPod[] {
  return layout.STATIC_PODS.filter((pod) => pod !== 'etcd' || etcd.mode === 'stacked');
}

/** Read under the lock, so that a kubeadm that outlived a lost connection has ended. */
async function membershipOf(context: Context, host: string): Promise<string> {
  return (await write(context, host, sh`cat ${RECORDS}/membership 2>/dev/null || true`)).trim();
}

/** kubeadm's own preflight runs too, apart from what ours has covered and what the user waives. */
function preflightFlag({ settings }: Context): string {
  const waived = new Set(settings.preflight?.waive);
  const ours = { cpu: 'NumCPU', memory: 'Mem' };
  const names = [...waived, ...Object.entries(ours).flatMap(([check, name]) => (waived.has(check) ? name : []))];
  return `--ignore-preflight-errors=${['DirAvailable--var-lib-etcd', ...names].join(',')}`;
}

interface Start {
  /** For a control plane. */
  record?: ControlPlaneRecord;
  isFirst?: boolean;
}

/** The flags that a kubelet needs only until it has joined. */
function registrationFlags({ settings }: Context, machine: Machine, { record, isFirst }: Start): string[] {
  const taints = taintsOf(machine).map(taintText).join(',');
  const flags = taints ? [`--register-with-taints=${taints}`] : [];
  if (!record) return flags;
  // A kubelet that does not rotate starts no pod until it has its certificate, which its own API server may have to give.
  if (settings.kubernetes.kubelet?.config?.rotateCertificates === false) flags.push('--rotate-certificates=true');
  // kubeadm points it at its own API server, which it has yet to start, so it backs off for up to half a minute. The
  // local proxy answers at once. A load balancer may not take a backend's own connections.
  if (!isFirst && usesLocalProxy(record.kubernetes)) flags.push(`--bootstrap-kubeconfig=${DISCOVERY}`);
  return flags;
}

function startScript(context: Context, machine: Machine, start: Start): string {
  const { record } = start;
  const flags = registrationFlags(context, machine, start);
  return [
    // A kubelet that finds no manifest directory at its start notices new manifests only every 20 s.
    'mkdir -p /etc/kubernetes/manifests\n',
    writeFile(REGISTRATION_FILE, flags.length > 0 ? `REGISTRATION=${flags.join(' ')}\n` : ''),
    record?.etcd.mode === 'stacked' ? sh`touch ${RECORDS}/owns-etcd-data\nkw_empty /var/lib/etcd\n` : '',
  ].join('');
}

/** Makes the first control plane, and with it the cluster. `seed` is a script that puts a backup's keys and data in place. */
export async function kubeadmInit(
  context: Context,
  machine: Machine,
  record: ControlPlaneRecord,
  seed?: string,
): Promise<void> {
  const { name } = machine;
  const membership = await membershipOf(context, name);
  if (membership !== 'joined') {
    // An etcd that stays holds objects signed by the first try's CA, so a complete set of keys is kept. A stacked one
    // starts over, and its keys may now be of another kind.
    const again = sh`kw_clear_node
      [ ${record.etcd.mode} != stacked ] || kw_empty ${PKI}
      for path in ${keyPaths({ ...record, keys: [] })}; do [ -s "$path" ] || kw_empty ${PKI}; done
      find ${PKI} -name '*.crt' ! -name '*ca.crt' 2>/dev/null | while read -r path; do rm -f "$path" "\${path%.crt}.key"; done || true\n`;
    const script = [
      membership === '' ? '' : again,
      'kw_membership founding\n',
      startScript(context, machine, { record, isFirst: true }),
      seed ?? (await encryptionScript(context, record.keys, { hosts: [name], mayCreate: record.keys[0] })),
      await tokenKeyScript(record),
      sh`kw_kubeadm_watched init --config ${layout.KUBEADM_CONFIG} --skip-token-print --skip-phases=addon,show-join-command ${preflightFlag(context)}\nkw_joined`,
    ];
    await job(context, name, script.join(''));
  }
  await awaitControlPlane(context, { name, address: machine.nodeAddresses[0] }, staticPodsOf(record));
  await revokeTokens(context, await joinTokens(context.kube));
}

function joinFiles(
  context: Context,
  machine: Machine,
  options: { token: string; ca: string; controlPlane: boolean },
): string {
  const { token, ca, controlPlane } = options;
  const discovery = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [
      {
        name: 'cluster',
        cluster: {
          server: `https://${apiEndpoint(context.settings.kubernetes)}`,
          'certificate-authority-data': base64(ca),
        },
      },
    ],
    users: [{ name: 'joiner', user: { token } }],
    contexts: [{ name: 'join', context: { cluster: 'cluster', user: 'joiner' } }],
    'current-context': 'join',
  };
  const configuration = {
    apiVersion: kubeadm.KUBEADM_API,
    kind: 'JoinConfiguration',
    discovery: { file: { kubeConfigPath: DISCOVERY }, tlsBootstrapToken: token },
    nodeRegistration: kubeadm.nodeRegistration(machine, taintsOf(machine)),
    timeouts: { discovery: '1m0s' },
    ...(controlPlane && {
      controlPlane: { localAPIEndpoint: kubeadm.apiEndpointOf(machine) },
      patches: { directory: layout.KUBEADM_PATCHES },
    }),
  };
  return (
    writeFile(DISCOVERY, kubeadm.yamlDocuments(discovery)) +
    writeFile(JOIN_CONFIG, kubeadm.yamlDocuments(configuration))
  );
}

/** The CAs and keys go from host to host over SSH, so they are never stored in the cluster or on this machine. */
async function sharedKeys(context: Context, source: string, record: ControlPlaneRecord): Promise<string> {
  return (
    keysScript(await context.access.filesAt(source, keyPaths({ ...record, keys: [] }))) +
    (await encryptionScript(context, record.keys, { hosts: [source] })) +
    (record.etcd.mode === 'stacked' ? await generationScript(context, source) : '')
  );
}

export interface Join {
  machine: Machine;
  /** A healthy control plane. */
  source: string;
  /** For a control plane. */
  record?: ControlPlaneRecord;
}

export async function join(context: Context, { machine, source, record }: Join): Promise<void> {
  const {
    name,
    nodeAddresses: [address],
  } = machine;
  const membership = await membershipOf(context, name);
  if (membership !== 'joined') {
    if (membership !== '') {
      // The member goes while it still runs: in a cluster of two, the quorum needs it.
      if (record?.etcd.mode === 'stacked') await removeMember(context, { name, address });
      await job(context, name, sh`kw_clear_node; kw_empty ${PKI}`);
      await context.kube.delete(`${NODES}/${name}`);
    }
    const { ca } = await context.access.adminCredentials(source);
    const keys = record ? await sharedKeys(context, source, record) : '';
    await withJoinToken(context, name, (token) => {
      const files = joinFiles(context, machine, { token, ca, controlPlane: record !== undefined });
      const run = sh`trap 'rm -f ${JOIN_CONFIG} ${DISCOVERY}' EXIT\nkw_kubeadm_watched join --config ${JOIN_CONFIG} ${preflightFlag(context)}\nkw_joined`;
      const start = startScript(context, machine, { record });
      return job(context, name, `kw_membership joining\n${start}${keys}${files}${run}`);
    });
  }
  await revokeTokens(context, [tokenSecretOf(name)]);
  if (record) await awaitControlPlane(context, { name, address }, staticPodsOf(record));
}
