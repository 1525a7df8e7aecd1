import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Refusal } from '../../base/errors.js';
import type { Cluster } from '../../cluster/cluster.js';
import { settingsOf } from '../../cluster/settings.js';
import { readExtraVars } from '../../formats/ansible/extra-vars.js';
import type { Vars } from '../../formats/ansible/inventory.js';
import { Vault } from '../../formats/ansible/vault.js';
import type { Ignored } from '../../formats/assemble.js';
import { load } from '../../formats/load.js';
import { SWITCHES, type Switches } from '../../formats/playbook.js';
import { refusal } from '../../formats/source.js';
import type { Arguments } from '../job/arguments.js';
import { FILES, type Frozen } from '../job/frozen.js';

/** Variables that steer an action, and are no setting of the cluster. */
const STEERING: string[] = [...SWITCHES, 'node', 'undo', 'repo_list', 'repo_name', 'rhel_enable_repos'];
const VAULT_PASSWORD = 'vault-password';

export interface Inputs {
  cluster: Cluster;
  switches: Switches;
  /** Of the vars ConfigMap and `-e`, as they were written. */
  variables: Vars;
  ignored: Ignored[];
}

export interface Places {
  inputs: string;
  /** A private folder for the key and the known hosts. */
  scratch: string;
}

export const knownHostsFile = (scratch: string): string => join(scratch, 'known_hosts');

export function flagIn(variables: Vars, name: string): boolean | undefined {
  const tree = variables.get(name);
  if (!tree) return undefined;
  const text = tree.kind === 'scalar' ? tree.text : '';
  if (/^(true|yes|on|1)$/i.test(text)) return true;
  if (/^(false|no|off|0)$/i.test(text)) return false;
  throw refusal({ code: 'invalid-value', message: `${name} must be true or false.`, ...tree.at, next: 'Correct it.' });
}

/** A cluster file has no variables, so only those that steer an action may be given beside it. */
function nativeSwitches(variables: Vars): Switches {
  const strangers = [...variables].filter(([name]) => !STEERING.includes(name));
  const problems = strangers.map(([name, { at }]) => ({
    code: 'invalid-override',
    message: `The variable ${name} is for inventories, and this is a cluster file.`,
    ...at,
    next: 'Put the setting in cluster.yaml, or use --set PATH=VALUE.',
  }));
  if (problems.length > 0) throw new Refusal(problems);
  const node = variables.get('node');
  const nodes = (node?.kind === 'list' ? node.items : [node]).flatMap((each) =>
    each?.kind === 'scalar' ? each.text : [],
  );
  return { ...Object.fromEntries(SWITCHES.map((name) => [name, flagIn(variables, name)])), node: nodes.join() };
}

/** Defaults for ssh, which also hold for a bastion. Anything in the user's own files wins over them. */
function writeSshConfig({ inputs, scratch }: Places, user = 'root'): string {
  const quoted = (path: string): string => JSON.stringify(path.replaceAll('%', '%%'));
  const lines = [`User ${JSON.stringify(user)}`, `UserKnownHostsFile ${quoted(knownHostsFile(scratch))}`];
  if (existsSync(join(inputs, FILES.key))) {
    // ssh refuses a key without its last line end.
    writeFileSync(join(scratch, 'key'), `${readFileSync(join(inputs, FILES.key), 'utf8').trim()}\n`, { mode: 0o600 });
    lines.push(`IdentityFile ${quoted(join(scratch, 'key'))}`);
  }
  const file = join(scratch, 'ssh_config');
  writeFileSync(file, [...lines, 'HashKnownHosts no', 'UpdateHostKeys no', ''].join('\n'));
  return file;
}

function refuseLocalHosts(cluster: Cluster): void {
  const { hosts, ssh } = settingsOf(cluster);
  const local = hosts.find((host) => host.ssh?.local ?? ssh?.local);
  if (!local) return;
  const message = `${local.name} has a local connection, which in a Job would be the pod itself.`;
  throw refusal({ code: 'invalid-operation', message, host: local.name, next: 'Give it an address, and use SSH.' });
}

/** Reads the frozen files as the command line would read them. */
export async function readInputs({ hostsFile }: Frozen, args: Arguments, places: Places): Promise<Inputs> {
  const passwordFile = join(places.inputs, VAULT_PASSWORD);
  const vaultPassword = existsSync(passwordFile)
    ? (): Promise<string> => Promise.resolve(readFileSync(passwordFile, 'utf8').trim())
    : undefined;
  // As in Kubean, creating the operation is the confirmation.
  const confirmed = 'reset_confirmation=yes skip_confirmation=true';
  const extraVars = [`@${join(places.inputs, FILES.variables)}`, confirmed, ...args.extraVars];
  const options = { set: args.set, vaultPassword, ...(hostsFile === FILES.inventory && { extraVars }) };
  const { cluster, problems, ignored, inventory } = await load(join(places.inputs, hostsFile), options);
  if (!cluster || problems.length > 0) throw new Refusal(problems);
  refuseLocalHosts(cluster);
  const variables = await readExtraVars(extraVars, new Vault(vaultPassword));
  const defaults = {
    ...cluster.defaults,
    ssh: { configFile: writeSshConfig(places, args.user) },
    ...(args.timeout && { timeouts: { connect: `${args.timeout}s` } }),
  };
  return {
    cluster: { ...cluster, defaults },
    switches: inventory?.switches ?? nativeSwitches(variables),
    variables,
    ignored: ignored.filter(({ name }) => !STEERING.includes(name)),
  };
}
