import { resolve } from 'node:path';
import type { Command } from 'commander';
import type { Intent } from '../../planning/intent.js';
import { changeOptions, clusterFrom, type ChangeFlags } from '../options.js';

function passwordOptions(command: Command): Command {
  return changeOptions(command)
    .option('--password-file <file>', "a file with the backup's password (or set KUBEWRIGHT_BACKUP_PASSWORD)")
    .option('--ask-backup-pass', "ask for the backup's password");
}

async function run(intent: Intent, flags: ChangeFlags): Promise<void> {
  const { runChange } = await import('../change.js');
  await runChange(await clusterFrom(flags), intent, flags);
}

export function registerEtcd(program: Command): void {
  const etcd = program.command('etcd').description("back up, restore and recover the cluster's data");

  passwordOptions(etcd.command('backup').description('write all that a rebuild needs to one file'))
    .requiredOption('--to <file>', 'where to write it, on this machine')
    .action((flags: ChangeFlags & { to: string }) =>
      run({ action: 'backup', to: resolve(flags.to) }, { ...flags, yes: true }),
    );

  passwordOptions(etcd.command('restore').description('put a backup back, on the running cluster or on blank hosts'))
    .argument('<backup>', 'a backup, or a snapshot that an upgrade or a wipe saved')
    .option('--encryption-keys <file>', 'the encryption.json that was saved beside such a snapshot')
    .action((file: string, flags: ChangeFlags & { encryptionKeys?: string }) =>
      run({ action: 'restore', file: resolve(file), encryptionKeys: flags.encryptionKeys }, flags),
    );

  changeOptions(etcd.command('recover').description('go on from the survivors when the quorum is lost for good'))
    .argument('[lost...]', 'names or addresses of the hosts that are gone')
    .action((lost: string[], flags: ChangeFlags) => run({ action: 'recover', lost }, flags));
}
