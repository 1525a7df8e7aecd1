import { distance } from 'fastest-levenshtein';
import { nearest } from '../../base/suggest.js';

/** What a minor version changed, as names with white space between them. The oldest also lists what went before it. */
type Changes = Partial<Record<'added' | 'lockedOn' | 'lockedOff' | 'removed', string>>;

/** The names of one kind, such as a component's flags, through the minor versions. */
export interface History {
  /** Later versions may have names that are not listed. */
  completeUntil: number;
  changes: Record<number, Changes>;
}

/** The minor version of each change to one name. */
type Life = Partial<Record<keyof Changes, number>>;

/** Why a version refuses a name. `minor` is the version that removed, locked or will add it. */
export type Objection =
  | { kind: 'removed' | 'early'; minor: number }
  | { kind: 'locked'; minor: number; value: boolean }
  | { kind: 'unknown'; like?: string };

/** A long name this close to a known one is a slip, even in a version whose names are not all known. */
const SLIP = { edits: 2, length: 6 };

const indexes = new Map<History, Map<string, Life>>();

function livesOf(history: History): Map<string, Life> {
  const known = indexes.get(history);
  if (known) return known;
  const lives = new Map<string, Life>();
  for (const [minor, changes] of Object.entries(history.changes))
    for (const [change, names] of Object.entries(changes))
      for (const name of names.trim().split(/\s+/)) lives.set(name, { ...lives.get(name), [change]: Number(minor) });
  indexes.set(history, lives);
  return lives;
}

export function namesIn(history: History, minor: number): string[] {
  return [...livesOf(history)]
    .filter(([, { added = Infinity, removed = Infinity }]) => added <= minor && minor < removed)
    .map(([name]) => name);
}

/** `value` is what a feature gate is set to. */
export function objectionTo(history: History, minor: number, name: string, value?: boolean): Objection | undefined {
  const life = livesOf(history).get(name);
  if (!life) {
    const like = nearest(name, namesIn(history, minor));
    const isSlip =
      like !== undefined &&
      name.length >= SLIP.length &&
      distance(name.toLowerCase(), like.toLowerCase()) <= SLIP.edits;
    return isSlip || minor <= history.completeUntil ? { kind: 'unknown', like } : undefined;
  }
  const { added = 0, removed = Infinity, lockedOn = Infinity, lockedOff = Infinity } = life;
  if (minor >= removed) return { kind: 'removed', minor: removed };
  if (minor < added) return { kind: 'early', minor: added };
  if (value === false && minor >= lockedOn) return { kind: 'locked', minor: lockedOn, value: true };
  if (value === true && minor >= lockedOff) return { kind: 'locked', minor: lockedOff, value: false };
  return undefined;
}
