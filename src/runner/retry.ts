import { setTimeout as delay } from 'node:timers/promises';
import { Failure } from '../base/errors.js';

export interface RetryOptions {
  /** Counted from the first failure. */
  deadlineMs: number;
  signal?: AbortSignal;
  onRetry?: (failure: Failure) => void;
}

const FIRST_BACKOFF_MS = 250;
const LONGEST_BACKOFF_MS = 8000;

export function isTransient(error: unknown): error is Failure {
  return error instanceof Failure && error.transient;
}

/** Repeats work that fails transiently, with backoff. Any other failure passes at once. */
export async function retrying<T>(work: () => Promise<T>, options: RetryOptions): Promise<T> {
  let deadline: number | undefined;
  for (let backoff = FIRST_BACKOFF_MS; ; backoff = Math.min(backoff * 2, LONGEST_BACKOFF_MS)) {
    try {
      return await work();
    } catch (error) {
      deadline ??= Date.now() + options.deadlineMs;
      if (!isTransient(error) || Date.now() + backoff > deadline) throw error;
      options.onRetry?.(error);
      // Jitter keeps many hosts from coming back at the same instant.
      await delay(backoff * (0.75 + Math.random() / 4), undefined, { signal: options.signal });
    }
  }
}
