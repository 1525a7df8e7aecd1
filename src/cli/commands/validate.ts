import type { Command } from 'commander';
import type { Settings } from '../../cluster/settings.js';
import { count } from '../format.js';
import { renderIgnored } from '../ignored-view.js';
import { clusterOptions, DEFAULT_FILE, loadFrom, type ClusterFlags } from '../options.js';
import { oneLine, stderr, stdout } from '../output.js';

const MOST_PROBLEMS = 50;

function summaryOf({ name, hosts, kubernetes, etcd, network }: Settings): string {
  const having = (role: string): number => hosts.filter(({ roles }) => roles.some((each) => each === role)).length;
  const roles = `${count(having('control-plane'), 'control plane')}, ${count(having('worker'), 'worker')}`;
  return `${name}: Kubernetes ${kubernetes.version} on ${count(hosts.length, 'host')} (${roles}), ${etcd.mode} etcd, network ${network.plugin}`;
}

async function validate(flags: ClusterFlags): Promise<void> {
  const [{ cluster, problems, ignored, inventory }, { settingsOf }, { redact }, { renderProblems }, { EXIT }] =
    await Promise.all([
      loadFrom(flags),
      import('../../cluster/settings.js'),
      import('../../formats/redact.js'),
      import('../problems.js'),
      import('../exit.js'),
    ]);
  const settings = cluster && settingsOf(cluster);
  if (problems.length > 0) process.exitCode = EXIT.refused;
  if (flags.output === 'json') {
    const shown = settings && redact(settings, inventory?.secrets);
    stdout.json({ cluster: shown, problems, ignored, unstated: cluster?.unstated ?? [], dialect: inventory?.dialect });
    return;
  }
  stdout.print(renderIgnored({ ...cluster, ignored }, stdout));
  if (problems.length > 0 || !settings) {
    const rest = problems.length > MOST_PROBLEMS ? `; these are the first ${MOST_PROBLEMS}, and -o json lists all` : '';
    stderr.print([...renderProblems(problems.slice(0, MOST_PROBLEMS), stderr), '']);
    stderr.print(`Found ${count(problems.length, 'problem')}${rest}.`);
    return;
  }
  const kind = inventory ? `${inventory.dialect} inventory` : 'cluster file';
  stdout.print([
    `${stdout.paint('green', '✓')} ${oneLine(flags.file ?? DEFAULT_FILE)} is a valid ${kind}.`,
    `  ${summaryOf(settings)}`,
  ]);
}

export function registerValidate(program: Command): void {
  clusterOptions(program.command('validate'))
    .description('check a cluster file or an inventory, offline')
    .action(validate);
}
