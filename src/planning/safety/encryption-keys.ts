import { isSame } from '../../base/digest.js';
import type { Settings } from '../../cluster/settings.js';
import type { EncryptionKey } from '../../observe/records.js';

const PLAIN: EncryptionKey = { provider: 'identity', name: '' };

const idOf = ({ provider, name }: EncryptionKey): string => `${provider}:${name}`;

export interface KeyPlan {
  /** What every control plane ends with. */
  final: EncryptionKey[];
  /** What a control plane has in between, so that it reads every key before any other writes with a new one. */
  reading: (present: EncryptionKey[]) => EncryptionKey[];
  /** Whether that round is needed. */
  spreads: boolean;
  /** The key that no control plane has yet. */
  created?: EncryptionKey;
}

/** Keys are only ever added. A file that says nothing of encryption keeps the key that is in use. */
export function planKeys(encryption: Settings['kubernetes']['encryption'], present: EncryptionKey[][]): KeyPlan {
  const { provider = 'secretbox', key = 'key1' } = encryption ?? {};
  const asked = provider === 'identity' ? PLAIN : { provider, name: key };
  const writer = encryption ? asked : (present[0]?.[0] ?? PLAIN);
  const known = present.flat();
  if (known.length === 0 && writer === PLAIN) return { final: [], reading: (keys) => keys, spreads: false };
  const all = [...new Map([...known, writer, PLAIN].map((each) => [idOf(each), each]))]
    .sort(([left], [right]) => (left < right ? -1 : 1))
    .map(([, each]) => each);
  const ledBy = (first: EncryptionKey): EncryptionKey[] => [first, ...all.filter((each) => !isSame(each, first))];
  return {
    final: ledBy(writer),
    reading: (keys) => ledBy(keys[0] ?? PLAIN),
    spreads: present.some((keys) => keys.length < all.length),
    created: known.some((each) => isSame(each, writer)) ? undefined : writer,
  };
}
