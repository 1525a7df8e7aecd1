import { InvalidArgumentError, Option, type Command } from 'commander';
import type { Cluster } from '../cluster/cluster.js';
import type { load } from '../formats/load.js';
import { DEFAULT_FILE, type ClusterFlags } from './flags.js';

export * from './flags.js';

// `--help` loads this file, so everything but commander is imported when it is needed.

export type Loaded = Awaited<ReturnType<typeof load>>;

function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** Adds an option that takes one value. Commander would keep the last of several without a word. */
export function singleOption(command: Command, flags: string, description: string, fallback?: string): Command {
  const option = new Option(flags, description).default(fallback);
  return command.addOption(
    option.argParser((value: string, earlier: string | undefined) => {
      if (command.getOptionValueSource(option.attributeName()) !== 'cli' || value === earlier) return value;
      throw new InvalidArgumentError('The option takes one value, and is given twice.');
    }),
  );
}

export function positiveInteger(value: string): number {
  if (!/^[1-9]\d{0,8}$/.test(value)) throw new InvalidArgumentError('It must be a whole number, 1 or more.');
  return Number(value);
}

export function outputOption(command: Command): Command {
  return command.addOption(new Option('-o, --output <format>', 'what to print').choices(['text', 'json']));
}

export function clusterOptions(command: Command): Command {
  const file = 'a cluster file, an inventory or its folder, or Azure parameters';
  singleOption(command, '-f, --file <file>', file, DEFAULT_FILE);
  command.option('--set <path=value>', 'override a setting; the value is YAML (repeatable)', collect);
  return outputOption(command)
    .option('-e, --extra-vars <vars>', 'inventory variables: key=value, JSON or @file (repeatable)', collect)
    .option('--vault-password-file <file>', 'a file or script that gives the Ansible Vault password')
    .option('--ask-vault-pass', 'ask for the Ansible Vault password');
}

export function connectionOptions(command: Command): Command {
  return command
    .option('--ask-pass', 'ask for the SSH password (or set KUBEWRIGHT_SSH_PASSWORD)')
    .option('--ask-sudo-pass', 'ask for the sudo password (or set KUBEWRIGHT_SUDO_PASSWORD)')
    .option('--concurrency <count>', 'how many hosts to work on at once', positiveInteger);
}

/** The options of every command that changes a cluster. */
export function changeOptions(command: Command): Command {
  return connectionOptions(clusterOptions(command)).option('-y, --yes', 'do not ask before changing anything');
}

export function limitOption(command: Command): Command {
  return singleOption(command, '-l, --limit <pattern>', 'change only these hosts: an Ansible host pattern, or @file');
}

export async function limitOf({ limit }: { limit?: string }): Promise<string | undefined> {
  return limit === undefined ? undefined : (await import('../cluster/patterns.js')).expandLimit(limit);
}

export async function loadFrom(flags: ClusterFlags): Promise<Loaded> {
  const [{ load }, { vaultPasswordFrom }] = await Promise.all([import('../formats/load.js'), import('./passwords.js')]);
  const { file = DEFAULT_FILE, set, extraVars } = flags;
  return load(file, { set, extraVars, vaultPassword: vaultPasswordFrom(flags) });
}

/** The cluster to work on. Refuses a file with problems, and lists what of an inventory is not acted on. */
export async function clusterFrom(flags: ClusterFlags): Promise<Cluster> {
  const [{ cluster, problems }, { Refusal }, { mentionIgnored }] = await Promise.all([
    loadFrom(flags),
    import('../base/errors.js'),
    import('./ignored-view.js'),
  ]);
  if (!cluster || problems.length > 0) throw new Refusal(problems);
  mentionIgnored(cluster);
  return cluster;
}
