import type { Command } from 'commander';
import { clusterOptions, DEFAULT_FILE, loadFrom, singleOption, type ClusterFlags } from '../options.js';
import { stdout } from '../output.js';

interface InitFlags extends ClusterFlags {
  from?: string;
}

async function textFor(flags: InitFlags): Promise<string> {
  const [{ clusterFileOf, EXAMPLE }, { Refusal }, { SUGGESTED_VERSION }] = await Promise.all([
    import('../../formats/write.js'),
    import('../../base/errors.js'),
    import('../../cluster/versions.js'),
  ]);
  if (flags.from === undefined) {
    if (!flags.set && !flags.extraVars) return EXAMPLE;
    const message = '--set and -e change what --from reads, and there is no --from.';
    throw new Refusal([{ code: 'usage', message, next: 'Run `kubewright init` alone, then edit the file.' }]);
  }
  const { cluster, problems, ignored, inventory } = await loadFrom({ ...flags, file: flags.from });
  if (!cluster || problems.length > 0) throw new Refusal(problems);
  if (cluster.spec.kubernetes?.version === undefined) {
    // The default holds only for a new cluster, and once written down it would upgrade one that runs.
    const message = `${flags.from} names no Kubernetes version, and a cluster file must.`;
    const fresh = cluster.defaults.kubernetes?.version ?? SUGGESTED_VERSION;
    const next = `Add --set kubernetes.version=VERSION: the one that \`kubewright status\` shows, or ${fresh} for a new cluster.`;
    throw new Refusal([{ code: 'missing-key', message, file: flags.from, next }]);
  }
  const origin = inventory ? `the ${inventory.dialect} inventory ${flags.from}` : flags.from;
  return clusterFileOf(cluster, origin, ignored, inventory?.secrets);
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
  const command = clusterOptions(program.command('init')).description('write a cluster file').action(init);
  const from = 'convert a Kubespray, kubeasz or openshift-ansible inventory, or Azure parameters';
  singleOption(command, '--from <inventory>', from);
  const file = command.options.find((option) => option.long === '--file');
  if (file) file.description = 'the file to write, or - for standard output';
}
