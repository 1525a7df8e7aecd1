import { dirname, join, resolve } from 'node:path';
import { Refusal, type Problem } from '../base/errors.js';
import { readExtraVars } from './ansible/extra-vars.js';
import type { Vars } from './ansible/inventory.js';
import { Precedence } from './ansible/precedence.js';
import { inventoriesIn, readInventory } from './ansible/sources.js';
import { entriesIn, readVarFiles, varsOf } from './ansible/var-files.js';
import { Variables } from './ansible/variables.js';
import { Vault } from './ansible/vault.js';
import type { Draft, Ignored } from './assemble.js';
import type { Dialect } from './dialects/dialect.js';
import { deriveGroups, recognise } from './dialects/recognise.js';
import { translate } from './dialects/translate.js';
import type { LoadOptions } from './load-options.js';
import { expandHome } from './paths.js';
import { readSource, refusal, statOf, type Source } from './source.js';
import { scalar } from './tree.js';

async function sourcesAt(path: string, ignored: Ignored[]): Promise<Source[]> {
  if (!statOf(path).isDirectory()) return [await readSource(path)];
  const { sources, skipped } = await inventoriesIn(path);
  ignored.push(...skipped);
  if (sources.length > 0) return sources;
  const next = 'Give the path of the inventory, of the folder that directly holds it, or of the cluster file.';
  throw refusal({ code: 'unknown-format', message: 'This folder holds no inventory.', file: path, next });
}

async function toolVars(dialect: Dialect, folder: string, vault: Vault): Promise<Vars[]> {
  const name = dialect.extraVarsFile;
  if (name === undefined || !(await entriesIn(folder)).includes(name)) return [];
  return [varsOf(await vault.read(join(folder, name)))];
}

/** Reads an inventory, given as a folder or as a file's text, with everything that belongs to it. */
export async function readInventoryDraft(input: string | Source, options: LoadOptions): Promise<Draft> {
  const ignored: Ignored[] = [];
  const sources = typeof input === 'string' ? await sourcesAt(input, ignored) : [input];
  for (const path of options.moreInventories ?? []) sources.push(...(await sourcesAt(expandHome(path), ignored)));
  const vault = new Vault(options.vaultPassword);
  const inventory = await readInventory(sources, vault);
  const dialect = recognise(inventory);
  deriveGroups(inventory, dialect);
  for (const [name, value] of Object.entries(options.defaultVars ?? {})) {
    if (value === undefined || inventory.all.vars.has(name)) continue;
    inventory.all.vars.set(name, scalar(value, { file: 'command line' }));
  }

  const folders = new Map(sources.map(({ file }) => [resolve(dirname(file)), dirname(file)]));
  const extra: Vars[] = [];
  const problems: Problem[] = [];
  for (const folder of folders.values()) {
    const files = await readVarFiles(folder, inventory, vault);
    problems.push(...files.problems);
    const reason = 'No group or host has this name, or another file of the same name comes first.';
    ignored.push(...files.unused.map((name) => ({ name, reason })));
    extra.push(...(await toolVars(dialect, folder, vault)));
  }
  extra.push(await readExtraVars(options.extraVars ?? [], vault));

  const defaults = (name: string): unknown => {
    const value = Object.hasOwn(dialect.shipped, name) ? dialect.shipped[name] : undefined;
    return value instanceof RegExp ? undefined : value;
  };
  try {
    const variables = new Variables(new Precedence(inventory, extra), vault, defaults);
    const draft = translate(variables, dialect);
    const found = { ignored: [...draft.inventory.ignored, ...ignored], secrets: [...variables.decrypted] };
    return { ...draft, problems, inventory: { ...draft.inventory, ...found } };
  } catch (error) {
    throw error instanceof Refusal ? new Refusal([...problems, ...error.problems]) : error;
  }
}
