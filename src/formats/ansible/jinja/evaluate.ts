import { applyFilter, callMethod, holds, passes, type Named } from './filters.js';
import type { Call, Node } from './syntax.js';
import { defined, includes, isEqual, isTruthy, listOf, memberOf, numberOf, textOf, unsupported } from './values.js';

export interface Scope {
  /** A variable's value, or an Undefined. */
  get: (name: string) => unknown;
  /** Accounts for a value that was made, and throws when there have been too many. */
  spend: (value: unknown) => void;
}

const CONSTANTS = new Map<string, unknown>(
  Object.entries({ true: true, True: true, false: false, False: false, none: null, None: null }),
);

const ARITHMETIC: Record<string, (left: number, right: number) => number> = {
  '+': (left, right) => left + right,
  '-': (left, right) => left - right,
  '*': (left, right) => left * right,
  '/': (left, right) => left / right,
  '//': (left, right) => Math.floor(left / right),
  '%': (left, right) => left - right * Math.floor(left / right),
  '**': (left, right) => left ** right,
};

function combine(operator: string, left: unknown, right: unknown): unknown {
  const texts = typeof left === 'string' && typeof right === 'string';
  if (operator === '~' || (operator === '+' && texts)) return textOf(left) + textOf(right);
  if (operator === '+' && Array.isArray(left)) return listOf(left).concat(listOf(right));
  if (operator === 'in' || operator === 'not in') return includes(right, defined(left)) === (operator === 'in');
  if (operator === '==' || operator === '!=') return isEqual(left, right) === (operator === '==');
  const arithmetic = ARITHMETIC[operator];
  if (arithmetic) return arithmetic(numberOf(left), numberOf(right));
  return holds(texts ? Number(left > right) - Number(left < right) : numberOf(left) - numberOf(right), operator);
}

function argumentsOf({ args }: Call, scope: Scope): [unknown[], Named] {
  const named = args.filter((arg) => arg.type === 'KeywordArgumentExpression');
  return [
    args.filter((arg) => arg.type !== 'KeywordArgumentExpression').map((arg) => evaluate(arg, scope)),
    Object.fromEntries(named.map(({ key, value }) => [key.value, evaluate(value, scope)])),
  ];
}

function nameOf(node: Node): string {
  if (node.type === 'Identifier' || node.type === 'IntegerLiteral') return String(node.value);
  throw unsupported('a computed name');
}

function member({ object, property, computed }: Extract<Node, { type: 'MemberExpression' }>, scope: Scope): unknown {
  const owner = evaluate(object, scope);
  if (property.type !== 'SliceExpression')
    return memberOf(owner, computed ? evaluate(property, scope) : nameOf(property));
  if (property.step) throw unsupported('a slice with a step');
  const [start, stop] = [property.start, property.stop].map((bound) => bound && numberOf(evaluate(bound, scope)));
  return (typeof owner === 'string' ? owner : listOf(owner)).slice(start, stop);
}

function call(node: Call, scope: Scope): unknown {
  const { callee } = node;
  // This is where lookup() and query() end: nothing is read or run.
  if (callee.type !== 'MemberExpression') throw unsupported(`${nameOf(callee)}()`);
  return callMethod(nameOf(callee.property), evaluate(callee.object, scope), argumentsOf(node, scope)[0]);
}

function compute(node: Node, scope: Scope): unknown {
  const valueOf = (child: Node): unknown => evaluate(child, scope);
  switch (node.type) {
    case 'StringLiteral':
    case 'IntegerLiteral':
    case 'FloatLiteral':
      return node.value;
    case 'Identifier':
      return CONSTANTS.has(node.value) ? CONSTANTS.get(node.value) : scope.get(node.value);
    case 'ArrayLiteral':
    case 'TupleLiteral':
      return node.value.map(valueOf);
    case 'ObjectLiteral':
      return Object.fromEntries([...node.value].map(([key, value]) => [textOf(valueOf(key)), valueOf(value)]));
    case 'MemberExpression':
      return member(node, scope);
    case 'CallExpression':
      return call(node, scope);
    case 'FilterExpression':
      if (node.filter.type === 'Identifier') return applyFilter(node.filter.value, valueOf(node.operand), []);
      return applyFilter(nameOf(node.filter.callee), valueOf(node.operand), ...argumentsOf(node.filter, scope));
    case 'TestExpression':
      return passes(valueOf(node.operand), [node.test.value]) !== node.negate;
    case 'UnaryExpression':
      if (node.operator.value === 'not') return !isTruthy(valueOf(node.argument));
      return combine(node.operator.value, 0, valueOf(node.argument));
    case 'BinaryExpression': {
      const [operator, left] = [node.operator.value, valueOf(node.left)];
      if (operator !== 'and' && operator !== 'or') return combine(operator, left, valueOf(node.right));
      return isTruthy(left) === (operator === 'or') ? left : valueOf(node.right);
    }
    case 'SelectExpression':
      return isTruthy(valueOf(node.test)) ? valueOf(node.lhs) : '';
    case 'Ternary':
      return valueOf(isTruthy(valueOf(node.condition)) ? node.trueExpr : node.falseExpr);
    default:
      throw unsupported(`a construct of the kind ${node.type}`);
  }
}

function evaluate(node: Node, scope: Scope): unknown {
  const value = compute(node, scope);
  scope.spend(value);
  return value;
}

function withLocals(scope: Scope, locals: Map<string, unknown>): Scope {
  return { ...scope, get: (name) => (locals.has(name) ? locals.get(name) : scope.get(name)) };
}

function loop(node: Extract<Node, { type: 'For' }>, scope: Scope): unknown[] {
  const { loopvar, iterable } = node;
  const bind = (item: unknown): [string, unknown][] =>
    loopvar.type === 'TupleLiteral'
      ? loopvar.value.map((name, index) => [nameOf(name), memberOf(item, index)])
      : [[nameOf(loopvar), item]];
  const items =
    iterable.type === 'SelectExpression'
      ? listOf(evaluate(iterable.lhs, scope)).filter((item) =>
          isTruthy(evaluate(iterable.test, withLocals(scope, new Map(bind(item))))),
        )
      : listOf(evaluate(iterable, scope));
  if (items.length === 0) return run(node.defaultBlock, scope, new Map());
  return items.flatMap((item, index) => {
    const state = { index: index + 1, index0: index, first: index === 0, last: index === items.length - 1 };
    return run(node.body, scope, new Map([...bind(item), ['loop', state]]));
  });
}

function run(body: Node[], outer: Scope, locals: Map<string, unknown>): unknown[] {
  const scope = withLocals(outer, locals);
  return body.flatMap((node) => {
    if (node.type === 'Comment') return [];
    if (node.type === 'For') return loop(node, scope);
    if (node.type === 'If')
      return run(isTruthy(evaluate(node.test, scope)) ? node.body : node.alternate, outer, locals);
    if (node.type !== 'Set') return [defined(evaluate(node, scope))];
    if (!node.value) throw unsupported('a set block');
    locals.set(nameOf(node.assignee), evaluate(node.value, scope));
    return [];
  });
}

/** A template's value. As in Ansible, a lone expression keeps its type; anything else is text. */
export function render(template: Node[], scope: Scope): unknown {
  const parts = run(template, scope, new Map());
  return parts.length === 1 ? parts[0] : parts.map((part) => (part === null ? '' : textOf(part))).join('');
}
