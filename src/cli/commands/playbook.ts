import { Option, type Command } from 'commander';
import type { Cluster } from '../../cluster/cluster.js';
import type { SshSpec } from '../../cluster/schema.js';
import type { Intent } from '../../planning/intent.js';
import { outputOption, positiveInteger, type ChangeFlags, type OutputFlags, type VaultFlags } from '../options.js';
import { stderr } from '../output.js';

/** ansible-playbook's options. Commander keeps each long spelling apart. */
export interface PlaybookFlags extends OutputFlags {
  inventory?: string[];
  inventoryFile?: string[];
  extraVars?: string[];
  set?: string[];
  limit?: string;
  user?: string;
  privateKey?: string;
  keyFile?: string;
  becomeUser?: string;
  becomeMethod?: string;
  connection?: string;
  askPass?: boolean;
  askBecomePass?: boolean;
  askBecome?: boolean;
  connectionPasswordFile?: string;
  becomePasswordFile?: string;
  vaultPasswordFile?: string;
  vaultPassFile?: string;
  vaultId?: string[];
  askVaultPass?: boolean;
  askVaultPassword?: boolean;
  sshCommonArgs?: string;
  sshExtraArgs?: string;
  timeout?: number;
  forks?: number;
  check?: boolean;
  syntaxCheck?: boolean;
  tags?: string;
  skipTags?: string;
  startAtTask?: string;
  yes?: boolean;
}

export interface Invocation {
  cluster: Cluster;
  /** Missing when there is nothing to do. */
  intent?: Intent;
  flags: ChangeFlags;
}

/** Understood, but left out of the help. */
const RARE_OPTIONS = [
  '--key-file <file>',
  '--become-method <method>',
  '--ask-become',
  '-c, --connection <type>',
  '--connection-password-file <file>',
  '--become-password-file <file>',
  '--vault-pass-file <file>',
  '--ask-vault-password',
  '--ssh-common-args <args>',
  '--ssh-extra-args <args>',
  '--syntax-check',
  '-t, --tags <tags>',
  '--skip-tags <tags>',
  '--start-at-task <task>',
  '-v, --verbose',
  '--flush-cache',
];

/** Ansible reads `-u=root` as `-u root`, where commander keeps the sign. */
function plain(value: string): string {
  return value.replace(/^=/, '');
}

function count(value: string): number {
  return positiveInteger(plain(value));
}

function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, plain(value)];
}

/** `--vault-id` is `[LABEL@]SOURCE`, and its source is a file or `prompt`. */
function vaultFlags(flags: PlaybookFlags): VaultFlags {
  const source = flags.vaultId?.[0]?.replace(/^[^@]*@/, '');
  const prompt = source === 'prompt' || undefined;
  return {
    vaultPasswordFile: flags.vaultPasswordFile ?? flags.vaultPassFile ?? (prompt ? undefined : source),
    askVaultPass: flags.askVaultPass ?? flags.askVaultPassword ?? prompt,
  };
}

/** The login that came from options and holds for all hosts; other commands have no -u or --private-key. */
function loginOf({ spec: { ssh } }: Cluster, flags: PlaybookFlags): string[] {
  return [
    ...(flags.user && ssh?.user ? [`ssh.user=${ssh.user}`] : []),
    ...((flags.privateKey ?? flags.keyFile) && ssh?.keyFile ? [`ssh.keyFile=${ssh.keyFile}`] : []),
  ];
}

/** The options that stand for connection variables. As in Ansible, the inventory's own win over them. */
function connectionVars(flags: PlaybookFlags): Record<string, string | undefined> {
  return {
    ansible_user: flags.user,
    ansible_private_key_file: flags.privateKey ?? flags.keyFile,
    ansible_become_user: flags.becomeUser,
    ansible_become_method: flags.becomeMethod,
    ansible_connection: flags.connection,
    ansible_ssh_common_args: flags.sshCommonArgs,
    ansible_ssh_extra_args: flags.sshExtraArgs,
  };
}

/** Turns an ansible-playbook command line into a cluster and what to do with it. Reads files, and connects nowhere. */
export async function interpret(name: string, given: PlaybookFlags): Promise<Invocation> {
  const [{ load }, { playbookNamed, requestOf }, { expandLimit }, { vaultPasswordFrom }, { Refusal }, { expandHome }] =
    await Promise.all([
      import('../../formats/load.js'),
      import('../../formats/playbook.js'),
      import('../../cluster/patterns.js'),
      import('../passwords.js'),
      import('../../base/errors.js'),
      import('../../formats/paths.js'),
    ]);
  const usage = (message: string, next: string): Error => new Refusal([{ code: 'usage', message, next }]);
  const playbook = playbookNamed(name);
  if (given.tags ?? given.skipTags ?? given.startAtTask) {
    const next = 'Leave out --tags, --skip-tags and --start-at-task; --check shows what would change.';
    throw usage('Kubewright has no tags or tasks to pick from, and would do more than was asked.', next);
  }
  const [file = process.env.ANSIBLE_INVENTORY, ...moreInventories] = [given.inventory, given.inventoryFile].flatMap(
    (paths) => paths ?? [],
  );
  if (file === undefined) throw usage('No inventory is given.', 'Add -i with an inventory or its folder.');
  if (given.vaultId && given.vaultId.length > 1)
    throw usage('One vault password serves for all encrypted values.', 'Give --vault-id once.');
  const vault = vaultFlags(given);
  const { extraVars, set, output, askPass } = given;
  const options = { extraVars, set, moreInventories, defaultVars: connectionVars(given) };
  const { cluster, problems, inventory } = await load(file, {
    ...options,
    vaultPassword: vaultPasswordFrom(vault),
  });
  if (!cluster || problems.length > 0) throw new Refusal(problems);
  const limit = given.limit === undefined ? undefined : await expandLimit(given.limit);
  const request = requestOf(playbook, cluster, inventory?.switches ?? {}, limit);
  const yes = given.yes ?? request?.confirmed;
  return {
    cluster: withFallbacks(cluster, given, expandHome),
    intent: request?.intent,
    flags: {
      ...vault,
      file,
      extraVars,
      set,
      output,
      yes,
      askPass,
      askSudoPass: given.askBecomePass ?? given.askBecome,
      login: loginOf(cluster, given),
      concurrency: given.forks,
    },
  };
}

function withFallbacks(
  cluster: Cluster,
  { timeout, ...flags }: PlaybookFlags,
  expand: (path: string) => string,
): Cluster {
  const ssh: SshSpec = {
    ...(flags.connectionPasswordFile && { password: { file: expand(flags.connectionPasswordFile) } }),
    ...(flags.becomePasswordFile && { sudoPassword: { file: expand(flags.becomePasswordFile) } }),
  };
  return {
    ...cluster,
    defaults: { ...cluster.defaults, ssh, ...(timeout && { timeouts: { connect: `${timeout}s` } }) },
  };
}

async function play(name: string, given: PlaybookFlags): Promise<void> {
  const { cluster, intent, flags } = await interpret(name, given);
  const { mentionIgnored } = await import('../ignored-view.js');
  mentionIgnored(cluster);
  if (given.syntaxCheck) {
    stderr.print('The inventory is valid.');
    return;
  }
  if (!intent) {
    stderr.print('Nothing to do: every run looks at all hosts, so there are no facts to gather first.');
    return;
  }
  const { runChange, showPlan } = await import('../change.js');
  await (given.check ? showPlan : runChange)(cluster, intent, flags);
}

export function playbookOptions(command: Command): Command {
  command
    .argument('<playbook>', 'cluster.yml, scale.yml, upgrade-cluster.yml, remove-node.yml or reset.yml')
    .option('-i, --inventory <path>', 'an inventory or its folder (repeatable)', collect)
    .option('-e, --extra-vars <vars>', 'variables: key=value, JSON or @file (repeatable)', collect)
    .option('-l, --limit <pattern>', 'change only these hosts', plain)
    .option('-u, --user <user>', 'log in as this user', plain)
    .option('--private-key <file>', 'log in with this key')
    .option('-k, --ask-pass', 'ask for the SSH password')
    .option('-K, --ask-become-pass', 'ask for the sudo password')
    .option('-b, --become', 'accepted; sudo is used whenever the user is not root')
    .option('--become-user <user>', 'must be root')
    .option('-C, --check', 'show the plan and change nothing')
    .option('-D, --diff', 'accepted; a plan always shows its diffs')
    .option('-f, --forks <count>', 'how many hosts to work on at once', count)
    .option('-T, --timeout <seconds>', 'how long to wait for a connection', count)
    .option('--vault-password-file <file>', 'a file or script that gives the Ansible Vault password')
    .option('-J, --ask-vault-pass', 'ask for the Ansible Vault password')
    .option('--set <path=value>', 'override a setting of the cluster file (repeatable)', collect)
    .option('-y, --yes', 'answer yes where the playbook would ask');
  for (const flags of RARE_OPTIONS) command.addOption(new Option(flags).hideHelp());
  for (const flags of ['--inventory-file <path>', '--vault-id <id>'])
    command.addOption(new Option(flags).argParser(collect).hideHelp());
  return outputOption(command);
}

export function registerPlaybook(program: Command): void {
  playbookOptions(program.command('playbook')).description('run a Kubespray command line as it stands').action(play);
}
