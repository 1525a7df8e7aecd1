import { setTimeout as delay } from 'node:timers/promises';

export interface WaitOptions {
  timeoutMs: number;
  signal?: AbortSignal;
  /** Builds the error for a wait that ran out; the place to fetch the reason. */
  explain: () => Promise<Error> | Error;
}

const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 400;

/** Polls until `check` gives something other than `undefined` or `false`. */
export async function waitFor<T>(
  check: () => Promise<T | undefined | false> | T | undefined | false,
  options: WaitOptions,
): Promise<T> {
  const deadline = Date.now() + options.timeoutMs;
  for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(pause * 1.15, LONGEST_PAUSE_MS)) {
    options.signal?.throwIfAborted();
    const value = await check();
    if (value !== undefined && value !== false) return value;
    if (Date.now() >= deadline) throw await options.explain();
    await delay(pause, undefined, { signal: options.signal });
  }
}
