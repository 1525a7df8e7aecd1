import { once } from 'node:events';
import { connect } from 'node:tls';
import { Failure, messageOf } from '../../base/errors.js';
import { lastLines, sh } from '../../base/shell.js';
import * as layout from '../../cluster/layout.js';
import { clusterConfiguration, initConfiguration, yamlDocuments } from '../../components/kubeadm-config.js';
import type { Machine } from '../../components/machine.js';
import { readCertificate } from '../../observe/certificates.js';
import type { ControlPlaneRecord } from '../../observe/records.js';
import { dial } from '../../ssh/dial.js';
import { job, until, write, type Context } from '../context.js';
import { issueEtcdClient, renewMember } from '../dedicated-etcd.js';
import { awaitControlPlane } from '../health.js';
import { staticPodsOf } from '../join.js';
import { writeFile } from '../prepare.js';
import { awaitReport, restartKubelet } from './nodes.js';

const { PKI, KUBELET_PKI, ETCD_CLIENT_PORT, ETCD_PEER_PORT } = layout;
const RENEW_CONFIG = '/run/kubewright/renew.yaml';
/** From the first new file until the host serves with them. */
const RENEWING = `${layout.RECORDS}/renewing`;

const validityOf = ({ settings }: Context): string => settings.kubernetes.certificateValidity ?? '8760h';

/** Only the certificate is read, and nothing is sent, so the server need not be trusted. */
async function servedAt(context: Context, { name, nodeAddresses: [address] }: Machine, port: number): Promise<string> {
  const stream = await dial(context.access.connections.shell(name), address, port);
  const socket = connect({ socket: stream, rejectUnauthorized: false }).on('error', () => stream.destroy());
  try {
    await once(socket, 'secureConnect', { signal: AbortSignal.timeout(8000) });
    return socket.getPeerCertificate().fingerprint256;
  } catch (error) {
    const message = `${address} port ${port}: ${messageOf(error)}`;
    throw new Failure({ code: 'port-closed', host: name, message }, { transient: true, cause: error });
  } finally {
    socket.destroy();
    stream.destroy();
  }
}

async function verifyPorts(context: Context, machine: Machine, ports: [number, string][]): Promise<void> {
  const host = machine.name;
  for (const [port, path] of ports) {
    const [text = ''] = await context.access.readFiles(host, [path]);
    const { fingerprint, notAfter } = readCertificate(path, text);
    await until(context, {
      what: `port ${port} to serve its new certificate`,
      check: async () => (await servedAt(context, machine, port)) === fingerprint,
      explain: () =>
        new Failure({
          code: 'certificate-not-served',
          host,
          message: `Port ${port} serves another certificate than ${path}.`,
          next: 'Look for a flag or a setting that names another file, then run the same command.',
        }),
    });
    context.log(`Port ${port} serves ${path}, valid until ${new Date(notAfter).toISOString()}\n`);
  }
}

/** etcd reads its certificates anew for each connection, so the quorum is never at stake. */
export async function renewEtcd(context: Context, machine: Machine): Promise<void> {
  await renewMember(context, machine);
  const path = `${layout.ETCD_PKI}/member.crt`;
  // One that is down reads them when it starts.
  const ports = [ETCD_CLIENT_PORT, ETCD_PEER_PORT].filter((port) => port in machine.facts.listening);
  await verifyPorts(
    context,
    machine,
    ports.map((port) => [port, path]),
  );
}

/** Signed on a control plane with no API. The new key passes through memory only, and is not logged. */
export async function kubeletScript(context: Context, host: string, signer: string): Promise<string> {
  const { status, stdout, stderr } = await context.access.connections
    .shell(signer)
    .exec(
      sh`kubeadm kubeconfig user --config ${layout.KUBEADM_CONFIG} --org system:nodes --client-name ${`system:node:${host}`} --validity-period ${validityOf(context)}`,
    );
  const pems = [...stdout.matchAll(/client-(?:certificate|key)-data: (\S+)/g)].map(([, text = '']) => atob(text));
  if (status !== 0 || pems.length !== 2) {
    throw new Failure({
      code: 'command-failed',
      host: signer,
      message: `kubeadm could not sign a certificate for the kubelet of ${host}.`,
      evidence: lastLines(stderr),
      next: `Check ${PKI}/ca.crt and ca.key on ${signer}, then run the same command.`,
    });
  }
  const [fresh, current] = [`${KUBELET_PKI}/kubelet-client-renewed.pem`, `${KUBELET_PKI}/kubelet-client-current.pem`];
  return (
    writeFile(fresh, pems.join('')) +
    // A kubelet.conf that holds its certificate itself would keep the old one.
    sh`ln -sfn ${fresh} ${current}
      sed -i -E ${`s#(client-(certificate|key))-data: .*#\\1: ${current}#`} /etc/kubernetes/kubelet.conf\n`
  );
}

export interface Renewal {
  machine: Machine;
  /** A control plane, which has the cluster's CA. */
  signer: string;
  /** A host that has the CA of a dedicated etcd. */
  etcdSigner?: string;
}

async function renewControlPlane(context: Context, renewal: Renewal, record: ControlPlaneRecord): Promise<void> {
  const { machine, etcdSigner } = renewal;
  const configuration = { ...clusterConfiguration(record), certificateValidityPeriod: validityOf(context) };
  if (etcdSigner !== undefined) await issueEtcdClient(context, machine.name, etcdSigner);
  await job(
    context,
    machine.name,
    writeFile(RENEW_CONFIG, yamlDocuments(initConfiguration(machine), configuration)) +
      sh`kubeadm certs renew all --config ${RENEW_CONFIG}\nrm ${RENEW_CONFIG}`,
  );
  context.access.forgetCredentials();
}

/** Writes a node's new certificates. It needs no API, and restarts nothing. */
export async function issueCertificates(context: Context, renewal: Renewal): Promise<void> {
  const { name: host, facts } = renewal.machine;
  await write(context, host, sh`touch ${RENEWING}\n` + (await kubeletScript(context, host, renewal.signer)));
  if (facts.controlPlane) await renewControlPlane(context, renewal, facts.controlPlane);
}

/** The kubelet makes itself a new serving certificate, and starts the stopped programs again without a pause. */
export function restartWithCertificates(context: Context, { name, facts }: Machine): Promise<number> {
  const pods = facts.controlPlane ? ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'] : [];
  return restartKubelet(
    context,
    name,
    sh`rm -f ${KUBELET_PKI}/kubelet.{crt,key}
      pids=$(for pod in ${pods}; do kw_pid_of "$pod"; done)
      [ -z "$pids" ] || kill $pids || true
      for pid in $pids; do kw_await kw_gone "$pid"; done`,
  );
}

/** Waits until the node works, and checks what its ports serve. */
export async function verifyCertificates(context: Context, machine: Machine, since: number): Promise<void> {
  const { name: host, facts, nodeAddresses } = machine;
  const ports: [number, string][] = [];
  if (facts.controlPlane) {
    await awaitControlPlane(context, { name: host, address: nodeAddresses[0] }, staticPodsOf(facts.controlPlane));
    ports.push([layout.API_PORT, `${PKI}/apiserver.crt`]);
  }
  if (facts.controlPlane?.etcd.mode === 'stacked')
    ports.push([ETCD_CLIENT_PORT, `${PKI}/etcd/server.crt`], [ETCD_PEER_PORT, `${PKI}/etcd/peer.crt`]);
  const { config } = context.settings.kubernetes.kubelet ?? {};
  // Otherwise the kubelet's serving certificate is not its own to make.
  if (config?.serverTLSBootstrap !== true && config?.tlsCertFile === undefined)
    ports.push([typeof config?.port === 'number' ? config.port : 10250, `${KUBELET_PKI}/kubelet.crt`]);
  await awaitReport(context, host, since);
  await verifyPorts(context, machine, ports);
  await write(context, host, sh`rm -f ${RENEWING}`);
}
