import { spawn, type ChildProcess } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { connect } from 'node:tls';
import { stringify } from 'yaml';
import { attempt, Failure } from '../../src/base/errors.js';
import { waitFor } from '../../src/base/wait.js';
import { Kube } from '../../src/kube/client.js';
import { HttpConnection } from '../../src/kube/connection.js';
import { BuildCache } from '../../src/lab/build/cache.js';
import { kubernetesPrograms, runtime } from '../../src/lab/build/packages.js';
import { run } from '../../src/lab/system.js';

const LOOPBACK = '127.0.0.1';
const START_TIMEOUT_MS = 90_000;

/** A real kube-apiserver and etcd on loopback. No controller, scheduler or kubelet runs, so tests write statuses. */
export interface ApiServer {
  /** An administrator's client. */
  kube: Kube;
  url: string;
  /** The path of an administrator's kubeconfig. */
  kubeconfig: string;
  /** Opens an authenticated stream to the server. */
  open: () => Promise<Duplex>;
  stop: () => Promise<void>;
}

async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, LOOPBACK));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

/** One self-signed certificate is the authority, the server and the administrator. */
async function makeCredentials(folder: string): Promise<{ cert: string; key: string; signer: string }> {
  const files = { cert: join(folder, 'tls.crt'), key: join(folder, 'tls.key'), signer: join(folder, 'accounts.key') };
  await run('openssl', [
    ...'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'.split(' '),
    ...['-subj', '/O=system:masters/CN=admin', '-addext', `subjectAltName=IP:${LOOPBACK}`],
    ...['-keyout', files.key, '-out', files.cert],
  ]);
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  writeFileSync(files.signer, privateKey.export({ type: 'sec1', format: 'pem' }));
  return files;
}

function kubeconfigFor(server: string, cert: string, key: string): string {
  return stringify({
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'test', cluster: { server, 'certificate-authority': cert } }],
    users: [{ name: 'admin', user: { 'client-certificate': cert, 'client-key': key } }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'admin' } }],
    'current-context': 'test',
  });
}

export async function startApiServer(version = '1.34.3'): Promise<ApiServer> {
  const cache = new BuildCache((message) => console.log(message));
  const [programs, packages] = await Promise.all([kubernetesPrograms(cache, version), runtime(cache)]);
  const folder = mkdtempSync(join(tmpdir(), 'kubewright-api-'));
  const { cert, key, signer } = await makeCredentials(folder);
  const [port = 0, clientPort, peerPort] = await freePorts(3);
  const [url, etcd, peer] = [
    `https://${LOOPBACK}:${port}`,
    ...[clientPort, peerPort].map((each) => `http://${LOOPBACK}:${each}`),
  ];

  const children: ChildProcess[] = [];
  let log = '';
  const start = (program: string, flags: Record<string, unknown>): void => {
    const args = Object.entries(flags).map(([name, value]) => `--${name}=${String(value)}`);
    // setpriv ends the server with this process, however that ends.
    const child = spawn('setpriv', ['--pdeathsig=KILL', program, ...args], { stdio: ['ignore', 'ignore', 'pipe'] });
    child.stderr.on('data', (chunk: Buffer) => (log = (log + chunk.toString()).slice(-4000)));
    children.push(child);
  };
  start(join(packages, 'usr/bin/etcd'), {
    'data-dir': join(folder, 'etcd'),
    'listen-client-urls': etcd,
    'advertise-client-urls': etcd,
    'listen-peer-urls': peer,
    'initial-advertise-peer-urls': peer,
    'initial-cluster': `default=${peer}`,
    'unsafe-no-fsync': true,
    'log-level': 'error',
  });
  start(join(programs, 'kube-apiserver'), {
    'etcd-servers': etcd,
    'bind-address': LOOPBACK,
    'advertise-address': LOOPBACK,
    'endpoint-reconciler-type': 'none',
    'secure-port': port,
    'tls-cert-file': cert,
    'tls-private-key-file': key,
    'client-ca-file': cert,
    'authorization-mode': 'RBAC',
    'service-account-issuer': url,
    'service-account-key-file': signer,
    'service-account-signing-key-file': signer,
    'service-cluster-ip-range': '10.96.0.0/16',
    'allow-privileged': true,
    // No controller makes service accounts or lifts a new node's taint.
    'disable-admission-plugins': 'ServiceAccount,TaintNodesByCondition',
    // Made-up nodes have no such address, so a request for a pod's log dials nothing.
    'kubelet-preferred-address-types': 'ExternalDNS',
  });

  const open = async (): Promise<Duplex> => {
    const pem = readFileSync(cert);
    const socket = connect({ host: LOOPBACK, port, ca: pem, cert: pem, key: readFileSync(key) });
    await once(socket, 'secureConnect');
    return socket;
  };
  const connection = new HttpConnection(open);
  const isRunning = ({ exitCode, signalCode }: ChildProcess): boolean => exitCode === null && signalCode === null;
  const stop = async (): Promise<void> => {
    connection.close();
    await Promise.all(children.filter(isRunning).map((child) => child.kill('SIGKILL') && once(child, 'exit')));
    rmSync(folder, { recursive: true, force: true });
  };
  const failed = (): Error => new Error(`The API server did not start:\n${log}`);
  const answers = async (path: string): Promise<boolean> => {
    if (!children.every(isRunning)) throw failed();
    const reply = await attempt(connection.send({ path }));
    return !(reply instanceof Failure) && reply.status === 200;
  };
  try {
    for (const path of ['/readyz', '/api/v1/namespaces/kube-system'])
      await waitFor(() => answers(path), { timeoutMs: START_TIMEOUT_MS, explain: failed });
  } catch (error) {
    await stop();
    throw error;
  }
  const kubeconfig = join(folder, 'kubeconfig');
  writeFileSync(kubeconfig, kubeconfigFor(url, cert, key));
  return { kube: new Kube([connection]), url, kubeconfig, open, stop };
}
