import type { Command } from 'commander';
import type { ApplyIntent } from '../../planning/intent.js';
import {
  changeOptions,
  clusterFrom,
  clusterOptions,
  connectionOptions,
  limitOf,
  limitOption,
  type ChangeFlags,
  type PlanFlags,
} from '../options.js';

type ScopeFlags = Pick<ApplyIntent, 'limit' | 'prune' | 'wipeEtcd' | 'allowDataLoss'> & { addons?: string | true };

export function lossOption(command: Command): Command {
  return command.option('--allow-data-loss', 'go ahead although bare pods or local volumes are lost');
}

function applyOptions(command: Command): Command {
  return lossOption(limitOption(command))
    .option(
      '--addons [names]',
      'change only add-ons, or those in a list with commas, whatever the state of the workers',
    )
    .option('--prune', 'remove nodes and add-ons that are no longer in the file')
    .option('--wipe-etcd', "delete an earlier cluster's objects from etcd, after saving a snapshot");
}

async function applyIntent(flags: ScopeFlags): Promise<ApplyIntent> {
  const { prune, wipeEtcd, allowDataLoss } = flags;
  const addons = flags.addons === true ? [] : flags.addons?.split(',');
  return { action: 'apply', limit: await limitOf(flags), addons, prune, wipeEtcd, allowDataLoss };
}

export function registerChanges(program: Command): void {
  const plan = program.command('plan').description('show what apply would do, and why');
  applyOptions(connectionOptions(clusterOptions(plan)))
    .option('--exit-code', 'exit with 3 when there are changes')
    .action(async (flags: PlanFlags & ScopeFlags) => {
      const { showPlan } = await import('../change.js');
      await showPlan(await clusterFrom(flags), await applyIntent(flags), flags);
    });

  const apply = program.command('apply').description('install, scale, upgrade, reconfigure or repair the cluster');
  applyOptions(changeOptions(apply)).action(async (flags: ChangeFlags & ScopeFlags) => {
    const { runChange } = await import('../change.js');
    await runChange(await clusterFrom(flags), await applyIntent(flags), flags);
  });

  lossOption(changeOptions(program.command('remove').description('drain hosts and take them out of the cluster')))
    .argument('<host...>', 'names or addresses')
    .option('--force', 'also remove hosts that are dead')
    .action(async (hosts: string[], flags: ChangeFlags & ScopeFlags & { force?: boolean }) => {
      const { runChange } = await import('../change.js');
      const { force, allowDataLoss } = flags;
      await runChange(await clusterFrom(flags), { action: 'remove', hosts, force, allowDataLoss }, flags);
    });

  lossOption(limitOption(changeOptions(program.command('reset').description('remove the cluster from its hosts'))))
    .option('--wipe-etcd', "also delete the cluster's objects from an etcd that stays, after saving a snapshot")
    .option('--no-backup', "do not save a backup before etcd's data is deleted")
    .action(async (flags: ChangeFlags & ScopeFlags & { backup: boolean }) => {
      const { runChange } = await import('../change.js');
      const cluster = await clusterFrom(flags);
      const { wipeEtcd, allowDataLoss, backup } = flags;
      await runChange(
        cluster,
        { action: 'reset', limit: await limitOf(flags), wipeEtcd, allowDataLoss, backup },
        flags,
      );
    });
}
