import { createDecipheriv, createHmac, pbkdf2Sync } from 'node:crypto';
import { messageOf, Refusal } from '../../base/errors.js';
import type { Position } from '../../cluster/cluster.js';
import { decode, readSource, refusal, type Source } from '../source.js';

const HEADER = /^\$ANSIBLE_VAULT;1\.[12];AES256(?:;\S*)?\s+([\da-f\s]+)$/i;

export function isEncrypted(text: string): boolean {
  return text.trimStart().startsWith('$ANSIBLE_VAULT;');
}

/** Reads Ansible Vault's format, versions 1.1 and 1.2. */
export class Vault {
  /** The files that are encrypted as a whole. */
  readonly files = new Set<string>();
  private password?: string;
  private readonly opened = new Map<string, Buffer>();

  constructor(private readonly askPassword?: () => Promise<string>) {}

  /** Gets the password, once, if the text has anything encrypted in it. */
  async prepare({ file, text }: Source): Promise<void> {
    if (this.password !== undefined || !this.askPassword || !/^[^#\n]*\$ANSIBLE_VAULT;/m.test(text)) return;
    const password = await this.askPassword().catch((error: unknown) => {
      if (error instanceof Refusal) throw error;
      const message = `The vault password could not be read: ${messageOf(error)}.`;
      throw refusal({ code: 'vault-password', message, file, next: 'Check --vault-password-file.' });
    });
    this.password = password.trim();
  }

  /** Reads a file, decrypted if the whole of it is encrypted. */
  async read(file: string): Promise<Source> {
    return this.open(await readSource(file));
  }

  async open(source: Source): Promise<Source> {
    await this.prepare(source);
    const { file, text } = source;
    if (!isEncrypted(text)) return source;
    this.files.add(file);
    return decode(file, this.decrypt(text, { file, line: 1 }));
  }

  decrypt(text: string, at: Position): Buffer {
    const known = this.opened.get(text);
    if (known) return known;
    const body = HEADER.exec(text.trim())?.[1]?.replace(/\s/g, '') ?? '';
    const parts = Buffer.from(body, 'hex').toString().split('\n');
    const [salt, signature, data] = parts.map((part) => Buffer.from(part, 'hex'));
    if (!salt || !signature || !data?.length || data.length % 16 !== 0) {
      const message = 'The encrypted text is cut short, or not in the format of Ansible Vault.';
      throw refusal({ code: 'vault-damaged', message, ...at, next: 'Encrypt the value again.' });
    }
    const next = 'Give the password with --vault-password-file FILE or --ask-vault-pass.';
    if (this.password === undefined) {
      throw refusal({ code: 'vault-password', message: 'This is encrypted with Ansible Vault.', ...at, next });
    }
    const keys = pbkdf2Sync(this.password, salt, 10_000, 80, 'sha256');
    if (!createHmac('sha256', keys.subarray(32, 64)).update(data).digest().equals(signature)) {
      throw refusal({ code: 'vault-password', message: 'The vault password does not decrypt this.', ...at, next });
    }
    const padded = createDecipheriv('aes-256-ctr', keys.subarray(0, 32), keys.subarray(64)).update(data);
    const plain = padded.subarray(0, padded.length - (padded.at(-1) ?? 0));
    this.opened.set(text, plain);
    return plain;
  }
}
