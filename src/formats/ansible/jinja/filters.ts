import { basename, dirname } from 'node:path/posix';
import ipaddr from 'ipaddr.js';
import { isMapping } from '../../../base/merge.js';
import { compareVersions } from '../../../cluster/versions.js';
import { LIMITS } from '../../limits.js';
import { defined, includes, isEqual, isTruthy, isYes, listOf, memberOf, numberOf, recordOf } from './values.js';
import { TemplateError, textOf, Undefined, unsupported } from './values.js';

export type Named = Record<string, unknown>;
type Filter = (value: unknown, args: unknown[], named: Named) => unknown;

const COMPARISONS: [RegExp, (order: number) => boolean][] = [
  [/^(<|lt)$/, (order) => order < 0],
  [/^(<=|le)$/, (order) => order <= 0],
  [/^(>|gt)$/, (order) => order > 0],
  [/^(>=|ge)$/, (order) => order >= 0],
  [/^(==?|eq)$/, (order) => order === 0],
  [/^(!=|<>|ne)$/, (order) => order !== 0],
];

export function holds(order: number, operator: string): boolean {
  const comparison = COMPARISONS.find(([spelling]) => spelling.test(operator));
  if (!comparison) throw unsupported(`the operator ${operator}`);
  return comparison[1](order);
}

function expressionOf(pattern: unknown, flags = ''): RegExp {
  const source = textOf(pattern).replaceAll('(?P<', '(?<');
  try {
    return new RegExp(source, flags);
  } catch (cause) {
    throw new TemplateError('template-unsupported', 'holds a regular expression that cannot be read', { cause });
  }
}

/** Checked before the text is built, since one call can square its length. */
function bounded(text: string, replacement: string): string {
  if (text.length * replacement.length <= LIMITS.fileBytes) return replacement;
  throw new TemplateError('input-too-large', `expands to more than the limit of ${LIMITS.expandedValues} values`);
}

/** The common queries of Ansible's `ipaddr`, for IPv4. */
function queryAddress(value: unknown, [query = '']: unknown[]): string {
  const range = textOf(value).includes('/') ? textOf(value) : `${textOf(value)}/32`;
  if (!ipaddr.IPv4.isValidCIDR(range)) throw unsupported('ipaddr on something that is not IPv4');
  const [address, prefix] = ipaddr.IPv4.parseCIDR(range);
  const network = ipaddr.IPv4.networkAddressFromCIDR(range);
  if (query === '' || query === 'net') return textOf(value);
  if (query === 'address' || query === 'network') return (query === 'address' ? address : network).toString();
  if (!/^\d+$/.test(textOf(query))) throw unsupported(`ipaddr('${textOf(query)}')`);
  const number = network.octets.reduce((sum, octet) => sum * 256 + octet, 0) + Number(query);
  return `${[24, 16, 8, 0].map((shift) => (number >>> shift) & 255).join('.')}/${prefix}`;
}

const TESTS: Record<string, (value: unknown, args: unknown[]) => boolean> = {
  defined: (value) => !(value instanceof Undefined),
  undefined: (value) => value instanceof Undefined,
  none: (value) => value === null,
  string: (value) => typeof value === 'string',
  number: (value) => typeof value === 'number',
  mapping: (value) => isMapping(defined(value)),
  equalto: (value, [other]) => isEqual(value, other),
  in: (value, [whole]) => includes(whole, value),
  match: (value, [pattern]) => expressionOf(pattern, 'y').test(textOf(value)),
  search: (value, [pattern]) => expressionOf(pattern).test(textOf(value)),
  version: (value, [other, operator = '==']) => holds(compareVersions(textOf(value), textOf(other)), textOf(operator)),
};

export function passes(value: unknown, [name, ...args]: unknown[]): boolean {
  const test = Object.hasOwn(TESTS, textOf(name)) ? TESTS[textOf(name)] : undefined;
  if (!test) throw unsupported(`the test ${textOf(name)}`);
  return test(value, args);
}

const fallback: Filter = (value, [other = '', alsoIfEmpty = false], { boolean = alsoIfEmpty }) =>
  value instanceof Undefined || (isTruthy(boolean) && !isTruthy(value)) ? other : value;

const chooses = (value: unknown, test: unknown[]): boolean => (test.length > 0 ? passes(value, test) : isTruthy(value));

const map: Filter = (value, [name, ...args], { attribute }) =>
  listOf(value).map((item) =>
    attribute === undefined
      ? applyFilter(textOf(name), item, args)
      : textOf(attribute).split('.').reduce(memberOf, item),
  );

const FILTERS: Record<string, Filter> = {
  _passes: passes,
  _fails: (value, args) => !passes(value, args),
  default: fallback,
  d: fallback,
  mandatory: defined,
  ternary: (value, [yes, no]) => (isTruthy(value) ? yes : no),
  bool: isYes,
  int: (value, [other = 0]) => (Number.isNaN(Number(defined(value))) ? other : Math.trunc(Number(value))),
  string: textOf,
  lower: (value) => textOf(value).toLowerCase(),
  upper: (value) => textOf(value).toUpperCase(),
  trim: (value) => textOf(value).trim(),
  replace: (value, [from, to, count]) => {
    const parts = textOf(value).split(textOf(from));
    const kept = count === undefined ? [] : parts.splice(numberOf(count) + 1);
    return [parts.join(bounded(textOf(value), textOf(to))), ...kept].join(textOf(from));
  },
  regex_replace: (value, [pattern, to = '']) => {
    const replacement = textOf(to)
      .replaceAll('$', '$$$$')
      .replace(/\\(\d)/g, '$$$1');
    return textOf(value).replace(expressionOf(pattern, 'g'), bounded(textOf(value), replacement));
  },
  split: (value, [by]) => (by === undefined ? (textOf(value).match(/\S+/g) ?? []) : textOf(value).split(textOf(by))),
  join: (value, [by = '']) =>
    listOf(value)
      .map(textOf)
      .join(bounded(textOf(value), textOf(by))),
  basename: (value) => basename(textOf(value)),
  dirname: (value) => dirname(textOf(value)),
  b64decode: (value) => Buffer.from(textOf(value), 'base64').toString(),
  list: listOf,
  length: (value) => listOf(value).length,
  first: (value) => memberOf(listOf(value), 0),
  last: (value) => memberOf(listOf(value), -1),
  unique: (value) => [...new Map(listOf(value).map((item) => [textOf(item), item])).values()],
  flatten: (value) => listOf(value).flat(LIMITS.nesting),
  select: (value, test) => listOf(value).filter((item) => chooses(item, test)),
  reject: (value, test) => listOf(value).filter((item) => !chooses(item, test)),
  map,
  extract: (value, [owner, keys = []]) => [value, keys].flat().reduce(memberOf, owner),
  combine: (value, others) => Object.fromEntries([value, ...others].flatMap((each) => Object.entries(recordOf(each)))),
  ipaddr: queryAddress,
  ipwrap: (value) => (ipaddr.IPv6.isValid(textOf(value)) ? `[${textOf(value)}]` : value),
};

/** The keyword arguments that are understood; any other would change the result unnoticed. */
const KEYWORDS: Record<string, string> = { default: 'boolean', d: 'boolean', map: 'attribute' };

export function applyFilter(name: string, value: unknown, args: unknown[], named: Named = {}): unknown {
  const filter = Object.hasOwn(FILTERS, name) ? FILTERS[name] : undefined;
  if (!filter) throw unsupported(`the filter ${name}`);
  const keyword = Object.keys(named).find((key) => KEYWORDS[name] !== key);
  if (keyword !== undefined) throw unsupported(`${name}(${keyword}=...)`);
  return filter(value, args, named);
}

/** The methods of Python's strings, lists and dictionaries that inventories call. */
export function callMethod(name: string, owner: unknown, args: unknown[]): unknown {
  const [first, second = null] = args;
  if (['split', 'lower', 'upper', 'replace'].includes(name)) return applyFilter(name, owner, args);
  if (name === 'strip' && first === undefined) return textOf(owner).trim();
  if (name === 'join') return applyFilter('join', first, [owner]);
  if (name === 'startswith') return textOf(owner).startsWith(textOf(first));
  if (name === 'endswith') return textOf(owner).endsWith(textOf(first));
  if (name === 'get') return fallback(memberOf(defined(owner), first), [second], {});
  if (name === 'index' && includes(owner, first)) return listOf(owner).findIndex((item) => isEqual(item, first));
  if (name === 'keys') return Object.keys(recordOf(owner));
  if (name === 'values') return Object.values(recordOf(owner));
  if (name === 'items') return Object.entries(recordOf(owner));
  throw unsupported(`the method ${name}`);
}
