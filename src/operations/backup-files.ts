import { existsSync, statSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import type { Backup } from '../backup/format.js';
import { kindOfFile, openBackup, plainSource } from '../backup/read.js';
import { Failure, type Problem } from '../base/errors.js';
import { ENCRYPTION_CONFIG } from '../cluster/layout.js';
import { revealSecret } from '../cluster/secrets.js';
import type { Settings } from '../cluster/settings.js';
import type { LocalFiles } from '../components/local-files.js';
import type { Intent, RestoreIntent } from '../planning/intent.js';

const SETTING = 'etcd.backup.password';

/** A host's timer reads the password as openssl does: one line, cut at this length. */
const MOST_PASSWORD_BYTES = 1000;

function usable(password: string | undefined): string | undefined {
  if (password === undefined) return undefined;
  if (/^\P{Cc}+$/u.test(password) && Buffer.byteLength(password) <= MOST_PASSWORD_BYTES) return password;
  throw new Failure({
    code: 'backup-password',
    message: `A backup's password must be one line of at most ${MOST_PASSWORD_BYTES} bytes, and not empty.`,
    next: 'Correct the password.',
  });
}

/** A slip in `--to` must not cost the user a file of another kind. */
async function checkTarget(path: string): Promise<void> {
  if (!existsSync(path)) return;
  const found = statSync(path);
  if (found.isFile() && (found.size === 0 || ['archive', 'encrypted'].includes((await kindOfFile(path)) ?? ''))) return;
  throw new Failure({
    code: 'file-exists',
    file: path,
    message: `This is ${found.isDirectory() ? 'a folder' : 'not a backup'}, so it is not replaced.`,
    next: 'Give --to the name of a new file.',
  });
}

async function open(intent: RestoreIntent, prefix: string, password: () => string | undefined): Promise<Backup> {
  const backup = await openBackup(intent.file, { prefix, password });
  if (intent.encryptionKeys === undefined) return backup;
  const source = await plainSource(intent.encryptionKeys, password, (head) => /^\{\s*"/.test(head.toString()));
  return { ...backup, keys: { [ENCRYPTION_CONFIG]: await text(source()), ...backup.keys } };
}

function orProblem<T>(read: () => T): T | Problem {
  try {
    return read();
  } catch (error) {
    if (error instanceof Failure) return error.problem;
    throw error;
  }
}

/** Reads only the files and secrets that this command needs. */
export async function backupFiles(intent: Intent, { etcd }: Settings, given?: string): Promise<Partial<LocalFiles>> {
  const own = (): string | undefined => usable(revealSecret(etcd.backup?.password, SETTING));
  if (intent.action === 'backup' && intent.to !== undefined) await checkTarget(intent.to);
  const backupPassword = orProblem(() => usable(given) ?? own());
  if (intent.action === 'backup' || intent.action === 'reset') return { backupPassword };
  const schedulePassword = etcd.backup?.schedule === undefined ? undefined : own();
  const opens = intent.action === 'restore' && etcd.mode !== 'external';
  const backup = opens ? await open(intent, etcd.prefix, () => given ?? own()) : undefined;
  return { backupPassword, schedulePassword, backup };
}
