import { Refusal } from '../base/errors.js';
import type { Position } from '../cluster/cluster.js';
import { LIMITS } from './limits.js';
import { refusal } from './source.js';
import { childOf, mergeIn, scalar, showPath, type Path, type Tree } from './tree.js';
import { readYaml } from './yaml.js';

const SET: Position = { file: '--set' };

const SEGMENT = /^(?:\[(\d+)\]|\[?"([^"]*)"\]?|\[?'([^']*)'\]?|((?:\\.|[^.[\]=\\])+))\.?/;

function invalid(message: string, next: string): Refusal {
  return refusal({ code: 'invalid-override', message, ...SET, next });
}

function split(assignment: string): { keys: string[]; value: string } {
  const keys: string[] = [];
  let rest = assignment;
  for (let match = SEGMENT.exec(rest); match && keys.length < LIMITS.nesting; match = SEGMENT.exec(rest)) {
    keys.push(match[1] ?? match[2] ?? match[3] ?? (match[4] ?? '').replace(/\\(.)/g, '$1').trim());
    rest = rest.slice(match[0].length);
  }
  if (keys.length > 0 && rest.startsWith('=')) return { keys, value: rest.slice(1) };
  throw invalid('A --set option is not of the form PATH=VALUE.', 'Write it like --set kubernetes.version=1.34.3.');
}

/** An item is given by its index, by the index after the last to append, or by its name. */
function indexIn(items: Tree[], key: string, path: Path): number {
  const named = (item: Tree): boolean => {
    const name = childOf(item, 'name');
    return name?.kind === 'scalar' && name.text.toLowerCase() === key.toLowerCase();
  };
  const index = /^\d+$/.test(key) ? Number(key) : items.findIndex(named);
  if (index >= 0 && index <= items.length) return index;
  throw invalid(`${showPath(path)} has no item "${key}".`, `Give a name, or an index from 0 to ${items.length}.`);
}

function readValue(text: string, keys: string[]): Tree {
  if (text === '') return scalar('', SET);
  try {
    const tree = readYaml({ file: SET.file, text }, { at: SET });
    // Text such as "#abc" is a comment to YAML, but was not meant to unset anything.
    return tree.kind === 'scalar' && tree.value === null && tree.text === '' ? scalar(text, SET) : tree;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    throw invalid(`The value for ${showPath(keys)} is not valid YAML.`, `Quote text twice: --set 'PATH="VALUE"'.`);
  }
}

/** Applies one `--set dotted.path=value`. Mappings are merged, other values replaced, and `null` unsets. */
export function applyOverride(tree: Tree, assignment: string): Tree {
  const { keys, value } = split(assignment);
  const path: (string | number)[] = [];
  let result = tree;
  let parent: Tree | undefined = tree;
  for (const key of keys) {
    if (parent?.kind !== 'mapping' && parent?.kind !== 'list' && key === '0') {
      parent = { kind: 'list', at: SET, items: [] };
      result = mergeIn(result, path, parent);
    }
    const step: string | number = parent?.kind === 'list' ? indexIn(parent.items, key, path) : key;
    path.push(step);
    parent = childOf(parent, step);
  }
  return mergeIn(result, path, readValue(value, keys));
}
