import { Refusal, type Problem } from '../base/errors.js';
import type { Cluster } from '../cluster/cluster.js';
import { assemble, type Draft, type Ignored } from './assemble.js';
import { readParametersDraft, withoutParameterComments } from './azure/draft.js';
import { formatOf } from './detect.js';
import type { LoadOptions } from './load-options.js';
import { expandHome } from './paths.js';
import type { Switches } from './playbook.js';
import { readSource, refusal, statOf, type Source } from './source.js';
import { childOf, isNull } from './tree.js';
import { readYaml } from './yaml.js';

export interface Loaded {
  /** Present whenever the hosts could be read. Act on it only if there are no problems. */
  cluster?: Cluster;
  problems: Problem[];
  ignored: Ignored[];
  /** For an inventory: the tool that it was written for, the variables that steer playbooks, and what was encrypted. */
  inventory?: { dialect: string; switches: Switches; secrets?: string[] };
}

function readNative(source: Source, options: LoadOptions): Draft {
  const tree = readYaml(withoutParameterComments(source));
  if (tree.kind !== 'mapping') {
    const message = isNull(tree) ? 'The file is empty.' : 'This is neither a cluster file nor an inventory.';
    throw refusal({ code: 'unknown-format', message, ...tree.at, next: '`kubewright init` writes an example.' });
  }
  const ansibleOptions = [options.extraVars, options.moreInventories, Object.values(options.defaultVars ?? {})];
  const isForAzure = childOf(tree, 'parameters') && !childOf(tree, 'name');
  if (!ansibleOptions.flat().some(Boolean)) return isForAzure ? readParametersDraft(tree) : { tree, problems: [] };
  const message = "Ansible's options, such as -e, are for inventories, and this is a cluster file.";
  return { tree, problems: [{ code: 'invalid-override', message, file: source.file, next: 'Use --set PATH=VALUE.' }] };
}

async function read(path: string, options: LoadOptions): Promise<Draft> {
  const source = statOf(path).isDirectory() ? undefined : await readSource(path);
  const isNative = source && formatOf(source.text) === 'native' && !/^(\$ANSIBLE_VAULT;|#!)/.test(source.text);
  if (isNative) return readNative(source, options);
  const { readInventoryDraft } = await import('./inventory.js');
  return readInventoryDraft(source ?? path, options);
}

function inFileOrder(problems: Problem[]): Problem[] {
  const distinct = new Map(problems.map((problem) => [[problem.file, problem.line, problem.message].join(), problem]));
  return [...distinct.values()].sort(
    (left, right) => (left.file ?? '').localeCompare(right.file ?? '') || (left.line ?? 0) - (right.line ?? 0),
  );
}

/** Reads a cluster file, an inventory or an inventory's folder. Bad input is returned as problems, never thrown. */
export async function load(path: string, options: LoadOptions = {}): Promise<Loaded> {
  try {
    const draft = await read(expandHome(path), options);
    const { cluster, problems } = assemble(draft, options.set ?? []);
    const { inventory } = draft;
    return {
      ...(cluster && { cluster }),
      problems: inFileOrder(problems),
      ignored: inventory?.ignored ?? [],
      ...(inventory && {
        inventory: { dialect: inventory.dialect, switches: inventory.switches, secrets: inventory.secrets },
      }),
    };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { problems: inFileOrder(error.problems), ignored: [] };
  }
}
