import { randomBytes } from 'node:crypto';
import { isSame } from '../base/digest.js';
import { Failure } from '../base/errors.js';
import { sh } from '../base/shell.js';
import { ENCRYPTION_CONFIG } from '../cluster/layout.js';
import type { KubeObject } from '../kube/objects.js';
import type { EncryptionKey } from '../observe/records.js';
import { noteInCluster } from './cluster-config.js';
import type { Context } from './context.js';
import { writeFile } from './prepare.js';

type Provider = Partial<Record<EncryptionKey['provider'], { keys?: { name: string; secret: string }[] }>>;

export interface KeySources {
  /** Control planes whose keys to use. */
  hosts: string[];
  /** The one key that may be made here, because no control plane has it yet. */
  mayCreate?: EncryptionKey;
}

async function providersOn(context: Context, host: string): Promise<Provider[]> {
  const { stdout } = await context.access.connections.shell(host).exec(sh`cat ${ENCRYPTION_CONFIG}`);
  // Matched rather than parsed, so that a damaged file still yields its keys and no error quotes one.
  return [...stdout.matchAll(/"(\w+)":\s*\{\s*"keys":\s*\[\s*\{\s*"name":\s*"([^"]+)",\s*"secret":\s*"([^"]+)"/g)].map(
    ([, provider = '', name, secret]) => ({
      [provider]: { keys: [{ name, secret }] },
    }),
  );
}

/** A line of script that gives a control plane the keys, which exist only on the control planes. */
export async function encryptionScript(
  context: Context,
  keys: EncryptionKey[],
  { hosts, mayCreate }: KeySources,
): Promise<string> {
  if (keys.length === 0) return '';
  const known = (await Promise.all(hosts.map((host) => providersOn(context, host)))).flat();
  const providers = keys.map(({ provider, name }): Provider => {
    if (provider === 'identity') return { identity: {} };
    const found = known.find((candidate) => candidate[provider]?.keys?.[0]?.name === name);
    if (found) return found;
    if (isSame({ provider, name }, mayCreate ?? null))
      return { [provider]: { keys: [{ name, secret: randomBytes(32).toString('base64') }] } };
    throw new Failure({
      code: 'encryption-key-missing',
      message: `No control plane has the ${provider} key "${name}", with which secrets may be encrypted.`,
      next: `Restore ${ENCRYPTION_CONFIG} on a control plane from a backup.`,
    });
  });
  const configuration = {
    apiVersion: 'apiserver.config.k8s.io/v1',
    kind: 'EncryptionConfiguration',
    resources: [{ resources: ['secrets'], providers }],
  };
  return writeFile(ENCRYPTION_CONFIG, `${JSON.stringify(configuration, null, 2)}\n`);
}

/** Writes every Secret back unchanged, which stores it under the current key. */
export async function rewriteSecrets(context: Context, key: EncryptionKey): Promise<void> {
  let count = 0;
  for await (const page of context.kube.pages<KubeObject>('/api/v1/secrets')) {
    for (const secret of page) {
      context.signal.throwIfAborted();
      const { namespace = '', name } = secret.metadata;
      // One that has changed or gone since the listing needs no rewriting.
      await context.kube.call(
        { method: 'PUT', path: `/api/v1/namespaces/${namespace}/secrets/${name}`, body: secret },
        404,
        409,
      );
    }
    context.activity(`${(count += page.length)} secrets rewritten`);
  }
  await noteInCluster(context, { secretsKey: JSON.stringify(key) });
}
