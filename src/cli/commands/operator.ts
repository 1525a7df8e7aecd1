import { InvalidArgumentError, Option, type Command } from 'commander';
import type { Address } from '../../operator/endpoints.js';
import type { Install } from '../../operator/resources/manifests.js';
import type { RunOptions } from '../../operator/run.js';
import { outputOption, positiveInteger, type OutputFlags } from '../options.js';
import { oneLine, stdout } from '../output.js';

function matching(pattern: RegExp, what: string): (value: string) => string {
  return (value) => {
    if (!pattern.test(value)) throw new InvalidArgumentError(`It must be ${what}.`);
    return value;
  };
}

const namespaceName = matching(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/, 'the name of a namespace');
const secretName = matching(/^[a-z0-9][a-z0-9.-]*$/, 'the name of a Secret');
const imageName = matching(/^[a-z0-9][\w.:/@-]*$/i, 'the name of an image');

function address(value: string): Address {
  const [, host, port] = /^(?:\[?(.*?)\]?:)?(\d{1,5})$/.exec(value) ?? [];
  if (port === undefined || Number(port) > 65535) throw new InvalidArgumentError('It must be [HOST]:PORT.');
  return { host: host || undefined, port: Number(port) };
}

function log(text: string): void {
  stdout.print(`${new Date().toISOString()} ${oneLine(text)}`);
}

function settingOptions(command: Command): Command {
  return command
    .requiredOption('--image <image>', "Kubewright's image, built from its Dockerfile", imageName)
    .option('--namespace <name>', 'where the operator and its Jobs run', namespaceName, 'kubean-system')
    .option('--image-pull-secret <name>', 'a Secret in that namespace to pull images with', secretName)
    .option('--parallel <count>', 'how many clusters are worked on at once', positiveInteger, 10)
    .option('--history <count>', 'how many finished operations each cluster keeps', positiveInteger, 5)
    .option('--start-timeout <seconds>', 'how long a container may take to start', positiveInteger, 600);
}

const kubeconfigOption = (): Option =>
  new Option('--kubeconfig <file>', "in place of the pod's service account").env('KUBECONFIG');

async function printManifests(flags: Install & OutputFlags): Promise<void> {
  const { installObjects, installYaml } = await import('../../operator/resources/manifests.js');
  if (flags.output === 'json') stdout.json({ apiVersion: 'v1', kind: 'List', items: installObjects(flags) });
  else stdout.write(installYaml(flags));
}

async function run(flags: RunOptions): Promise<void> {
  const [{ runOperator }, { interruptible }] = await Promise.all([
    import('../../operator/run.js'),
    import('../interrupt.js'),
  ]);
  await interruptible((signal) => runOperator(flags, log, signal));
}

async function step(name: string, inputs: string, ending: string, flags: { kubeconfig?: string }): Promise<void> {
  const [{ runStep }, { interruptible }, { EXIT }] = await Promise.all([
    import('../../operator/step/run.js'),
    import('../interrupt.js'),
    import('../exit.js'),
  ]);
  const goesOn = await interruptible((signal) => runStep({ name, inputs, ending, ...flags, log, signal }));
  process.exitCode = goesOn ? EXIT.done : EXIT.failed;
}

export function registerOperator(program: Command): void {
  const operator = program.command('operator').description("run Kubean's resources as Jobs on a management cluster");
  outputOption(settingOptions(operator.command('manifests').description('print a complete install')))
    .option(
      '--input-namespace <name>',
      'another namespace whose ConfigMaps and Secrets may be read (repeatable)',
      (value: string, earlier: string[] | undefined) => [...(earlier ?? []), namespaceName(value)],
    )
    .action(printManifests);
  settingOptions(operator.command('run').description('run the operator'))
    .addOption(kubeconfigOption())
    .addOption(
      new Option('--listen <address>', 'where health and metrics are served')
        .argParser(address)
        .default(address('127.0.0.1:8080'), '127.0.0.1:8080'),
    )
    .action(run);
  // What a Job's containers run. It is no part of the public command line.
  operator.command('step <name> <inputs> <ending>', { hidden: true }).addOption(kubeconfigOption()).action(step);
}
