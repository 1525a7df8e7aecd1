import type { Refusal } from '../../base/errors.js';
import type { Position } from '../../cluster/cluster.js';
import { LIMITS } from '../limits.js';
import { refusal } from '../source.js';

const LETTERS = 'abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ';

export function tooManyHosts(at: Position): Refusal {
  const message = `The inventory expands to more than the limit of ${LIMITS.hosts} hosts.`;
  return refusal({ code: 'input-too-large', message, ...at, next: 'Narrow the host ranges.' });
}

function expandRange(range: string, at: Position): string[] {
  const [, start = '', end = '', stride = '1'] = /^(\d*|[a-z]):(\d+|[a-z])(?::(\d+))?$/i.exec(range) ?? [];
  const lettered = /[a-z]/i.test(start) && /[a-z]/i.test(end);
  const [first, last] = lettered ? [LETTERS.indexOf(start), LETTERS.indexOf(end)] : [Number(start), parseInt(end)];
  const step = Number(stride);
  const width = /^0\d/.test(start) ? start.length : 0;
  if (!(first <= last) || step < 1 || (width > 0 && width !== end.length)) {
    const next = 'Write it like [1:20], [01:20], [a:f] or [1:20:2], with the lower bound first.';
    throw refusal({ code: 'inventory-syntax', message: `[${range}] is not a host range.`, ...at, next });
  }
  const length = Math.floor((last - first) / step) + 1;
  if (!(length <= LIMITS.hosts)) throw tooManyHosts(at);
  return Array.from({ length }, (_, index) => first + index * step).map((value) =>
    lettered ? LETTERS.charAt(value) : String(value).padStart(width, '0'),
  );
}

/** The hosts and the port that an inventory's `web[01:03].example.test:2222` stands for. */
export function expandHosts(pattern: string, at: Position): { names: string[]; port?: number } {
  const [, bracketed, plain, port] = /^(?:\[(.+:.*:.+|.*::.*)\]|((?:[^:[\]]|\[[^\]]*\])+)):(\d+)$/.exec(pattern) ?? [];
  let names = [''];
  for (const [index, part] of (bracketed ?? plain ?? pattern).split(/\[([^[\]]*)\]/).entries()) {
    const endings = index % 2 === 0 ? [part] : expandRange(part, at);
    if (names.length * endings.length > LIMITS.hosts) throw tooManyHosts(at);
    names = names.flatMap((name) => endings.map((ending) => name + ending));
  }
  return port === undefined ? { names } : { names, port: Number(port) };
}
