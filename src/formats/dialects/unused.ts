import { distance } from 'fastest-levenshtein';
import { isMapping } from '../../base/merge.js';
import type { InventoryHost, Vars } from '../ansible/inventory.js';
import { SWITCHES } from '../playbook.js';
import { plainOf, type Tree } from '../tree.js';
import { CONNECTION_REASONS, CONNECTION_RULES, CONNECTION_SHIPPED } from './connection.js';
import type { Dialect } from './dialect.js';
import { nameOf } from './ledger.js';
import type { Reading } from './reading.js';
import type { Shipped } from './tool.js';
import { flagIn, textIn } from './values.js';

/** Looking for a slip is slow, and nobody reads further. */
const MOST_GUESSES = 1000;
const NO_EQUAL = 'Kubewright has no equal for it.';

export function repeatsDefault(shipped: Shipped, name: string, value: Tree): boolean {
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
  const known = [
    ...rules.flatMap((rule) => [...rule.from, rule.switch ?? []].flat()),
    ...dialect.restrictions.map((each) => each.name),
    ...SWITCHES,
  ];
  const within = (edits: number): string | undefined =>
    known.find((each) => distance(each.toLowerCase(), name.toLowerCase()) <= edits);
  return within(0) ? undefined : (within(1) ?? within(2));
}

/** Whether a value asks for nothing. */
function isOff(value: Tree): boolean {
  if (value.kind === 'scalar') return flagIn(value) === false || /^(\[\]|\{\})?$/.test(textIn(value) ?? '');
  return (value.kind === 'list' ? value.items.length : value.entries.size) === 0;
}

function reasonIn(reasons: [RegExp, string][], name: string): string | undefined {
  return reasons.find(([pattern]) => pattern.test(name))?.[1];
}

function account(reading: Reading<Dialect>, name: string, value: Tree): void {
  const { dialect, variables } = reading;
  const weighty = reasonIn(dialect.weighty, name);
  if (weighty !== undefined) {
    if (!isOff(value)) reading.drop(name, weighty, value.at);
    return;
  }
  if (reading.ignored.has(name)) return;
  const reason = reasonIn([...CONNECTION_REASONS, ...dialect.reasons], name);
  if (variables.referenced.has(name)) {
    if (dialect.hostRules.some(({ from }) => from.includes(name))) return;
    // The user's own variables are there to be used in templates. The tool's also have an effect, which is lost.
    if (dialect.ownNames.test(name) || Object.hasOwn(dialect.shipped, name))
      reading.ignore(name, `Only templates use its value. ${reason ?? NO_EQUAL}`);
    return;
  }
  const maySlip = (reason === undefined || name.startsWith('ansible_')) && reading.ignored.size < MOST_GUESSES;
  const meant = maySlip ? meantBy(name, dialect) : undefined;
  const guess = meant && `Kubewright does not know it. Did you mean ${meant}?`;
  const isIdle = dialect.clusterRules.some(({ from }) => from.includes(name));
  reading.ignore(name, guess ?? reason ?? (isIdle ? 'The setting that it depends on is off.' : NO_EQUAL));
}

/** Lists every variable that holds for some host, was not read and is no default, and every key that was not read. */
export function ignoreUnused(reading: Reading<Dialect>, hosts: InventoryHost[]): void {
  const { used, precedence } = reading.variables;
  const shipped = { ...CONNECTION_SHIPPED, ...reading.dialect.shipped };
  const candidates = new Map<Vars, [string, Tree][]>();
  for (const host of hosts) {
    for (const vars of precedence.layersOf(host)) {
      const unread =
        candidates.get(vars) ??
        [...vars].filter(([name, value]) => !used.has(name) && !repeatsDefault(shipped, name, value));
      const [holding, hidden] = partition(unread, ([name, value]) => precedence.definition(host, name) === value);
      candidates.set(vars, hidden);
      for (const [name, value] of holding) account(reading, name, value);
    }
  }
  const applied = new Set(hosts.flatMap((host) => precedence.groupsOf(host))).add(precedence.inventory.all);
  for (const group of [...precedence.inventory.groups.values()].filter((each) => !applied.has(each))) {
    for (const [name, value] of [...group.vars, ...group.fileVars]) {
      if (used.has(name) && precedence.inventory.members(group).length > 0) continue;
      if (!repeatsDefault(shipped, name, value))
        reading.ignore(`${name} (of ${group.name})`, 'Its group has no host of the cluster.');
    }
  }
  for (const key of reading.ledger.rest()) {
    const name = nameOf(key);
    const weighty = reasonIn(reading.dialect.weighty, name.replace(/\[\d+\]/g, ''));
    if (weighty !== undefined && !isOff(key.value)) reading.drop(name, weighty, key.value.at);
    else reading.ignore(name, weighty ?? 'Kubewright does not act on this key.');
  }
}

function partition<T>(items: T[], test: (item: T) => boolean): [T[], T[]] {
  const parts: [T[], T[]] = [[], []];
  for (const item of items) parts[test(item) ? 0 : 1].push(item);
  return parts;
}
