import type { Command } from 'commander';
import { outputOption, type OutputFlags } from '../options.js';

export function registerRuns(program: Command): void {
  const runs = program.command('runs').description('look at past runs');
  outputOption(runs.command('list').description('list the runs of this machine, newest first')).action(
    async (flags: OutputFlags) => (await import('../runs-view.js')).printRuns(flags),
  );
  outputOption(runs.command('show').description("show a run's steps and logs"))
    .argument('[id]', 'an id, its start or end, or the path of a log (default: the latest run)')
    .option('--html <file>', 'write a page with the timeline')
    .action(async (id: string | undefined, flags: OutputFlags & { html?: string }) =>
      (await import('../runs-view.js')).printRun(id, flags),
    );
}
