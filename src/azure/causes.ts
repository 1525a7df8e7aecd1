import { jsonIn } from '../base/json.js';
import { isMapping } from '../base/merge.js';

/** An error of Azure's that wraps no other. */
export interface Cause {
  code: string;
  message: string;
  /** The innermost resource that was named on the way to it, by name or id. */
  resource?: string;
}

const DEEPEST = 64;
const LONGEST_TEXT = 1 << 20;

const textOf = (value: unknown): string | undefined => (typeof value === 'string' && value !== '' ? value : undefined);

/** Errors that were cut short or passed through a log no longer parse. The last code in them is the innermost. */
function salvaged(text: string): { code: string; message: string } | undefined {
  const plain = text.replace(/\\+(["nrt]?)/g, (_, letter: string) => ({ n: '\n', r: '', t: ' ' })[letter] ?? letter);
  const last = [...plain.matchAll(/"code":\s*"(\w+)",\s*"message":\s*"/g)].at(-1);
  if (!last) return undefined;
  const rest = plain.slice(last.index + last[0].length);
  let end = rest.length;
  while (end > 0 && '"}] \n'.includes(rest.charAt(end - 1))) end -= 1;
  return { code: last[1] ?? '', message: rest.slice(0, end) };
}

function causesInText(text: string, resource: string | undefined, depth: number): Cause[] {
  const start = text.indexOf('{');
  if (start < 0) return [];
  const inner = jsonIn(text.slice(start, text.lastIndexOf('}') + 1));
  if (inner !== undefined) return causesIn(inner, resource, depth + 1);
  const found = start === text.search(/\S/) ? salvaged(text) : undefined;
  return found ? [{ ...found, resource }] : [];
}

/** The leaves of an error: through `error`, `details`, `innererror`, and JSON inside messages. */
export function causesIn(error: unknown, outer?: string, depth = 0): Cause[] {
  if (depth > DEEPEST) return [];
  if (typeof error === 'string') return causesInText(error.slice(0, LONGEST_TEXT), outer, depth);
  if (Array.isArray(error)) return error.flatMap((each) => causesIn(each, outer, depth + 1));
  if (!isMapping(error)) return [];
  // Providers differ in the case of their keys.
  const fields = Object.fromEntries(Object.entries(error).map(([key, value]) => [key.toLowerCase(), value]));
  const [code, message, target] = [fields.code, fields.message, fields.target].map(textOf);
  // A target may also be the path of a property.
  const resource = target?.includes('/providers/') ? target : outer;
  const inner = causesIn([fields.error, fields.details, fields.innererror, message], resource, depth + 1);
  if (inner.length > 0) return inner;
  return code && message ? [{ code, message: message.slice(0, LONGEST_TEXT), resource }] : [];
}

/** Of a script's log, the part that says what went wrong. */
function gistOfLog(log: string): string {
  const [output = '', errors = ''] = log.split('[stderr]');
  const plain = output.replace(/\\+n/g, '\n').replaceAll('\\', '');
  const failed = plain.slice(Math.max(plain.lastIndexOf('\nfailed: ['), plain.lastIndexOf('\nfatal: [')));
  const stderr = /"stderr": "([^\n]+?)(?:\n|", ")/.exec(failed)?.[1] ?? /"msg": "([^"\n]+)/.exec(failed)?.[1];
  const summary = /Hosts: +(.+)\n.*Play:.*\n *Task: +(.+)/.exec(plain);
  const last = (text: string): string | undefined => text.trim().split('\n').at(-1) || undefined;
  if (stderr) return stderr;
  return summary ? `the task "${summary[2] ?? ''}" failed on ${summary[1] ?? ''}` : (last(errors) ?? last(plain) ?? '');
}

/** A cause in one line, with the resource that it is about. */
export function describeCause({ code, message, resource }: Cause): string {
  const [head = '', log] = message.split('[stdout]');
  const extension = /processing extension '([^']+)'/.exec(head)?.[1];
  const subject = [resource?.split('/').at(-1), extension && `extension ${extension}`].filter(Boolean).join(', ');
  const status = /exit status=(\d+)/.exec(head)?.[1];
  const text = log === undefined ? head : `${status ? `exit status ${status}: ` : ''}${gistOfLog(log)}`;
  const line = text.slice(0, 2000).replace(/\s+/g, ' ').trim();
  return `${subject && `${subject}: `}${line.length > 400 ? `${line.slice(0, 400)}…` : line} (${code})`;
}
