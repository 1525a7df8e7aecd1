import type { Command } from 'commander';
import { clusterOptions, DEFAULT_FILE, loadFrom, type ClusterFlags } from '../options.js';
import { stdout } from '../output.js';

interface InitFlags extends ClusterFlags {
  from?: string;
}

async function textFor(flags: InitFlags): Promise<string> {
  const [{ clusterFileOf, EXAMPLE }, { Refusal }] = await Promise.all([
    import('../../formats/write.js'),
    import('../../base/errors.js'),
  ]);
  if (flags.from === undefined) {
    if (!flags.set && !flags.extraVars) return EXAMPLE;
    const message = '--set and -e change what --from reads, and there is no --from.';
    throw new Refusal([{ code: 'usage', message, next: 'Run `kubewright init` alone, then edit the file.' }]);
  }
  const { cluster, problems, ignored, inventory } = await loadFrom({ ...flags, file: flags.from });
  if (!cluster || problems.length > 0) throw new Refusal(problems);
  return clusterFileOf(cluster, inventory ? `the ${inventory.dialect} inventory ${flags.from}` : flags.from, ignored);
}

async function init(flags: InitFlags): Promise<void> {
  const [{ writeFile }, { quote }, { hasCode, messageOf, Refusal }] = await Promise.all([
    import('node:fs/promises'),
    import('shlex'),
    import('../../base/errors.js'),
  ]);
  const { file = DEFAULT_FILE } = flags;
  const text = await textFor(flags);
  if (file === '-') {
    if (flags.output === 'json') stdout.json({ file, text });
    else stdout.write(text);
    return;
  }
  await writeFile(file, text, { flag: 'wx' }).catch((error: unknown) => {
    const problem = hasCode(error, 'EEXIST')
      ? { code: 'file-exists', message: `${file} exists already, and was left as it is.` }
      : { code: 'file-unwritable', message: `${file} cannot be written: ${messageOf(error)}.` };
    throw new Refusal([{ ...problem, file, next: 'Name another file with -f.' }]);
  });
  if (flags.output === 'json') {
    stdout.json({ file });
    return;
  }
  const plan = `kubewright plan${file === DEFAULT_FILE ? '' : ` -f ${quote(file)}`}`;
  stdout.print(
    `Wrote ${file}. ${flags.from === undefined ? 'Put your hosts in it' : 'Look it over'}, then run \`${plan}\`.`,
  );
}

export function registerInit(program: Command): void {
  const command = clusterOptions(program.command('init'))
    .description('write a cluster file')
    .option('--from <inventory>', 'convert a Kubespray, kubeasz or openshift-ansible inventory, or Azure parameters')
    .action(init);
  const file = command.options.find((option) => option.long === '--file');
  if (file) file.description = 'the file to write, or - for standard output';
}
