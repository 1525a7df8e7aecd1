import { parseArgs } from 'node:util';
import { z } from 'zod';
import { refusal } from '../../formats/source.js';

export const argumentsSchema = z.object({
  extraVars: z.array(z.string()),
  set: z.array(z.string()),
  limit: z.string().optional(),
  user: z.string().optional(),
  forks: z.int().optional(),
  timeout: z.int().optional(),
  check: z.boolean().optional(),
  prune: z.boolean().optional(),
  wipeEtcd: z.boolean().optional(),
  allowDataLoss: z.boolean().optional(),
});

export type Arguments = z.output<typeof argumentsSchema>;

const OPTIONS = {
  'extra-vars': { type: 'string', short: 'e', multiple: true },
  set: { type: 'string', multiple: true },
  limit: { type: 'string', short: 'l' },
  user: { type: 'string', short: 'u' },
  forks: { type: 'string', short: 'f' },
  timeout: { type: 'string', short: 'T' },
  check: { type: 'boolean', short: 'C' },
  prune: { type: 'boolean' },
  'wipe-etcd': { type: 'boolean' },
  'allow-data-loss': { type: 'boolean' },
  // These change nothing.
  become: { type: 'boolean', short: 'b' },
  'become-user': { type: 'string' },
  diff: { type: 'boolean', short: 'D' },
  verbose: { type: 'boolean', short: 'v' },
  'flush-cache': { type: 'boolean' },
} as const;

/** Never quotes a value, which may be a password. */
export function badArguments(reason: string): Error {
  const next = 'docs/operator.md lists the options that extraArgs may hold.';
  return refusal({ code: 'invalid-extra-args', message: `extraArgs ${reason}.`, next });
}

const LONGEST = 32_768;
const QUOTED = /'([^']*)'|"((?:\\.|[^"\\])*)"|\\(.)/gs;
const WORD = new RegExp(String.raw`(?:${QUOTED.source}|[^\s'"\\])+`, 'gs');

function unquoted(word: string): string {
  return word.replace(QUOTED, (_part, single?: string, double?: string, escaped?: string) => {
    if (escaped !== undefined) return escaped === '\n' ? '' : escaped;
    return single ?? double?.replace(/\\([\\"$`])|\\\n/g, '$1') ?? '';
  });
}

/** Splits as a shell does, and expands nothing. shlex would keep the backslash of Kubean's "\$basearch". */
export function wordsOf(extraArgs = ''): string[] {
  if (extraArgs.length > LONGEST) throw badArguments(`is longer than ${LONGEST} characters`);
  if (extraArgs.replace(WORD, '').trim() !== '') throw badArguments('cannot be split into words: a quote is left open');
  const words = extraArgs.match(WORD) ?? [];
  return words.filter((word) => word.replaceAll('\\\n', '') !== '').map(unquoted);
}

function checkTokens(args: string[]): void {
  for (const token of parseArgs({ args, options: OPTIONS, strict: false, tokens: true }).tokens) {
    if (token.kind !== 'option') throw badArguments(`has word ${token.index + 1}, which belongs to no option`);
    if (!Object.hasOwn(OPTIONS, token.name)) throw badArguments(`has ${token.rawName}, which is not supported`);
    const takesValue = OPTIONS[token.name as keyof typeof OPTIONS].type === 'string';
    // An empty --limit must not come to mean every host.
    const hasValue = token.value !== undefined && !/^(=?\s*$|-)/.test(token.value);
    if (takesValue && !hasValue) throw badArguments(`has no value for ${token.rawName}`);
    if (!takesValue && token.value !== undefined)
      throw badArguments(`has a value for ${token.rawName}, which takes none`);
  }
}

/** Ansible reads `-u=root` as `-u root`. */
const plain = (value: string): string => value.replace(/^=/, '');

function count(option: string, value: string | undefined): number | undefined {
  if (value === undefined) return undefined;
  if (!/^=?[1-9]\d{0,5}$/.test(value)) throw badArguments(`needs a whole number for ${option}`);
  return Number(plain(value));
}

export function parseArguments(extraArgs: string | undefined): Arguments {
  const args = wordsOf(extraArgs);
  checkTokens(args);
  const { values } = parseArgs({ args, options: OPTIONS });
  if ((values['become-user'] ?? 'root') !== 'root') throw badArguments('has a --become-user other than root');
  return {
    extraVars: (values['extra-vars'] ?? []).map(plain),
    set: values.set ?? [],
    limit: values.limit && plain(values.limit),
    user: values.user && plain(values.user),
    forks: count('--forks', values.forks),
    timeout: count('--timeout', values.timeout),
    check: values.check,
    prune: values.prune,
    wipeEtcd: values['wipe-etcd'],
    allowDataLoss: values['allow-data-loss'],
  };
}
