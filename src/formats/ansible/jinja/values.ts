import { isMapping } from '../../../base/merge.js';

/** `message` completes the sentence "The value of NAME ...". */
export class TemplateError extends Error {
  constructor(
    readonly code: 'undefined-variable' | 'template-unsupported' | 'input-too-large',
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** A name without a value. It may be tested or given a default; any other use is an error. */
export class Undefined {
  constructor(
    readonly name: string,
    /** Set when the name has a definition, but that uses an undefined name. */
    readonly cause?: Error,
  ) {}
}

/** A mapping whose values are worked out on demand, such as `hostvars`. */
export class Lazy {
  constructor(readonly get: (key: string) => unknown) {}
}

export function unsupported(what: string): TemplateError {
  return new TemplateError('template-unsupported', `uses ${what}, which Kubewright does not evaluate`);
}

export function defined(value: unknown): unknown {
  if (!(value instanceof Undefined)) return value;
  throw value.cause ?? new TemplateError('undefined-variable', `uses ${value.name}, which is not defined`);
}

export function isTruthy(value: unknown): boolean {
  if (Array.isArray(value)) return value.length > 0;
  if (value instanceof Lazy) return true;
  return isMapping(defined(value)) ? Object.keys(value as object).length > 0 : Boolean(value);
}

/** Ansible's `bool` filter. */
export function isYes(value: unknown): boolean {
  return /^(true|yes|on|1)$/i.test(textOf(value));
}

/** As Python prints it. */
export function textOf(value: unknown): string {
  const quoted = (item: unknown): string => (typeof item === 'string' ? JSON.stringify(item) : textOf(item));
  if (typeof value === 'string' || typeof value === 'number') return String(value);
  if (typeof value === 'boolean') return value ? 'True' : 'False';
  if (Array.isArray(value)) return `[${value.map(quoted).join(', ')}]`;
  if (value === null) return 'None';
  const entries = Object.entries(recordOf(value)).map(([key, item]) => `${quoted(key)}: ${quoted(item)}`);
  return `{${entries.join(', ')}}`;
}

export function recordOf(value: unknown): Record<string, unknown> {
  if (value instanceof Lazy) throw unsupported('all the variables of a host at once');
  if (isMapping(defined(value))) return value as Record<string, unknown>;
  throw new TemplateError('template-unsupported', 'uses as a mapping something that is not one');
}

export function listOf(value: unknown): unknown[] {
  if (Array.isArray(value)) return value;
  return typeof value === 'string' ? Array.from(value) : Object.keys(recordOf(value));
}

export function numberOf(value: unknown): number {
  if (typeof defined(value) === 'number') return value as number;
  throw new TemplateError('template-unsupported', 'uses as a number something that is not one');
}

export function memberOf(owner: unknown, key: unknown): unknown {
  if (owner instanceof Undefined) return owner;
  const name = textOf(key);
  let found: unknown;
  if (owner instanceof Lazy) found = owner.get(name);
  else if (isMapping(owner)) found = Object.hasOwn(owner, name) ? owner[name] : undefined;
  else if (owner !== null && /^-?\d+$/.test(name)) found = listOf(owner).at(Number(name));
  return found === undefined ? new Undefined(`the item "${name}"`) : found;
}

export function includes(whole: unknown, part: unknown): boolean {
  if (typeof whole === 'string') return whole.includes(textOf(part));
  if (Array.isArray(whole)) return whole.some((item) => isEqual(item, part));
  return !(memberOf(defined(whole), part) instanceof Undefined);
}

export function isEqual(left: unknown, right: unknown): boolean {
  return typeof defined(left) === typeof defined(right) && textOf(left) === textOf(right);
}
