import type { z } from 'zod';
import type { Problem } from '../base/errors.js';
import { nearest } from '../base/suggest.js';
import { releaseOf, minorOf, isSupported, SUGGESTED_VERSION, SUPPORTED } from '../cluster/versions.js';
import { getIn, isNull, positionIn, showPath, type Path, type Tree } from './tree.js';

type Issue = z.core.$ZodIssue;

const KINDS: Record<string, string> = {
  string: 'text',
  int: 'a whole number',
  number: 'a number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a mapping',
  record: 'a mapping',
};

const EXAMPLES: Record<string, string> = {
  name: 'name: prod',
  kubernetes: `kubernetes: { version: ${SUGGESTED_VERSION} }`,
  version: `version: ${SUGGESTED_VERSION}`,
  hosts: 'hosts: [{ name: cp1, address: 192.0.2.11, roles: [control-plane, worker] }]',
  roles: 'roles: [worker]',
};

const PLACEHOLDER = /^__\w+__$|^ip[-_]|<[^<>]+>|\{\{.*\}\}|\$\{?[A-Z_]+|^x+(\.x+){3}|\.x+$|change_?-?me|^your[-_]/i;

export function pathOf(issue: Issue): Path {
  return issue.path.map((key) => (typeof key === 'number' ? key : String(key)));
}

/** Of a union's branches, the one of the value's own type says best what is wrong. */
function innermost(issue: Issue): Issue {
  if (issue.code !== 'invalid_union') return issue;
  const fitting = issue.errors.flat().find((inner) => inner.code !== 'invalid_type' || inner.path.length > 0);
  return fitting ? innermost({ ...fitting, path: [...issue.path, ...fitting.path] }) : issue;
}

function bound(side: string, limit: number | bigint, origin: string): string {
  if (origin === 'array') return `must have ${side} ${limit} item${limit === 1 ? '' : 's'}`;
  return origin === 'string'
    ? `must have ${side} ${limit} character${limit === 1 ? '' : 's'}`
    : `must be ${side} ${limit}`;
}

function ruleOf(issue: Issue): string {
  switch (issue.code) {
    case 'invalid_type':
      return `must be ${KINDS[issue.expected] ?? issue.expected}`;
    case 'invalid_value':
      return `must be ${issue.values.length > 1 ? 'one of ' : ''}${issue.values.map(String).join(', ')}`;
    case 'too_small':
      return bound('at least', issue.minimum, issue.origin);
    case 'too_big':
      return bound('at most', issue.maximum, issue.origin);
    case 'invalid_key':
      return issue.issues[0] ? ruleOf(issue.issues[0]) : 'is not a valid key';
    case 'invalid_union':
      return [...new Set(issue.errors.flat().map(ruleOf))].join(' or ').replace(/ or must be/g, ' or');
    default:
      return /^(must|may) /.test(issue.message) ? issue.message : 'holds a character that is not allowed there';
  }
}

/** The value as written, unless it could be or hold a secret. */
function quotable(value: Tree, path: Path): string | undefined {
  const risky = path.some((key) =>
    /^(ssh|proxy|artifacts|args|endpoints|addons|publicKey)$|pass|secret|token/i.test(String(key)),
  );
  if (value.kind !== 'scalar' || risky || value.tag || /[@\p{Cc}]|:\s|=/u.test(value.text)) return undefined;
  return value.text.length <= 80 ? value.text : undefined;
}

function adviceFor(issue: Issue, name: string, written = ''): string {
  if (name !== 'kubernetes.version' && PLACEHOLDER.test(written)) return 'Replace the placeholder with the real value.';
  if (issue.code === 'invalid_value') {
    const guess = /^master/i.test(written) ? 'control-plane' : nearest(written, issue.values.map(String));
    if (guess) return `Did you mean "${guess}"?`;
  }
  if (name !== 'kubernetes.version') return 'Correct the value; schema/cluster.schema.json describes every setting.';
  const minor = written.replace(/^v/, '');
  const example = isSupported(minor) ? releaseOf(minorOf(minor)).patch : SUGGESTED_VERSION;
  return `Name a release, here or with --set kubernetes.version=${example}; Kubernetes ${SUPPORTED} is supported.`;
}

/** One of zod's findings in the form that people read. */
export function problemOfIssue(found: Issue, tree: Tree): Problem {
  const issue = innermost(found);
  const path = pathOf(issue);
  const name = showPath(path) || 'The cluster file';
  const at = positionIn(tree, path);
  const value = getIn(tree, path);
  if (!value || isNull(value)) {
    const example = path[0] === 'hosts' && path[2] === 'name' ? 'name: w1' : EXAMPLES[String(path.at(-1))];
    const next = example ? `Add it, such as "${example}".` : 'Give it a value.';
    return { code: 'missing-key', message: `${name} is missing.`, ...at, next };
  }
  const written = issue.code === 'invalid_key' ? undefined : quotable(value, path);
  const subject = issue.code === 'invalid_key' ? `The key ${name.replace(/\/\/[^/]*@/, '//')}` : name;
  const message = `${subject} ${ruleOf(issue)}${written === undefined ? '' : `, but is "${written}"`}.`;
  return { code: 'invalid-value', message, ...at, next: adviceFor(issue, name, written) };
}
