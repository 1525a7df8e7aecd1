import * as jinja from '@huggingface/jinja';
import { TemplateError } from './values.js';

// The library parses; its interpreter is not used, because it reads undefined names as empty text and needs every
// variable beforehand. It does not export the types of its nodes, so those that we evaluate are declared here.

export interface Identifier {
  type: 'Identifier';
  value: string;
}

export interface Call {
  type: 'CallExpression';
  callee: Node;
  args: Node[];
}

export type Node =
  | Identifier
  | Call
  | { type: 'StringLiteral' | 'Comment'; value: string }
  | { type: 'IntegerLiteral' | 'FloatLiteral'; value: number }
  | { type: 'ArrayLiteral' | 'TupleLiteral'; value: Node[] }
  | { type: 'ObjectLiteral'; value: Map<Node, Node> }
  | { type: 'MemberExpression'; object: Node; property: Node; computed: boolean }
  | { type: 'SliceExpression'; start?: Node; stop?: Node; step?: Node }
  | { type: 'KeywordArgumentExpression'; key: Identifier; value: Node }
  | { type: 'FilterExpression'; operand: Node; filter: Identifier | Call }
  | { type: 'TestExpression'; operand: Node; negate: boolean; test: Identifier }
  | { type: 'UnaryExpression'; operator: { value: string }; argument: Node }
  | { type: 'BinaryExpression'; operator: { value: string }; left: Node; right: Node }
  | { type: 'SelectExpression'; lhs: Node; test: Node }
  | { type: 'Ternary'; condition: Node; trueExpr: Node; falseExpr: Node }
  | { type: 'If'; test: Node; body: Node[]; alternate: Node[] }
  | { type: 'For'; loopvar: Node; iterable: Node; body: Node[]; defaultBlock: Node[] }
  | { type: 'Set'; assignee: Node; value: Node | null };

interface Token {
  type: string;
  value: string;
}

const { parse, tokenize } = jinja as unknown as {
  tokenize: (template: string, options: { trim_blocks: boolean }) => Token[];
  parse: (tokens: Token[]) => { body: Node[] };
};

export function isTemplate(text: string): boolean {
  return text.includes('{{') || text.includes('{%');
}

/** In an expression Ansible takes a backslash as it stands; in a statement it starts an escape. */
const RAW_STRING = /"[^"]*"|'[^']*'/g;
const STRING = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'/gs;
const CODE = new RegExp(
  String.raw`\{#.*?(?:#\}|$)|\{\{(?:${RAW_STRING.source}|[^"'])*?(?:\}\}(?!\})|$)|\{%(?:${STRING.source}|[^"'])*?(?:%\}|$)`,
  'gs',
);

function valueOf(literal: string, isRaw: boolean): string {
  return isRaw ? literal.slice(1, -1) : (tokenize(`{{${literal}}}`, { trim_blocks: false })[1]?.value ?? '');
}

/** Rewrites what Ansible allows and the parser does not. The string literals are set aside meanwhile. */
function tokensOf(template: string): Token[] {
  const literals = new Map<string, string>();
  const adapted = template.replace(CODE, (code) => {
    if (code.startsWith('{#')) return code;
    const isRaw = code.startsWith('{{');
    return code
      .replace(isRaw ? RAW_STRING : STRING, (literal) => {
        const mark = `\0${literals.size}`;
        literals.set(mark, valueOf(literal, isRaw));
        return `'${mark}'`;
      })
      .replace(/\|\s*(?:ansible|community)\.\w+\./g, '| ')
      .replace(/\sis\s+(not\s+)?(\w+)\s*\(/g, (_, not: string | undefined, test: string) => {
        return ` | ${not ? '_fails' : '_passes'}('${test}', `;
      });
  });
  return tokenize(adapted, { trim_blocks: true }).map(({ type, value }) => ({
    type,
    value: literals.get(value) ?? value,
  }));
}

export function parseTemplate(template: string): Node[] {
  try {
    return parse(tokensOf(template)).body;
  } catch (error) {
    // The parser's message may quote the text, which may be a password.
    throw new TemplateError('template-unsupported', 'is not valid Jinja', { cause: error });
  }
}
