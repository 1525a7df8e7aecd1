import { SYSTEM } from '../../../../kube/objects.js';
import { locateAll } from '../../../../kube/releases.js';
import { pathOf } from '../../../../kube/resources.js';
import type { Context } from '../../../../procedures/context.js';
import type { ManifestObject } from '../objects.js';
import type { CalicoRecord } from '../observe.js';
import { typhaProgram } from '../release.js';
import { TYPHA, TYPHA_NAMES, TYPHA_SECRET, typhaObjects } from '../typha.js';

const SECRETS = `${SYSTEM}/secrets`;
const LIFETIME_MS = 10 * 365 * 86_400_000;

export const isTypha = ({ metadata }: ManifestObject): boolean => metadata.name === TYPHA;

/** One Secret holds both ends, so that a killed run cannot leave halves that do not match. The CA's key is not kept. */
export async function ensureTyphaCertificates({ kube }: Context): Promise<void> {
  if (await kube.get(`${SECRETS}/${TYPHA_SECRET}`)) return;
  const { createAuthority, issue } = await import('../../../../etcd/certificates.js');
  const authority = await createAuthority('typha-ca');
  const [typha, node] = await Promise.all([
    issue(authority, { name: TYPHA_NAMES.typha, serves: [TYPHA_NAMES.typha], lifetimeMs: LIFETIME_MS }),
    issue(authority, { name: TYPHA_NAMES.node, serves: [], lifetimeMs: LIFETIME_MS }),
  ]);
  await kube.create(SECRETS, {
    metadata: { name: TYPHA_SECRET },
    stringData: {
      'ca.crt': authority.cert,
      ...{ 'typha.crt': typha.cert, 'typha.key': typha.key },
      ...{ 'node.crt': node.cert, 'node.key': node.key },
    },
  });
}

export async function removeTypha({ kube }: Context, record: CalicoRecord): Promise<void> {
  // The Secret is made first and deleted last, so without it any Typha is the administrator's own.
  if (!(await kube.get(`${SECRETS}/${TYPHA_SECRET}`))) return;
  for (const reference of await locateAll(kube, 'kube-system', typhaObjects(record, typhaProgram(record))))
    await kube.delete(pathOf(reference));
  await kube.delete(`${SECRETS}/${TYPHA_SECRET}`);
}
