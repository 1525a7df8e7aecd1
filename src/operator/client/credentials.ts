import { readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { dirname, resolve } from 'node:path';
import { z } from 'zod';
import { readSource, refusal, unreadable } from '../../formats/source.js';
import { plainOf } from '../../formats/tree.js';
import { readYaml } from '../../formats/yaml.js';

/** How to reach the management cluster. */
export interface Credentials {
  server: string;
  tls: { ca?: string; cert?: string; key?: string; servername?: string };
  /** Asked for each request, since the kubelet replaces a pod's token. */
  token: () => string | undefined;
}

const ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

const name = z.string();
const fields = z.record(z.string(), z.unknown());
const kubeconfigSchema = z.object({
  'current-context': name,
  contexts: z.array(z.object({ name, context: z.object({ cluster: name, user: name }) })),
  clusters: z.array(z.object({ name, cluster: fields })),
  users: z.array(z.object({ name, user: fields })),
});

function read(file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    throw unreadable(file, error);
  }
}

async function fromKubeconfig(file: string): Promise<Credentials> {
  const unusable = (message: string): Error =>
    refusal({ code: 'kubeconfig-unusable', message, file, next: 'Give one with a client certificate or a token.' });
  const config = kubeconfigSchema.safeParse(plainOf(readYaml(await readSource(file)))).data;
  const context = config?.contexts.find((each) => each.name === config['current-context'])?.context;
  const cluster = config?.clusters.find((each) => each.name === context?.cluster)?.cluster;
  const user = config?.users.find((each) => each.name === context?.user)?.user;
  if (!cluster || !user) throw unusable('This is no kubeconfig with a current context, its cluster and its user.');
  if (user.exec ?? user['auth-provider']) throw unusable('Credential plugins are not run.');

  const all = { ...cluster, ...user };
  const text = (key: string): string | undefined => (typeof all[key] === 'string' ? all[key] : undefined);
  const named = (key: string): string | undefined => text(key) && read(resolve(dirname(file), text(key) ?? ''));
  const pem = (key: string): string | undefined =>
    Buffer.from(text(`${key}-data`) ?? '', 'base64').toString() || named(key);
  const server = text('server') ?? '';
  if (!server.startsWith('https://') || !URL.canParse(server)) throw unusable('The server is not an https URL.');
  return {
    server: server.replace(/\/$/, ''),
    tls: {
      ca: pem('certificate-authority'),
      cert: pem('client-certificate'),
      key: pem('client-key'),
      servername: text('tls-server-name'),
    },
    token: () => text('token') ?? named('tokenFile')?.trim(),
  };
}

/** From a kubeconfig, or else from the pod. `~/.kube/config` is never taken unasked. */
export async function credentialsFrom(kubeconfig: string | undefined): Promise<Credentials> {
  if (kubeconfig) return fromKubeconfig(kubeconfig);
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = '443' } = process.env;
  if (!host) {
    const next = 'Install the operator with `kubewright operator manifests`, or add --kubeconfig.';
    throw refusal({ code: 'kubeconfig-unusable', message: 'This is not a pod, and no kubeconfig is given.', next });
  }
  return {
    server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
    tls: { ca: read(`${ACCOUNT}/ca.crt`) },
    token: () => read(`${ACCOUNT}/token`).trim(),
  };
}
