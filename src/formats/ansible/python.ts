import type { Position } from '../../cluster/cluster.js';
import { LIMITS } from '../limits.js';
import { tooManyValues } from '../source.js';
import { mapping, scalar, type Tree } from '../tree.js';

const TOKEN = /\s*(?:#.*|([uUrR]?(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|[-+\w.]+|\S))/gy;
const NUMBER =
  /^[-+]?(?:0+|[1-9](?:_?\d)*|0x[\da-f]+|0o[0-7]+|0b[01]+|(?:\d+\.\d*|\.\d+)(?:e[-+]?\d+)?|\d+e[-+]?\d+)$/i;
const WORDS = new Map([
  ['True', true],
  ['False', false],
  ['None', null],
]);
const ESCAPES: Record<string, string> = { n: '\n', t: '\t', r: '\r', '\\': '\\', "'": "'", '"': '"' };
const CLOSERS: Record<string, string> = { '[': ']', '(': ')', '{': '}' };

function unquote(token: string): string {
  const body = token.replace(/^[ur]/i, '').slice(1, -1);
  if (/^r/i.test(token)) return body;
  return body.replace(/\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|.)/g, (whole, code: string) =>
    code.length > 1 ? String.fromCharCode(parseInt(code.slice(1), 16)) : (ESCAPES[code] ?? whole),
  );
}

/** Each function takes its tokens off the end of the list, and gives undefined for what is not a literal. */
function literal(tokens: string[], at: Position, depth: number): Tree | undefined {
  const token = tokens.pop() ?? '';
  if (/^[ur]?['"]./i.test(token)) return scalar(unquote(token), at);
  const word = WORDS.get(token);
  if (word !== undefined) return scalar(word, at, token);
  if (NUMBER.test(token)) {
    const size = Number(token.replace(/^[-+]|_/g, ''));
    return scalar(token.startsWith('-') ? -size : size, at, token);
  }
  return Object.hasOwn(CLOSERS, token) && depth < LIMITS.nesting ? collection(token, tokens, at, depth + 1) : undefined;
}

function collection(opener: string, tokens: string[], at: Position, depth: number): Tree | undefined {
  const take = (token: string | undefined): boolean => tokens.at(-1) === token && tokens.pop() !== undefined;
  const items: Tree[] = [];
  const entries = new Map<string, Tree>();
  let comma = true;
  while (!take(CLOSERS[opener])) {
    const item = comma ? literal(tokens, at, depth) : undefined;
    if (!item) return undefined;
    if (opener === '{') {
      const value = take(':') ? literal(tokens, at, depth) : undefined;
      if (!value || item.kind !== 'scalar') return undefined;
      entries.set(item.text, value);
    }
    items.push(item);
    comma = take(',');
  }
  if (opener === '{') return mapping(at, entries);
  return opener === '(' && items.length === 1 && !comma ? items[0] : { kind: 'list', at, items };
}

/** How Ansible types a value in an INI file: as a Python literal if it is one, and otherwise as text. */
export function pythonValue(text: string, at: Position): Tree {
  if (/^\d+\.\d+\.\d/.test(text)) return scalar(text, at);
  if (/^[[({]/.test(text) && text.split(',', LIMITS.writtenValues + 1).length > LIMITS.writtenValues)
    throw tooManyValues(at);
  const tokens = [...text.matchAll(TOKEN)].flatMap(([, token]) => token ?? []).reverse();
  const value = literal(tokens, at, 0);
  return value && tokens.length === 0 ? value : scalar(text, at);
}
