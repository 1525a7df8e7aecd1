import { parse } from 'yaml';
import { z } from 'zod';
import { Failure } from '../base/errors.js';
import { lastLines, sh } from '../base/shell.js';
import { hostOfUrl } from '../cluster/addresses.js';
import { ADMIN_KUBECONFIG, API_PORT, ETCD_CLIENT_PORT, ETCD_PKI, PKI } from '../cluster/layout.js';
import type { Settings } from '../cluster/settings.js';
import { Etcd } from '../etcd/client.js';
import { GrpcConnection } from '../etcd/grpc.js';
import { Kube } from '../kube/client.js';
import { HttpConnection } from '../kube/connection.js';
import type { Connections } from '../ssh/connections.js';
import { dial } from '../ssh/dial.js';
import { dialTls, type Credentials } from '../ssh/tls.js';

/** A host, with the address at which the cluster knows it. */
export interface NodeEndpoint {
  name: string;
  address: string;
}

/** An etcd member, reached from the host `via`. */
export interface EtcdRoute {
  via: string;
  url: string;
  mode: Settings['etcd']['mode'];
}

const pem = z.string().transform((text) => Buffer.from(text, 'base64').toString());
const kubeconfig = z.object({
  clusters: z.tuple([z.object({ cluster: z.object({ 'certificate-authority-data': pem }) })]),
  users: z.tuple([z.object({ user: z.object({ 'client-certificate-data': pem, 'client-key-data': pem }) })]),
});

const ETCD_CREDENTIALS = {
  stacked: ['ca.crt', 'healthcheck-client.crt', 'healthcheck-client.key'].map((name) => `${PKI}/etcd/${name}`),
  dedicated: ['ca.crt', 'member.crt', 'member.key'].map((name) => `${ETCD_PKI}/${name}`),
};

/** The API servers and etcd, through SSH, with credentials that are read from the hosts and kept only in memory. */
export class Access {
  private readonly servers = new Map<string, HttpConnection>();
  private readonly members = new Map<string, Etcd>();
  private readonly credentials = new Map<string, Credentials>();

  constructor(
    readonly connections: Connections,
    private readonly externalEtcd: Credentials,
  ) {}

  async readFiles(host: string, paths: string[]): Promise<string[]> {
    const script = sh`for path in ${paths}; do cat "$path" && printf '\\0' || exit 1; done`;
    const { status, stdout, stderr } = await this.connections.shell(host).exec(script);
    if (status === 0) return stdout.split('\0').slice(0, -1);
    throw new Failure({
      code: 'host-file-missing',
      host,
      message: `A file that the cluster needs cannot be read on ${host}.`,
      evidence: lastLines(stderr),
      next: `Restore the file, or remove ${host} and add it again.`,
    });
  }

  /** The same, by path. */
  async filesAt(host: string, paths: string[]): Promise<Record<string, string>> {
    const contents = await this.readFiles(host, paths);
    return Object.fromEntries(paths.map((path, index) => [path, contents[index] ?? '']));
  }

  async adminCredentials(host: string): Promise<Required<Credentials>> {
    const [text = ''] = await this.readFiles(host, [ADMIN_KUBECONFIG]);
    const parsed = kubeconfig.safeParse(parse(text, { logLevel: 'silent' }));
    if (!parsed.success) {
      throw new Failure({
        code: 'host-file-missing',
        host,
        message: `${ADMIN_KUBECONFIG} on ${host} is not as kubeadm wrote it.`,
        next: 'Copy it from another control plane.',
      });
    }
    const [{ cluster }] = parsed.data.clusters;
    const [{ user }] = parsed.data.users;
    return {
      ca: cluster['certificate-authority-data'],
      cert: user['client-certificate-data'],
      key: user['client-key-data'],
    };
  }

  apiServer({ name, address }: NodeEndpoint, as: 'admin' | 'anonymous' = 'admin'): HttpConnection {
    const server =
      this.servers.get(`${as} ${name}`) ??
      new HttpConnection(async () => {
        const credentials = await this.remembered(`api ${name}`, () => this.adminCredentials(name));
        return dialTls(
          { shell: this.connections.shell(name), address, port: API_PORT },
          { ...(as === 'admin' ? credentials : { ca: credentials.ca }), name: 'kubernetes' },
        );
      });
    this.servers.set(`${as} ${name}`, server);
    return server;
  }

  kube(places: NodeEndpoint[]): Kube {
    return new Kube(places.map((place) => this.apiServer(place)));
  }

  etcd(route: EtcdRoute): Etcd {
    const key = `${route.via} ${route.url}`;
    const url = new URL(route.url);
    const [address, port] = [
      hostOfUrl(route.url),
      Number(url.port || (/:443\b/.test(route.url) ? 443 : ETCD_CLIENT_PORT)),
    ];
    const shell = this.connections.shell(route.via);
    const member =
      this.members.get(key) ??
      new Etcd(
        new GrpcConnection(url.host, async () => {
          if (url.protocol === 'http:') return dial(shell, address, port);
          const credentials = await this.remembered(`etcd ${key}`, () => this.etcdCredentials(route));
          return dialTls({ shell, address, port }, { ...credentials, protocol: 'h2' });
        }),
      );
    this.members.set(key, member);
    return member;
  }

  /** Frees the SSH sessions of all tunnels. They open again when needed. */
  closeTunnels(): void {
    for (const connection of [...this.servers.values(), ...this.members.values()]) connection.close();
  }

  /** For when the hosts have new certificates. */
  forgetCredentials(): void {
    this.credentials.clear();
  }

  async etcdCredentials({ via, mode }: EtcdRoute): Promise<Credentials> {
    if (mode === 'external') return this.externalEtcd;
    const [ca, cert, key] = await this.readFiles(via, ETCD_CREDENTIALS[mode]);
    return { ca, cert, key };
  }

  private async remembered(name: string, read: () => Promise<Credentials>): Promise<Credentials> {
    const credentials = this.credentials.get(name) ?? (await read());
    this.credentials.set(name, credentials);
    return credentials;
  }
}
