import { randomInt } from 'node:crypto';
import { sha256 } from '../base/digest.js';
import { isTransient } from '../runner/retry.js';
import { TOKEN_DESCRIPTION } from '../cluster/layout.js';
import { SYSTEM } from '../kube/objects.js';
import type { Context } from './context.js';

const SECRETS = `${SYSTEM}/secrets`;
const LIFETIME_MS = 20 * 60_000;

function randomWord(length: number): string {
  return Array.from({ length }, () => randomInt(36).toString(36)).join('');
}

export async function revokeTokens(context: Context, secrets: string[]): Promise<void> {
  for (const name of secrets) await context.kube.delete(`${SECRETS}/${name}`);
}

/** A token's id is public. Taking it from the host's name lets a later try find the token. */
const tokenIdOf = (host: string): string =>
  BigInt(`0x${sha256(host)}`)
    .toString(36)
    .slice(-6);

export function tokenSecretOf(host: string): string {
  return `bootstrap-token-${tokenIdOf(host)}`;
}

/** Makes a token for one join, and revokes it if that fails for good. One that a crash leaves is revoked by the next run. */
export async function withJoinToken(
  context: Context,
  host: string,
  join: (token: string) => Promise<unknown>,
): Promise<void> {
  const [id, secret, name] = [tokenIdOf(host), randomWord(16), tokenSecretOf(host)];
  await revokeTokens(context, [name]);
  await context.kube.create(SECRETS, {
    metadata: { name },
    type: 'bootstrap.kubernetes.io/token',
    stringData: {
      description: TOKEN_DESCRIPTION,
      'token-id': id,
      'token-secret': secret,
      expiration: new Date(Date.now() + LIFETIME_MS).toISOString().replace(/\.\d+/, ''),
      'usage-bootstrap-authentication': 'true',
      'auth-extra-groups': 'system:bootstrappers:kubeadm:default-node-token',
    },
  });
  try {
    await join(`${id}.${secret}`);
  } catch (error) {
    // After a lost connection kubeadm may still be running, and need it.
    if (!isTransient(error)) await revokeTokens(context, [name]);
    throw error;
  }
}
