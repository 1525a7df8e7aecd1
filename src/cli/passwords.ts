import { readFile, stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { Failure, messageOf, Refusal } from '../base/errors.js';
import { revealSecret } from '../cluster/secrets.js';
import { expandHome } from '../formats/paths.js';
import type { ConnectOptions } from '../operations/types.js';
import type { ConnectionFlags, VaultFlags } from './flags.js';
import { askPassword } from './prompts.js';

/** As in Ansible, an executable file is a script that prints the password. */
async function readVaultPassword(path: string): Promise<string> {
  try {
    const [text, { mode }] = await Promise.all([readFile(path, 'utf8'), stat(path)]);
    if ((mode & 0o111) === 0 || !text.startsWith('#!')) return text.trim();
    const { execa } = await import('execa');
    const script = await execa(resolve(path), { stdin: 'inherit', stderr: 'inherit', reject: false });
    // execa's own error would quote the script's output.
    if (script.failed) throw new Error(`the script failed with status ${script.exitCode ?? 'unknown'}`);
    return script.stdout.trim();
  } catch (error) {
    throw new Refusal([
      {
        code: 'vault-password-unreadable',
        message: 'The vault password could not be read.',
        file: path,
        evidence: [messageOf(error)],
        next: 'Check --vault-password-file, or use --ask-vault-pass.',
      },
    ]);
  }
}

/** The password is fetched at most once, and only if something is encrypted. */
export function vaultPasswordFrom(flags: VaultFlags): (() => Promise<string>) | undefined {
  const file = flags.vaultPasswordFile ?? process.env.ANSIBLE_VAULT_PASSWORD_FILE;
  let password: Promise<string> | undefined;
  if (flags.askVaultPass) return () => (password ??= askPassword('vault password', 'Use --vault-password-file.'));
  return file ? () => (password ??= readVaultPassword(expandHome(file))) : undefined;
}

async function passwordFor(what: string, variable: string, ask: boolean | undefined): Promise<string | undefined> {
  return ask ? askPassword(what, `Set ${variable} instead.`) : process.env[variable] || undefined;
}

/** A slip in the password of a new backup would show only on the day that it is needed. */
async function askTwice(): Promise<string> {
  const ask = (what: string): Promise<string> => askPassword(what, 'Set KUBEWRIGHT_BACKUP_PASSWORD instead.');
  const password = await ask("backup's password");
  if (password === (await ask('same password again'))) return password;
  throw new Refusal([{ code: 'backup-password', message: 'The two passwords differ.', next: 'Run the same command.' }]);
}

async function backupPasswordFrom({ passwordFile, askBackupPass, to }: ConnectionFlags): Promise<string | undefined> {
  if (passwordFile === undefined && askBackupPass && to !== undefined) return askTwice();
  if (passwordFile === undefined) return passwordFor("backup's password", 'KUBEWRIGHT_BACKUP_PASSWORD', askBackupPass);
  try {
    return revealSecret({ file: passwordFile }, '--password-file');
  } catch (error) {
    throw error instanceof Failure ? new Refusal([error.problem]) : error;
  }
}

export async function connectOptionsFrom(flags: ConnectionFlags): Promise<ConnectOptions> {
  return {
    sshPassword: await passwordFor('SSH password', 'KUBEWRIGHT_SSH_PASSWORD', flags.askPass),
    sudoPassword: await passwordFor('sudo password', 'KUBEWRIGHT_SUDO_PASSWORD', flags.askSudoPass),
    backupPassword: await backupPasswordFrom(flags),
    concurrency: flags.concurrency,
  };
}
