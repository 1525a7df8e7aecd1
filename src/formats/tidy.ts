import type { Problem } from '../base/errors.js';
import { nearest } from '../base/suggest.js';
import { clusterJsonSchema, type JsonSchema } from './json-schema.js';
import { isNull, mapping, mergeTrees, scalar, showPath } from './tree.js';
import type { Mapping, Path, Scalar, Tree } from './tree.js';

const TRUE = /^(true|yes|on)$/i;
const FALSE = /^(false|no|off)$/i;

function fold(word: string): string {
  return word.toLowerCase().replace(/[-_]/g, '');
}

function asSchema(value: unknown): JsonSchema | undefined {
  return typeof value === 'object' && value !== null ? (value as JsonSchema) : undefined;
}

/** A schema's alternatives, by the type of value that each takes. */
type Shape = Partial<Record<'string' | 'number' | 'boolean' | 'array' | 'object', JsonSchema>>;

const shapes = new WeakMap<JsonSchema, Shape>();

function shapeOf(schema: JsonSchema): Shape {
  const known = shapes.get(schema);
  if (known) return known;
  const alternatives = schema.anyOf ?? [schema];
  const shape: Shape = Object.fromEntries(
    alternatives.flatMap((each) => [each.type ?? []].flat().map((type) => [type.replace('integer', 'number'), each])),
  );
  // A union may have several mappings, as a secret has `env` and `file`.
  const properties = Object.fromEntries(alternatives.flatMap((each) => Object.entries(each.properties ?? {})));
  shape.object &&= { ...shape.object, properties };
  shapes.set(schema, shape);
  return shape;
}

function tidyScalar(tree: Scalar, { string, number, boolean }: Shape): Scalar {
  const { text, at } = tree;
  if (number && (!string || string.pattern) && /^\d+$/.test(text)) return scalar(Number(text), at, text);
  if (string) {
    const choice = (string.enum ?? [string.const]).find(
      (each) => typeof each === 'string' && fold(each) === fold(text),
    );
    const value = choice ?? text;
    return value === tree.value ? tree : scalar(value, at);
  }
  return boolean && (TRUE.test(text) || FALSE.test(text)) ? scalar(TRUE.test(text), at, text) : tree;
}

/** The paths at which the schema has a key of this name, for a key written in the wrong place. */
function homesOf(key: string, schema: JsonSchema, path: string[] = []): string[] {
  return Object.entries(schema.properties ?? {}).flatMap(([name, value]) =>
    fold(name) === fold(key) ? [[...path, name].join('.')] : homesOf(key, asSchema(value) ?? {}, [...path, name]),
  );
}

class Tidier {
  readonly root = clusterJsonSchema();

  constructor(private readonly problems: Problem[]) {}

  tidy(tree: Tree, schema: JsonSchema, path: Path): Tree {
    const shape = shapeOf(schema);
    const itemSchema = asSchema(shape.array?.items);
    if (tree.kind === 'mapping') return shape.object ? this.tidyMapping(tree, shape.object, path) : tree;
    if (tree.kind === 'list') {
      if (!itemSchema) return tree;
      return { ...tree, items: tree.items.map((item, index) => this.tidy(item, itemSchema, [...path, index])) };
    }
    if (isNull(tree)) return tree;
    if (shape.string || itemSchema?.type !== 'string') return tidyScalar(tree, shape);
    // `roles: worker` can only mean a list of one.
    return { kind: 'list', at: tree.at, items: [tidyScalar(tree, shapeOf(itemSchema))] };
  }

  private tidyMapping(tree: Mapping, schema: JsonSchema, path: Path): Mapping {
    const properties = schema.properties ?? {};
    const open = asSchema(schema.additionalProperties);
    if (open && Object.keys(open).length === 0) return tree;
    const result = mapping(tree.at);
    for (const [written, value] of tree.entries) {
      const known = Object.hasOwn(properties, written) || open;
      const key = known ? written : Object.keys(properties).find((name) => fold(name) === fold(written));
      if (key === undefined) {
        // As in Compose files, a top-level x- key is a place for anchors.
        if (path.length > 0 || !written.startsWith('x-')) this.reportUnknown([...path, written], tree, schema);
      } else if (!isNull(value)) {
        const tidied = this.tidy(value, open ?? asSchema(properties[key]) ?? {}, [...path, key]);
        result.entries.set(key, mergeTrees(result.entries.get(key), tidied));
      } else if (open && value.kind === 'scalar' && value.text === '') {
        result.entries.set(key, shapeOf(open).object ? mapping(value.at) : scalar('', value.at));
      } else {
        result.entries.delete(key);
      }
    }
    return result;
  }

  private reportUnknown(path: Path, parent: Mapping, schema: JsonSchema): void {
    const key = String(path.at(-1));
    const value = parent.entries.get(key) ?? parent;
    const names = Object.keys(schema.properties ?? {});
    const section = path.length > 1 ? showPath(path.slice(0, -1)) : 'the cluster file';
    // In `{ password: a,b }` the rest of the password reads as a key, as does all of `{ password:ab }`.
    if (isNull(value) && names.includes('password')) {
      const message = `${section} has an unknown key without a value.`;
      const next = 'Put a space after each colon, and quote any value that holds a comma.';
      this.problems.push({ code: 'unknown-key', message, ...value.at, next });
      return;
    }
    const guess = nearest(key, names) ?? homesOf(key, this.root)[0];
    const choices = names.length > 0 ? `The keys here are ${names.join(', ')}.` : 'Remove it.';
    const next = guess ? `Did you mean "${guess}"?` : choices;
    this.problems.push({ code: 'unknown-key', message: `"${key}" is not a key of ${section}.`, ...value.at, next });
  }
}

/**
 * Gives keys and choices their proper letter case, and each scalar the type that the schema wants, so that `1.30`
 * stays text. Reports and drops unknown keys. A null counts as not set.
 */
export function tidy(tree: Tree, problems: Problem[]): Tree {
  const tidier = new Tidier(problems);
  return tidier.tidy(tree, tidier.root, []);
}
