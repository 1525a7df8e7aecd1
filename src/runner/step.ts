import type { StepInfo } from './events.js';

/** What the runner gives to each step. */
export interface Reporter {
  /** Aborted when the user interrupts the run. */
  signal: AbortSignal;
  log: (text: string) => void;
  activity: (text: string) => void;
  progress: (done: number, total: number) => void;
  notice: (text: string) => void;
}

/** A step may be run again after a transient failure or a crash, so it must look before it acts. */
export interface Step<Context> extends StepInfo {
  run: (context: Context) => Promise<void>;
}

export function describeStep<Context>({ run, ...info }: Step<Context>): StepInfo {
  return info;
}
