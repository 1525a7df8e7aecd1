import { isAlias, isMap, isNode, isScalar, isSeq, type Alias, type Node, type Tags, type YAMLMap } from 'yaml';
import { Refusal, type Problem } from '../base/errors.js';
import type { Position } from '../cluster/cluster.js';
import { LIMITS } from './limits.js';
import { refusal, UNDECODED, undecodedValue, type Source } from './source.js';
import { mapping, scalar, type Mapping, type Scalar, type Tree } from './tree.js';
import { parseYaml } from './yaml-syntax.js';

export interface YamlOptions {
  /** Replaces YAML 1.2's rules for telling numbers, booleans and nulls from text. */
  scalars?: Tags;
  /** The application tags that a scalar may carry. */
  allowedTags?: string[];
  /** Let the last of two equal keys win. */
  repeatedKeys?: boolean;
  /** A key that may not be repeated even so, nor may any key below it. */
  uniqueFrom?: string;
  /** One position for every value, for text that is not a file of its own. */
  at?: Position;
}

interface Anchored {
  tree: Tree;
  size: number;
  height: number;
}

const MOST_PROBLEMS = 1000;
const QUOTE = 'If this is text, put it in single quotes.';

class TreeBuilder {
  readonly problems: Problem[] = [];
  private readonly anchors = new Map<string, Anchored>();
  private size = 0;
  private expanded = 0;
  private deepest = 0;
  private unique = false;

  constructor(
    private readonly options: YamlOptions,
    private readonly text: string,
    private readonly place: (node: Node, shift?: number) => Position,
  ) {}

  build(node: unknown, at: Position, depth: number): Tree {
    if (!isNode(node)) return scalar(null, at);
    if (isAlias(node)) return this.expand(node, at, depth);
    const before = { size: this.size++, deepest: this.deepest };
    this.deepest = 0;
    this.descend(depth, at);
    const tree = this.convert(node, at, depth);
    if (node.anchor)
      this.anchors.set(node.anchor, { tree, size: this.size - before.size, height: this.deepest - depth });
    this.deepest = Math.max(this.deepest, before.deepest);
    return tree;
  }

  private descend(depth: number, at: Position): void {
    this.deepest = Math.max(this.deepest, depth);
    if (depth <= LIMITS.nesting) return;
    const message = `Values are nested deeper than the limit of ${LIMITS.nesting}.`;
    throw refusal({ code: 'input-too-large', message, ...at, next: 'Flatten the data.' });
  }

  private expand(alias: Alias, at: Position, depth: number): Tree {
    const anchored = this.anchors.get(alias.source);
    if (!anchored) {
      const message = 'A value starts with "*", which marks an alias, but no such anchor is complete before it.';
      throw refusal({ code: 'yaml-syntax', message, ...at, next: QUOTE });
    }
    this.descend(depth + anchored.height, at);
    this.size += anchored.size;
    this.expanded += anchored.size;
    if (this.expanded <= LIMITS.expandedValues) return { ...anchored.tree, at };
    const message = `Aliases expand to more than the limit of ${LIMITS.expandedValues} values.`;
    throw refusal({ code: 'input-too-large', message, ...at, next: 'Use fewer aliases of aliases.' });
  }

  private convert(node: Node, at: Position, depth: number): Tree {
    const tag = node.tag?.startsWith('!') ? node.tag : undefined;
    if (tag && !this.options.allowedTags?.includes(tag)) {
      const message = 'A value starts with "!", which marks a tag, and the tag is not known.';
      this.problems.push({ code: 'yaml-syntax', message, ...at, next: QUOTE });
    }
    if (isMap(node)) return this.convertMap(node, at, depth);
    if (isSeq(node)) {
      const items = node.items.map((item) => this.build(item, isNode(item) ? this.place(item) : at, depth + 1));
      return { kind: 'list', at, items };
    }
    if (!isScalar(node)) return scalar(null, at);
    const text = node.source ?? '';
    const undecoded = text.includes(UNDECODED)
      ? this.text.slice(node.range?.[0], node.range?.[1]).indexOf(UNDECODED)
      : -1;
    if (undecoded >= 0) this.problems.push(undecodedValue(this.place(node, undecoded)));
    const simple = node.value === null || ['string', 'number', 'boolean'].includes(typeof node.value);
    const value = scalar(simple ? (node.value as Scalar['value']) : text, at, text);
    if (node.type === 'PLAIN' && !node.tag) value.plain = true;
    return tag ? { ...value, tag } : value;
  }

  private convertMap(node: YAMLMap, at: Position, depth: number): Mapping {
    const own = new Map<string, Tree>();
    const inherited: Tree[] = [];
    for (const pair of node.items) {
      const place = isNode(pair.key) ? this.place(pair.key) : at;
      const key = this.build(pair.key, place, depth + 1);
      const outer = this.unique;
      const unique = outer || (key.kind === 'scalar' && key.text === this.options.uniqueFrom);
      this.unique = unique;
      const value = this.build(pair.value, place, depth + 1);
      this.unique = outer;
      if (key.kind !== 'scalar') {
        const message = 'A key is itself a list or a mapping, as when a value starts with "{{".';
        this.problems.push({ code: 'yaml-syntax', message, ...place, next: QUOTE });
      } else if (key.text === '<<') {
        inherited.push(...(value.kind === 'list' ? value.items : [value]));
      } else {
        if (own.has(key.text) && (unique || !this.options.repeatedKeys)) {
          const message = `The key "${key.text}" is given twice.`;
          this.problems.push({ code: 'duplicate-key', message, ...place, next: 'Join the two, or remove one.' });
        }
        own.set(key.text, value);
      }
    }
    if (inherited.length === 0) return { kind: 'mapping', at, entries: own };
    return mapping(at, [...inherited.reverse().flatMap((tree) => this.entriesToMerge(tree)), ...own]);
  }

  private entriesToMerge(tree: Tree): [string, Tree][] {
    if (tree.kind === 'mapping') return [...tree.entries];
    const message = 'Only mappings can be merged with "<<".';
    this.problems.push({ code: 'yaml-syntax', message, ...tree.at, next: 'Give it the alias of a mapping.' });
    return [];
  }
}

/** Reads one YAML or JSON document; an empty one is null. Refuses bad syntax and anything past the limits. */
export function readYaml(source: Source, options: YamlOptions = {}): Tree {
  const { document, lineAt } = parseYaml(source, options.scalars);
  const place = (node: Node, shift = 0): Position =>
    options.at ?? { file: source.file, line: lineAt((node.range?.[0] ?? 0) + shift) };
  const builder = new TreeBuilder(options, source.text, place);
  const root = document?.contents;
  const tree = builder.build(root, root ? place(root) : (options.at ?? { file: source.file, line: 1 }), 0);
  if (builder.problems.length > 0) throw new Refusal(builder.problems.slice(0, MOST_PROBLEMS));
  return tree;
}
