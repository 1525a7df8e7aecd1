import { isMapping } from '../base/merge.js';
import type { Position } from '../cluster/cluster.js';

export type Path = readonly (string | number)[];

export interface Scalar {
  kind: 'scalar';
  at: Position;
  value: string | number | boolean | null;
  /** As written: `1.30` for the number 1.3. */
  text: string;
  /** A YAML tag such as `!vault`. */
  tag?: string;
  /** Set for a YAML value without quotes, whose type depends on the version of YAML. */
  plain?: true;
}

export interface List {
  kind: 'list';
  at: Position;
  items: Tree[];
}

export interface Mapping {
  kind: 'mapping';
  at: Position;
  entries: Map<string, Tree>;
}

/** Data that remembers where and how each value was written. Trees share branches, so none is changed once built. */
export type Tree = Scalar | List | Mapping;

export function scalar(value: Scalar['value'], at: Position, text = value === null ? '' : String(value)): Scalar {
  return { kind: 'scalar', at, value, text };
}

export function mapping(at: Position, entries: Iterable<readonly [string, Tree]> = []): Mapping {
  return { kind: 'mapping', at, entries: new Map(entries) };
}

function isTree(value: unknown): value is Tree {
  if (!isMapping(value) || !isMapping(value.at)) return false;
  return value.kind === 'scalar' || value.kind === 'list' || value.kind === 'mapping';
}

export function isNull(tree: Tree): boolean {
  return tree.kind === 'scalar' && tree.value === null;
}

/** Plain data as a tree. Trees inside it keep their own positions, and undefined entries are left out. */
export function treeOf(value: unknown, at: Position): Tree {
  if (isTree(value)) return value;
  if (Array.isArray(value)) return { kind: 'list', at, items: value.map((item) => treeOf(item, at)) };
  if (isMapping(value)) {
    const entries = Object.entries(value).filter(([, item]) => item !== undefined);
    return mapping(
      at,
      entries.map(([key, item]) => [key, treeOf(item, at)]),
    );
  }
  const plain = typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean';
  return scalar(plain ? value : null, at);
}

export function plainOf(tree: Tree): unknown {
  if (tree.kind === 'scalar') return tree.value;
  if (tree.kind === 'list') return tree.items.map(plainOf);
  return Object.fromEntries([...tree.entries].map(([key, item]) => [key, plainOf(item)]));
}

export function childOf(tree: Tree | undefined, key: string | number): Tree | undefined {
  if (tree?.kind === 'mapping') return tree.entries.get(String(key));
  return tree?.kind === 'list' ? tree.items[Number(key)] : undefined;
}

export function getIn(tree: Tree | undefined, path: Path): Tree | undefined {
  return path.reduce(childOf, tree);
}

/** Where the value at `path` was written, or else its nearest ancestor. */
export function positionIn(tree: Tree, path: Path): Position {
  const [key, ...rest] = path;
  const child = key === undefined ? undefined : childOf(tree, key);
  return child ? positionIn(child, rest) : tree.at;
}

/** Mappings are merged; lists and other values are replaced. */
export function mergeTrees(under: Tree | undefined, over: Tree): Tree {
  if (under?.kind !== 'mapping' || over.kind !== 'mapping') return over;
  const merged = mapping(under.at, under.entries);
  for (const [key, item] of over.entries) merged.entries.set(key, mergeTrees(under.entries.get(key), item));
  return merged;
}

/** Merges `value` in at `path`, making mappings on the way. */
export function mergeIn(tree: Tree | undefined, path: Path, value: Tree): Tree {
  const [key, ...rest] = path;
  if (key === undefined) return mergeTrees(tree, value);
  const child = mergeIn(childOf(tree, key), rest, value);
  if (tree?.kind === 'list') return { ...tree, items: tree.items.toSpliced(Number(key), 1, child) };
  const parent = tree?.kind === 'mapping' ? tree : mapping(value.at);
  return mapping(parent.at, [...parent.entries, [String(key), child]]);
}

/** Every value in a tree, the tree itself first. */
export function* valuesIn(tree: Tree, path: Path = []): Generator<[Tree, Path]> {
  yield [tree, path];
  if (tree.kind === 'scalar') return;
  for (const [key, child] of tree.kind === 'list' ? tree.items.entries() : tree.entries)
    yield* valuesIn(child, [...path, key]);
}

/** A path as `--set` takes it. */
export function showPath(path: Path): string {
  const part = (key: string | number): string =>
    typeof key === 'number' ? `[${key}]` : /^[\w-]+$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
  return path.map(part).join('').replace(/^\./, '');
}
