import { homedir } from 'node:os';
import { dirname, resolve } from 'node:path';
import { isMapping } from '../base/merge.js';
import type { Cluster } from '../cluster/cluster.js';
import type { Path } from './tree.js';

const PATH_KEYS = new Set(['keyFile', 'configFile', 'caFile', 'certFile', 'file', 'bundle']);
/** Sections whose keys are the user's own, whatever they look like. */
const FREE_FORM = new Set(['labels', 'args', 'config', 'options', 'sysctls', 'rules', 'values', 'featureGates']);

/** The shell leaves the `~` of `--option=~/file` as it is. */
export function expandHome(path: string): string {
  return path.replace(/^~(?=\/|$)/, homedir);
}

export function expandPath(path: string, base: string): string {
  return resolve(base, expandHome(path));
}

/** Makes local paths absolute, each from the file that gave it. Command-line options have no folder, so mean ".". */
export function resolvePaths<T>(value: T, locate: Cluster['locate'], path: Path = []): T {
  if (Array.isArray(value))
    return value.map((item: unknown, index) => resolvePaths(item, locate, [...path, index])) as T;
  if (!isMapping(value)) return value;
  const resolved = Object.entries(value).map(([key, item]) => {
    if (typeof item !== 'string') return [key, FREE_FORM.has(key) ? item : resolvePaths(item, locate, [...path, key])];
    return [key, PATH_KEYS.has(key) ? expandPath(item, dirname(locate([...path, key]).file)) : item];
  });
  return Object.fromEntries(resolved) as T;
}
