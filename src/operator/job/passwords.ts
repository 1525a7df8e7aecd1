import { constants, privateDecrypt } from 'node:crypto';
import { refusal } from '../../formats/source.js';

const SEALED = /(ansible_\w{0,12}pass(?:word)?["']?:[ \t]+)(["']?)VAULT;([A-Za-z0-9+/=]*)\2/g;
const PASSWORD =
  /(?:pass|password|passwd|passphrase|secret|token)["']?[ \t]*[:=][ \t]*(?:!unsafe )?(?:"((?:[^"\\\n]|\\.)+)"|'([^'\n]+)'|([^\s"'{][^\s"',}]*))/gi;
const URL_LOGIN = /:\/\/[^\s/:@]*:([^\s/@]+)@/g;

export function hasSealedPasswords(inventory: string): boolean {
  return inventory.search(SEALED) >= 0;
}

/** Node.js 20 refuses to take off PKCS #1 v1.5 padding, which is `00 02`, at least eight other bytes, and `00`. */
function decrypt(key: string, sealed: string): string | Error {
  try {
    const block = privateDecrypt({ key, padding: constants.RSA_NO_PADDING }, Buffer.from(sealed, 'base64'));
    const end = block.indexOf(0, 2);
    if (block.readUInt16BE() !== 2 || end < 10) return new Error('it was sealed for another key');
    return block.subarray(end + 1).toString();
  } catch (error) {
    if (error instanceof Error) return error;
    throw error;
  }
}

/** Opens Kubean's `VAULT;…` passwords with the RSA key that Kubean made. Line numbers stay as they are. */
export function openPasswords(inventory: string, key: string): string {
  return inventory.replace(SEALED, (...[, start, , sealed, offset]: [string, string, string, string, number]) => {
    const password = decrypt(key, sealed);
    if (typeof password === 'string') return `${start}!unsafe ${JSON.stringify(password.replace(/\n+$/, ''))}`;
    throw refusal({
      code: 'password-sealed',
      message: 'A VAULT; password cannot be opened with the key sk of the ConfigMap kubean-config.',
      file: 'hosts.yml',
      line: inventory.slice(0, offset).split('\n').length,
      evidence: [password.message],
      next: 'Restore that ConfigMap, or log in with a key through sshAuthRef.',
    });
  });
}

/** The values in some settings that look like passwords. A hook's output line with one is kept out of statuses. */
export function passwordsIn(text: string): string[] {
  const values = [...text.matchAll(PASSWORD)].map(
    ([, double, single, bare]) => double?.replace(/\\(.)/g, '$1') ?? single ?? bare ?? '',
  );
  return [...values, ...[...text.matchAll(URL_LOGIN)].map(([, password = '']) => password)];
}
