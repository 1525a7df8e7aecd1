import type { Command } from 'commander';
import type { SignIn } from '../../azure/client.js';
import type { Preview } from '../../operations/types.js';
import { count } from '../format.js';
import { changeOptions, clusterFrom, clusterOptions, type ChangeFlags, type ClusterFlags } from '../options.js';
import { stdout } from '../output.js';
import { lossOption } from './changes.js';

/** The environment, a workload or managed identity, or a login with Azure's own tools. */
async function usualSignIn(): Promise<SignIn> {
  const { DefaultAzureCredential } = await import('@azure/identity');
  return { credential: new DefaultAzureCredential() };
}

async function render(flags: ClusterFlags): Promise<void> {
  const [cluster, { settingsOf }, { siteOf }, { resourcesOf, templateOf }] = await Promise.all([
    clusterFrom(flags),
    import('../../cluster/settings.js'),
    import('../../azure/template/site.js'),
    import('../../azure/template/template.js'),
  ]);
  const site = siteOf(settingsOf(cluster));
  stdout.print(JSON.stringify(templateOf(site, resourcesOf(site)), null, 2));
}

function questionAbout(name: string, { steps }: Preview): string {
  const deleted = steps.filter(({ phase }) => phase === 'delete');
  if (deleted.length === 0) return `Apply ${count(steps.length, 'step')} to the cluster ${name} on Azure?`;
  const machines = deleted.filter(({ id }) => id.includes('/virtualMachines/')).length;
  const loss = machines > 0 ? `, among them ${count(machines, 'machine')} with all their data` : '';
  return `Delete ${count(deleted.length, 'resource')} of the cluster ${name} from Azure${loss}? This cannot be undone.`;
}

async function move(
  direction: 'up' | 'down',
  flags: ChangeFlags & { allowDataLoss?: boolean; backup?: boolean },
  signIn: () => Promise<SignIn>,
): Promise<void> {
  const cluster = await clusterFrom(flags);
  const [operation, { conduct }] = await Promise.all([
    direction === 'up'
      ? import('../../azure/up.js').then(({ azureUp }) => azureUp)
      : import('../../azure/down.js').then(({ azureDown }) => azureDown),
    import('../conduct.js'),
  ]);
  const { name } = cluster.spec;
  const request = {
    name,
    flags,
    intent: { action: direction === 'up' ? 'apply' : 'reset' } as const,
    action: `azure ${direction}`,
    question: (preview: Preview) => questionAbout(name, preview),
  };
  process.exitCode = await conduct(request, async (options) =>
    operation(cluster, {
      ...options,
      allowDataLoss: flags.allowDataLoss,
      backup: flags.backup,
      signIn: await signIn(),
    }),
  );
}

export function registerAzure(program: Command, signIn = usualSignIn): void {
  const azure = program.command('azure').description('make and delete machines on Azure, with the cluster on them');
  clusterOptions(azure.command('render')).description('print the ARM template, offline').action(render);
  lossOption(changeOptions(azure.command('up')))
    .description('deploy the machines, apply the file to them, and drain and delete those that it no longer has')
    .action((flags: ChangeFlags) => move('up', flags, signIn));
  changeOptions(azure.command('down'))
    .description('save a backup, and delete what azure up made')
    .option('--no-backup', "do not save a backup before etcd's data is deleted")
    .action((flags: ChangeFlags) => move('down', flags, signIn));
}
