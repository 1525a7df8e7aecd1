import { InvalidArgumentError, type Command } from 'commander';
import type { Arch } from '../../artifacts/catalog.js';
import type { BundleSummary } from '../../operations/bundle.js';
import { count, megabytes } from '../format.js';
import { clusterFrom, clusterOptions, outputOption, type ClusterFlags, type OutputFlags } from '../options.js';
import { oneLine, stderr, stdout } from '../output.js';

interface CreateFlags extends ClusterFlags {
  to: string;
  arch?: Arch[];
  from?: string;
  fromContainerd?: string;
}

function architectures(value: string, earlier: Arch[] = []): Arch[] {
  const named = value.split(',').map((name) => {
    if (name !== 'amd64' && name !== 'arm64') throw new InvalidArgumentError('It must be amd64, arm64 or both.');
    return name;
  });
  return [...new Set([...earlier, ...named])].sort();
}

function show(summary: BundleSummary, verdict: string, { output }: OutputFlags): void {
  const { file, bytes, checksum, kubernetes, artifacts, images, warnings } = summary;
  if (output === 'json') {
    stdout.json({ ok: true, ...summary });
    return;
  }
  stderr.print(warnings.map(({ message, next = '' }) => oneLine(`Warning: ${message} ${next}`)));
  stdout.print([
    `${stdout.paint('green', '✓')} ${oneLine(file)} ${verdict}.`,
    `  Kubernetes ${oneLine(kubernetes.join(', '))} for ${summary.architectures.join(' and ')}`,
    `  ${count(artifacts.length, 'artifact')}, ${count(images.length, 'image')}, ${megabytes(bytes)}`,
    `  Checksum of its index: ${checksum}`,
  ]);
}

async function create(flags: CreateFlags): Promise<void> {
  const cluster = await clusterFrom(flags);
  const [{ createBundle }, { interruptible }] = await Promise.all([
    import('../../operations/bundle.js'),
    import('../interrupt.js'),
  ]);
  const { to, arch = ['amd64'], from } = flags;
  const fromContainerd = flags.fromContainerd?.split(',').map((version) => version.replace(/^v/, ''));
  const onProgress = (text: string): void => stderr.print(oneLine(text));
  const summary = await interruptible((signal) =>
    createBundle(cluster, {
      to,
      architectures: arch,
      from: from?.replace(/^v/, ''),
      fromContainerd,
      signal,
      onProgress,
    }),
  );
  show(summary, 'is written', flags);
}

async function verify(file: string, flags: OutputFlags): Promise<void> {
  const [{ verifyBundle }, { interruptible }] = await Promise.all([
    import('../../operations/bundle.js'),
    import('../interrupt.js'),
  ]);
  show(await interruptible((signal) => verifyBundle(file, signal)), 'is whole', flags);
}

export function registerBundle(program: Command): void {
  const bundle = program.command('bundle').description('make and check archives for installs without internet');
  clusterOptions(bundle.command('create'))
    .description('gather every file and image that the cluster file needs')
    .requiredOption('--to <file>', 'the archive to write')
    .option('--arch <list>', "the hosts' architectures: amd64 (the default), arm64 or amd64,arm64", architectures)
    .option('--from <version>', 'also what an upgrade from this version of Kubernetes needs')
    .option('--from-containerd <list>', 'also what an upgrade from these versions of containerd needs')
    .action(create);
  outputOption(bundle.command('verify'))
    .description('check every file in a bundle against its checksum')
    .argument('<file>', 'the archive')
    .action(verify);
}
