import { createHash } from 'node:crypto';
import { isMapping } from './merge.js';

export function sha256(text: string): string {
  return createHash('sha256').update(text).digest('hex');
}

/** JSON that does not depend on the order in which keys were written. */
export function stableJson(value: unknown, indent?: number): string {
  const sorted = (_key: string, item: unknown): unknown =>
    isMapping(item)
      ? Object.fromEntries(Object.entries(item).sort(([left], [right]) => (left < right ? -1 : 1)))
      : item;
  return JSON.stringify(value, sorted, indent);
}

export function isSame(left: unknown, right: unknown): boolean {
  return stableJson(left) === stableJson(right);
}

/** A short digest of a value, to tell whether it has changed. */
export function fingerprint(value: unknown): string {
  return sha256(stableJson(value)).slice(0, 16);
}
