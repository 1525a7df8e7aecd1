import { childOf, isNull, showPath, valuesIn, type Path, type Tree } from '../tree.js';

/** A key inside the value of a variable. */
export interface Key {
  variable: string;
  path: Path;
  value: Tree;
}

/** Tracks which keys inside the variables' lists and mappings were consumed, so that none can be lost unlisted. */
export class Ledger {
  /** A variable is worked out anew for each host and rule, so a key is known by its name and place. */
  private readonly ids = new WeakMap<Tree, Map<string, string>>();
  private readonly keys = new Map<string, Key & { above?: string }>();
  private readonly consumed = new Set<string>();

  /** Enters every key of a value that a rule is given. */
  enter(variable: string, tree: Tree, path: Path = [], above?: string): void {
    if (tree.kind === 'scalar' || this.ids.has(tree)) return;
    const ids = new Map<string, string>();
    this.ids.set(tree, ids);
    if (tree.kind === 'list') {
      for (const [index, item] of tree.items.entries()) this.enter(variable, item, [...path, index], above);
      return;
    }
    for (const [key, value] of tree.entries) {
      const id = JSON.stringify([variable, path, key, value.at]);
      // In `{ password: a,b }` the rest of the password reads as a key.
      const shown = isNull(value) && tree.entries.has('password') ? '(a key without a value)' : key;
      ids.set(key, id);
      this.keys.set(id, { variable, path: [...path, shown], value, above });
      this.enter(variable, value, [...path, key], id);
    }
  }

  /** Consumes one key. The keys below it have yet to be consumed. */
  take(tree: Tree | undefined, key: string): Tree | undefined {
    const id = tree && this.ids.get(tree)?.get(key);
    if (id !== undefined) this.consumed.add(id);
    return childOf(tree, key);
  }

  /** Consumes all that is passed on as it is, for the schema to accept or refuse. */
  takeAll(tree: Tree): void {
    if (tree.kind === 'scalar') return;
    for (const [each] of valuesIn(tree)) for (const id of this.ids.get(each)?.values() ?? []) this.consumed.add(id);
  }

  /** The outermost keys that nothing consumed. */
  rest(): Key[] {
    return [...this.keys]
      .filter(([id, { above }]) => !this.consumed.has(id) && (above === undefined || this.consumed.has(above)))
      .map(([, key]) => key);
  }
}

export function nameOf({ variable, path }: Pick<Key, 'variable' | 'path'>): string {
  return showPath([variable, ...path]);
}
