import type { Command } from 'commander';
import { clusterFrom, clusterOptions, connectionOptions, limitOf, singleOption } from '../options.js';
import type { ClusterFlags, ConnectionFlags } from '../options.js';

async function showCheck(flags: ClusterFlags & ConnectionFlags & { limit?: string }): Promise<void> {
  const [cluster, limit] = [await clusterFrom(flags), await limitOf(flags)];
  const [{ check }, { inspect }, { stdout, oneLine }, { renderProblems }, { count }, { EXIT }] = await Promise.all([
    import('../../operations/index.js'),
    import('../inspect.js'),
    import('../output.js'),
    import('../problems.js'),
    import('../format.js'),
    import('../exit.js'),
  ]);
  const report = await inspect(flags, (options) => check(cluster, { ...options, limit }));
  const passed = `${stdout.paint('green', '✓')} ${oneLine(report.name)}: on ${count(report.nodes.length, 'node')}, a pod starts, reaches pods, Services, the API and DNS, and gives its log.`;
  if (flags.output === 'json') stdout.json(report);
  else stdout.print(report.ok ? passed : renderProblems(report.problems, stdout));
  process.exitCode = report.ok ? EXIT.done : EXIT.failed;
}

export function registerCheck(program: Command): void {
  const command = connectionOptions(clusterOptions(program.command('check')));
  singleOption(command, '-l, --limit <pattern>', 'check only these nodes: an Ansible host pattern, or @file')
    .description('prove that every node works, with short-lived pods')
    .action(showCheck);
}
