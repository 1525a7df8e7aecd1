import type { Command } from 'commander';
import { clusterFrom, clusterOptions, connectionOptions, type ClusterFlags, type ConnectionFlags } from '../options.js';

type Flags = ClusterFlags & ConnectionFlags;

async function showStatus(flags: Flags): Promise<void> {
  const cluster = await clusterFrom(flags);
  const [operations, { inspect }, { stdout }, { renderStatus }, { EXIT }] = await Promise.all([
    import('../../operations/index.js'),
    import('../inspect.js'),
    import('../output.js'),
    import('../status-view.js'),
    import('../exit.js'),
  ]);
  const status = await inspect(flags, (options) => operations.status(cluster, options));
  if (flags.output === 'json') stdout.json(status);
  else stdout.print(renderStatus(status, stdout));
  // Hosts that cannot be reached may well hold a cluster.
  const blank = !status.installed && status.problems.length === 0;
  process.exitCode = status.health === 'healthy' || blank ? EXIT.done : EXIT.failed;
}

async function showKubeconfig(flags: Flags): Promise<void> {
  const cluster = await clusterFrom(flags);
  const [operations, { inspect }, { stdout }, { parse }] = await Promise.all([
    import('../../operations/index.js'),
    import('../inspect.js'),
    import('../output.js'),
    import('yaml'),
  ]);
  const kubeconfig = await inspect(flags, (options) => operations.kubeconfig(cluster, options));
  if (flags.output === 'json') stdout.json(parse(kubeconfig));
  else stdout.print(kubeconfig.trimEnd());
}

export function registerStatus(program: Command): void {
  connectionOptions(clusterOptions(program.command('status')))
    .description('show the health of the cluster')
    .action(showStatus);
  connectionOptions(clusterOptions(program.command('kubeconfig')))
    .description("print an administrator's kubeconfig")
    .action(showKubeconfig);
}
