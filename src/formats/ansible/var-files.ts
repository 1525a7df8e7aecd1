import { readdir } from 'node:fs/promises';
import { extname, join } from 'node:path';
import { hasCode, Refusal, type Problem } from '../../base/errors.js';
import type { Position } from '../../cluster/cluster.js';
import { refusal, statOf, unreadable, type Source } from '../source.js';
import { isNull } from '../tree.js';
import { define, type Inventory, type Vars } from './inventory.js';
import type { Vault } from './vault.js';
import { readAnsibleYaml } from './yaml.js';

const EXTENSIONS = ['', '.yml', '.yaml', '.json'];

/** A folder's entries in Ansible's order, without hidden files and backups. A missing folder is an empty one. */
export async function entriesIn(folder: string): Promise<string[]> {
  const names = await readdir(folder).catch((error: unknown) => {
    if (hasCode(error, 'ENOENT') || hasCode(error, 'ENOTDIR')) return [];
    throw unreadable(folder, error);
  });
  return names.filter((name) => !name.startsWith('.') && !name.endsWith('~')).sort();
}

async function filesAt(path: string): Promise<string[]> {
  if (!statOf(path).isDirectory()) return [path];
  const names = (await entriesIn(path)).filter((name) => EXTENSIONS.includes(extname(name)));
  return (await Promise.all(names.map((name) => filesAt(join(path, name))))).flat();
}

export function varsOf(source: Source, at?: Position): Vars {
  const tree = readAnsibleYaml(source, at);
  if (tree.kind === 'mapping') return tree.entries;
  if (isNull(tree)) return new Map();
  const next = 'Write each variable as "name: value".';
  throw refusal({ code: 'inventory-syntax', message: 'Variables must be a YAML mapping.', ...tree.at, next });
}

/**
 * Reads the group_vars and host_vars in `folder` into the inventory.
 * Returns the faults, and the entries that belong to no group or host.
 */
export async function readVarFiles(
  folder: string,
  inventory: Inventory,
  vault: Vault,
): Promise<{ problems: Problem[]; unused: string[] }> {
  const problems: Problem[] = [];
  const unused: string[] = [];
  const readInto = async (vars: Vars, file: string): Promise<void> => {
    try {
      for (const [name, value] of varsOf(await vault.read(file))) define(vars, name, value);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      problems.push(...error.problems);
    }
  };
  for (const [kind, owners] of [
    ['group_vars', inventory.groups],
    ['host_vars', inventory.hosts],
  ] as const) {
    const entries = new Set(await entriesIn(join(folder, kind)));
    for (const owner of owners.values()) {
      // Only the first that exists counts: a folder `all` hides `all.yml`.
      const entry = EXTENSIONS.map((extension) => owner.name + extension).find((name) => entries.has(name));
      if (entry === undefined) continue;
      entries.delete(entry);
      for (const file of await filesAt(join(folder, kind, entry))) await readInto(owner.fileVars, file);
    }
    unused.push(...[...entries].map((entry) => join(kind, entry)));
  }
  return { problems, unused };
}
