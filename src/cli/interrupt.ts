import { Failure } from '../base/errors.js';
import { EXIT, INTERRUPTED } from './exit.js';

export interface InterruptHandlers {
  onFirst?: () => void;
  /** The last chance to say something before the process exits. */
  onSecond?: () => void;
}

const SIGNALS = ['SIGINT', 'SIGTERM'] as const;

/** The first Ctrl-C or SIGTERM aborts the signal that `work` is given; a second exits at once. */
export async function interruptible<T>(
  work: (signal: AbortSignal) => Promise<T>,
  handlers: InterruptHandlers = {},
): Promise<T> {
  const controller = new AbortController();
  const interrupt = (): void => {
    if (controller.signal.aborted) {
      handlers.onSecond?.();
      process.exit(EXIT.interrupted);
    }
    handlers.onFirst?.();
    controller.abort();
  };
  for (const signal of SIGNALS) process.on(signal, interrupt);
  try {
    return await work(controller.signal);
  } catch (error) {
    // Ctrl-C reaches child processes too, so whatever broke after it is most likely its doing.
    throw controller.signal.aborted ? new Failure(INTERRUPTED, { cause: error }) : error;
  } finally {
    for (const signal of SIGNALS) process.off(signal, interrupt);
  }
}
