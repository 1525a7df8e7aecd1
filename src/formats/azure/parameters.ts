import { distance } from 'fastest-levenshtein';
import type { Problem } from '../../base/errors.js';
import { childOf, isNull, scalar, type Mapping, type Scalar, type Tree } from '../tree.js';

const LONGEST_SLIP = 2;
const PLACEHOLDER = /change[-_ ]?me|^GEN-[A-Z0-9-]+$|^<.*>$|\b0{8}(-0{4}){3}-0{12}\b/i;

/** The parameters of a deployment, which remember which of them were asked for. Azure ignores the case of names. */
export class Parameters {
  readonly problems: Problem[] = [];
  private readonly entries = new Map<string, { name: string; entry: Tree }>();
  private readonly used = new Map<string, string>();

  constructor(private readonly tree: Mapping) {
    for (const [name, entry] of tree.entries) {
      if (this.has(name)) this.report('duplicate-key', entry, `${name} is given twice.`, 'Remove one.');
      this.entries.set(name.toLowerCase(), { name, entry });
    }
  }

  has(name: string): boolean {
    return this.entries.has(name.toLowerCase());
  }

  unused(): string[] {
    return [...this.entries].filter(([key]) => !this.used.has(key)).map(([, { name }]) => name);
  }

  /** The keys beside `value` in the parameters that were used. */
  unusedKeys(): string[] {
    return [...this.entries].flatMap(([key, { name, entry }]) =>
      this.used.has(key) && entry.kind === 'mapping'
        ? [...entry.entries.keys()].filter((each) => each !== 'value').map((each) => `${name}.${each}`)
        : [],
    );
  }

  /** A misspelled count must not quietly become the default, which could take nodes away. */
  reportSlips(): void {
    const missing = [...this.used].filter(([key]) => !this.entries.has(key));
    for (const [key, { name, entry }] of this.entries) {
      const [, meant] = missing.find(([each]) => !this.used.has(key) && distance(key, each) <= LONGEST_SLIP) ?? [];
      if (meant) this.report('unknown-key', entry, `There is no parameter ${name}.`, `Did you mean ${meant}?`);
    }
  }

  report(code: string, { at }: Pick<Tree, 'at'>, message: string, next: string): void {
    this.problems.push({ code, message, ...at, next });
  }

  /** Undefined if the parameter is missing, empty or faulty. */
  text(name: string): Scalar | undefined {
    this.used.set(name.toLowerCase(), name);
    const { entry } = this.entries.get(name.toLowerCase()) ?? {};
    if (!entry) return undefined;
    const value = childOf(entry, 'value');
    if (value?.kind !== 'scalar') {
      const fault = childOf(entry, 'reference') ? 'refers to Key Vault, which is not read' : 'has no plain value';
      this.report('invalid-value', entry, `${name} ${fault}.`, `Write "${name}": { "value": ... }.`);
      return undefined;
    }
    const text = value.text.trim();
    if (isNull(value) || text === '') return undefined;
    // A key's random characters or its comment could spell one.
    if (text.startsWith('ssh-') || !PLACEHOLDER.test(text)) return scalar(text, value.at);
    this.report('placeholder', value, `${name} still holds a placeholder.`, 'Replace it with the real value.');
    return undefined;
  }

  textOr(name: string, fallback: string): Scalar {
    return this.text(name) ?? scalar(fallback, this.tree.at);
  }

  /** The first choice is the default. */
  choice(name: string, choices: [string, ...string[]]): string | undefined {
    const before = this.problems.length;
    const value = this.textOr(name, choices[0]);
    if (this.problems.length > before) return undefined;
    const chosen = choices.find((each) => each === value.text.toLowerCase());
    if (!chosen) this.report('invalid-value', value, `${name} must be ${choices.join(' or ')}.`, 'Correct the value.');
    return chosen;
  }

  isOn(name: string, byDefault = false): boolean {
    return this.choice(name, byDefault ? ['true', 'false'] : ['false', 'true']) === 'true';
  }

  number(name: string, fallback: number, allowed: number[] | { from: number; to: number }): Scalar {
    const value = this.textOr(name, String(fallback));
    const number = /^\d{1,9}$/.test(value.text) ? Number(value.text) : NaN;
    const isList = Array.isArray(allowed);
    if (isList ? allowed.includes(number) : number >= allowed.from && number <= allowed.to)
      return scalar(number, value.at);
    const rule = isList ? `one of ${allowed.join(', ')}` : `a whole number from ${allowed.from} to ${allowed.to}`;
    const written = /^[\w.,-]{1,20}$/.test(value.text) ? `, but is ${value.text}` : '';
    this.report('invalid-value', value, `${name} must be ${rule}${written}.`, 'Correct the value.');
    return scalar(fallback, value.at);
  }
}
