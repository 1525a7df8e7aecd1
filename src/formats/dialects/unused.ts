import { distance } from 'fastest-levenshtein';
import { isMapping } from '../../base/merge.js';
import type { InventoryHost, Vars } from '../ansible/inventory.js';
import { SWITCHES } from '../playbook.js';
import { plainOf, type Tree } from '../tree.js';
import { CONNECTION_REASONS, CONNECTION_RULES, CONNECTION_SHIPPED } from './connection.js';
import type { Dialect, Shipped } from './dialect.js';
import type { Reading } from './reading.js';
import { flagIn, textIn } from './values.js';

function repeatsDefault(shipped: Shipped, name: string, value: Tree): boolean {
  if (!Object.hasOwn(shipped, name)) return false;
  const usual = shipped[name];
  if (typeof usual === 'boolean') return flagIn(value) === usual;
  const text = textIn(value) ?? JSON.stringify(plainOf(value));
  if (usual instanceof RegExp) return usual.test(text);
  return text === (Array.isArray(usual) || isMapping(usual) ? JSON.stringify(usual) : String(usual));
}

/** The variable that is acted on and that `name` is probably a slip for. Real names are alike, so the bound is tight. */
function meantBy(name: string, dialect: Dialect): string | undefined {
  if (name.length < 8 || Object.hasOwn(dialect.shipped, name)) return undefined;
  const rules = [...CONNECTION_RULES, ...dialect.hostRules, ...dialect.clusterRules];
  const known = [...rules.flatMap(({ from }) => from), ...dialect.restrictions.map((each) => each.name), ...SWITCHES];
  const within = (edits: number): string | undefined =>
    known.find((each) => distance(each.toLowerCase(), name.toLowerCase()) <= edits);
  return within(0) ? undefined : (within(1) ?? within(2));
}

/** Lists every variable that holds for some host, was not read, and does more than repeat a default. */
export function ignoreUnused(reading: Reading, hosts: InventoryHost[], dialect: Dialect): void {
  const { used, precedence } = reading.variables;
  const shipped = { ...CONNECTION_SHIPPED, ...dialect.shipped };
  const reasons = [...CONNECTION_REASONS, ...dialect.reasons];
  const candidates = new Map<Vars, [string, Tree][]>();
  for (const host of hosts) {
    for (const vars of precedence.layersOf(host)) {
      const unread =
        candidates.get(vars) ??
        [...vars].filter(([name, value]) => !used.has(name) && !repeatsDefault(shipped, name, value));
      const [holding, hidden] = partition(unread, ([name, value]) => precedence.definition(host, name) === value);
      candidates.set(vars, hidden);
      for (const [name] of holding.filter(([each]) => !reading.ignored.has(each))) {
        const reason = reasons.find(([pattern]) => pattern.test(name))?.[1];
        const meant = reason === undefined || name.startsWith('ansible_') ? meantBy(name, dialect) : undefined;
        const guess = meant && `Kubewright does not know it. Did you mean ${meant}?`;
        reading.ignore(name, guess ?? reason ?? 'Kubewright has no equal for it.');
      }
    }
  }
}

function partition<T>(items: T[], test: (item: T) => boolean): [T[], T[]] {
  const parts: [T[], T[]] = [[], []];
  for (const item of items) parts[test(item) ? 0 : 1].push(item);
  return parts;
}
