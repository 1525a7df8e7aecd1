import type { Command } from 'commander';
import * as options from '../options.js';

async function check(flags: options.ClusterFlags & options.ConnectionFlags & { days?: number }): Promise<void> {
  const cluster = await options.clusterFrom(flags);
  const [{ checkCertificates }, { inspect }, { stdout }, { renderCertificates }, { EXIT }] = await Promise.all([
    import('../../operations/index.js'),
    import('../inspect.js'),
    import('../output.js'),
    import('../certificates-view.js'),
    import('../exit.js'),
  ]);
  const report = await inspect(flags, (connection) => checkCertificates(cluster, flags.days, connection));
  if (flags.output === 'json') stdout.json(report);
  else stdout.print(renderCertificates(report, stdout));
  if (report.problems.length === 0) return;
  process.exitCode = report.problems.every(({ code }) => code === 'certificate-expiring') ? EXIT.pending : EXIT.failed;
}

async function renew(flags: options.ChangeFlags & { limit?: string }): Promise<void> {
  const { runChange } = await import('../change.js');
  await runChange(
    await options.clusterFrom(flags),
    { action: 'renew-certs', limit: await options.limitOf(flags) },
    flags,
  );
}

export function registerCerts(program: Command): void {
  const certs = program.command('certs').description("check and renew the cluster's certificates");
  options
    .connectionOptions(options.clusterOptions(certs.command('check')))
    .description('list every certificate; exit with 3 if one expires soon, and with 1 if one has expired')
    .option('--days <count>', 'how soon is soon (default: 30)', options.positiveInteger)
    .action(check);
  options
    .limitOption(options.changeOptions(certs.command('renew')))
    .description('give each host new certificates, also when they have expired')
    .action(renew);
}
