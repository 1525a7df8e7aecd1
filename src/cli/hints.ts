import { quote } from 'shlex';
import { DEFAULT_FILE, type ClusterFlags, type ConnectionFlags } from './flags.js';

/** A command about the same cluster. Values of `--set` and `-e` may be secret, so they are never repeated. */
function commandFor(name: string, flags: ClusterFlags): string {
  const words = ['kubewright', name];
  if (flags.file !== undefined && flags.file !== DEFAULT_FILE) words.push('-f', quote(flags.file));
  if (flags.vaultPasswordFile !== undefined) words.push('--vault-password-file', quote(flags.vaultPasswordFile));
  if (flags.askVaultPass) words.push('--ask-vault-pass');
  return words.join(' ');
}

function loginOptions({ login = [], askPass, askSudoPass }: ClusterFlags & ConnectionFlags): string[] {
  return [
    ...login.map((assignment) => `--set ${quote(assignment)}`),
    ...(askPass ? ['--ask-pass'] : []),
    ...(askSudoPass ? ['--ask-sudo-pass'] : []),
  ];
}

export function howToUse(name: string, flags: ClusterFlags & ConnectionFlags): string[] {
  const command = [commandFor('kubeconfig', flags), ...loginOptions(flags)].join(' ');
  const file = quote(`${name}.kubeconfig`);
  const overridden = (flags.set?.length ?? 0) + (flags.extraVars?.length ?? 0) > 0;
  return [
    `To use the cluster${overridden ? ' (add your --set and -e options)' : ''}:`,
    `  (umask 077; ${command} > ${file})`,
    `  kubectl --kubeconfig ${file} get nodes`,
  ];
}
