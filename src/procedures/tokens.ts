import { randomInt } from 'node:crypto';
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

/** Makes a token for one join, and revokes it afterwards. One that a crash leaves behind is revoked by the next run. */
export async function withJoinToken(context: Context, join: (token: string) => Promise<unknown>): Promise<void> {
  const [id, secret] = [randomWord(6), randomWord(16)];
  const name = `bootstrap-token-${id}`;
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
  } finally {
    await revokeTokens(context, [name]);
  }
}
