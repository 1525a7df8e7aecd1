import { isMapping } from '../../base/merge.js';
import type { InventoryHost, Vars } from '../ansible/inventory.js';
import { plainOf, type Tree } from '../tree.js';
import { CONNECTION_REASONS, CONNECTION_SHIPPED } from './connection.js';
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
        reading.ignore(name, reason ?? 'Kubewright has no equal for it.');
      }
    }
  }
}

function partition<T>(items: T[], test: (item: T) => boolean): [T[], T[]] {
  const parts: [T[], T[]] = [[], []];
  for (const item of items) parts[test(item) ? 0 : 1].push(item);
  return parts;
}
