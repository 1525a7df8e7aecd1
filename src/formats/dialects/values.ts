import type { Refusal } from '../../base/errors.js';
import type { Position } from '../../cluster/cluster.js';
import type { InventoryHost } from '../ansible/inventory.js';
import { pythonValue } from '../ansible/python.js';
import type { Fallbacks } from '../ansible/variables.js';
import { refusal } from '../source.js';
import { isNull, type Mapping, type Scalar, type Tree } from '../tree.js';
import type { Reading } from './reading.js';

/** The text of a scalar, and undefined for anything else. */
export function textIn(tree: Tree | undefined): string | undefined {
  return tree?.kind === 'scalar' && !isNull(tree) ? tree.text : undefined;
}

export function flagIn(tree: Tree | undefined): boolean | undefined {
  const text = textIn(tree) ?? '';
  return /^(true|yes|on|y|1)$/i.test(text) ? true : /^(false|no|off|n|0)$/i.test(text) ? false : undefined;
}

/** What a rule sees: the variables of one host, or those of the cluster as a whole. An empty value is not set. */
export class Values {
  /** Where the variable that was last read is set. */
  at: Position;

  constructor(
    readonly reading: Reading,
    /** For the cluster, its first control plane. */
    readonly host: InventoryHost,
    private readonly find: (name: string, standIns?: Fallbacks) => Tree | undefined,
  ) {
    this.at = host.at;
  }

  get(name: string, standIns?: Fallbacks): Tree | undefined {
    const tree = this.find(name, standIns);
    if (!tree || isNull(tree) || textIn(tree) === '') return undefined;
    this.at = tree.at;
    this.reading.ledger.enter(name, tree);
    return tree;
  }

  /** The first of these that is set. The others count as read, since they mean the same. */
  first(...names: string[]): Tree | undefined {
    let found: Tree | undefined;
    for (const name of names) {
      if (found) this.reading.variables.used.add(name);
      else found = this.get(name);
    }
    return found;
  }

  text(...names: string[]): string | undefined {
    return this.shaped(names, 'a single value', (tree): Scalar | false => tree.kind === 'scalar' && tree)?.text;
  }

  /** In lower case. */
  choice(...names: string[]): string | undefined {
    return this.text(...names)?.toLowerCase();
  }

  number(name: string): number | undefined {
    const parse = (tree: Tree): [number] | false => /^-?\d+$/.test(textIn(tree) ?? '') && [Number(textIn(tree))];
    return this.shaped([name], 'a whole number', parse)?.[0];
  }

  flag(...names: string[]): boolean | undefined {
    return this.shaped(names, 'true or false', (tree) => flagIn(tree) !== undefined && [flagIn(tree)])?.[0];
  }

  /** Undefined for an empty list, too. A single value is a list of one. */
  list(name: string): Tree[] | undefined {
    const items = this.shaped([name], 'a list', (written) => {
      const tree = this.structured(name, written);
      return tree.kind === 'list' ? tree.items : tree.kind === 'scalar' ? [tree] : tree.entries.size === 0 && [];
    });
    this.reading.count(items?.length ?? 0, name, this.at);
    return items?.length ? items : undefined;
  }

  texts(name: string): string[] {
    return (this.list(name) ?? []).map((item) => {
      if (item.kind !== 'scalar') throw this.invalid(name, 'a list of single values');
      return item.text;
    });
  }

  /** Undefined for an empty mapping, too. */
  mapping(name: string): Mapping | undefined {
    const tree = this.shaped([name], 'a mapping', (written): Mapping | false => {
      const value = this.structured(name, written);
      return value.kind === 'mapping' && value;
    });
    this.reading.count(tree?.entries.size ?? 0, name, this.at);
    return tree?.entries.size ? tree : undefined;
  }

  /** Whether the host is in a group, by the group's usual name. */
  isIn(group: string): boolean {
    return this.reading.members(group).has(this.host);
  }

  /** Reads a key inside a variable. Any key that is neither read so nor passed on whole is listed as ignored. */
  field(tree: Tree | undefined, key: string): Tree | undefined {
    const value = this.reading.ledger.take(tree, key);
    return value && isNull(value) ? undefined : value;
  }

  /** Records that a variable is not acted on, or else that the tool's default for it is not. */
  ignore(name: string, reason: string): void {
    if (this.reading.isWritten(name)) this.reading.ignore(name, reason);
    else this.reading.differ(name, reason);
  }

  /** As `ignore`, for what is acted on with a difference. */
  adapt(name: string, reason: string): void {
    if (this.reading.isWritten(name)) this.reading.adapt(name, reason);
    else this.reading.differ(name, reason);
  }

  /** As `ignore`, for what matters enough to be a problem until it is waived. */
  drop(name: string, reason: string, at = this.at): void {
    this.reading.drop(name, reason, at);
  }

  invalid(name: string, expected: string): Refusal {
    const next = `Correct it, or override it with -e ${name}=VALUE.`;
    return refusal({ code: 'invalid-value', message: `${name} must be ${expected}.`, ...this.at, next });
  }

  unsupported(message: string, override: string): Refusal {
    return refusal({ code: 'unsupported-setting', message, ...this.at, next: `To go on anyway, add ${override}.` });
  }

  /** A list or mapping may come as text, from `-e name=[...]` or a quoted INI value. */
  private structured(name: string, tree: Tree): Tree {
    const value = tree.kind === 'scalar' && /^[[{]/.test(tree.text) ? pythonValue(tree.text, tree.at) : tree;
    this.reading.ledger.enter(name, value);
    return value;
  }

  private shaped<T>(names: string[], expected: string, convert: (tree: Tree) => T | false): T | undefined {
    const tree = this.first(...names);
    const value = tree && convert(tree);
    if (value === false) throw this.invalid(names.find((name) => this.get(name)) ?? '', expected);
    return value;
  }
}

export function hostValues(reading: Reading, host: InventoryHost): Values {
  return new Values(reading, host, (name, standIns) => {
    const spelling = reading.spellingFor(host, name);
    return spelling === undefined ? undefined : reading.variables.get(host, spelling, standIns);
  });
}
