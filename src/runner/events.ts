import type { Problem } from '../base/errors.js';

export type StepState = 'started' | 'retrying' | 'done' | 'failed' | 'skipped';

/** A step as a person or a script sees it. */
export interface StepInfo {
  /** Stable, and unique in its plan, such as `w1/join`. */
  id: string;
  /** Null for a step about the whole cluster. */
  host: string | null;
  title: string;
  reason: string;
  /** Groups steps in the closing summary. */
  phase: string;
  /** Ids of the steps that must be done first. */
  after: string[];
  /** A unified diff, without secrets. */
  diff?: string;
  /** What the step restarts, such as `kubelet`. */
  restarts?: string[];
}

interface AboutStep {
  time: string;
  id: string;
  host: string | null;
}

export type RunEvent =
  /** The plan that is about to run. */
  | { type: 'plan'; time: string; steps: StepInfo[] }
  | (AboutStep & { type: 'step'; state: StepState; error?: Problem })
  /** Bytes moved so far; at most ten a second for each step. */
  | (AboutStep & { type: 'progress'; done: number; total: number })
  /** What a step is waiting for, in a few words. */
  | (AboutStep & { type: 'activity'; text: string })
  /** Output of a step, for the log. */
  | (AboutStep & { type: 'log'; text: string })
  /** Something that the user must read, such as where a snapshot was saved. */
  | { type: 'notice'; time: string; text: string }
  | ({ type: 'result'; time: string } & RunResult);

export interface RunResult {
  ok: boolean;
  interrupted: boolean;
  /** The first failure. */
  error: Problem | null;
  done: number;
  total: number;
}

export type Emit = (event: RunEvent) => void;

export function now(): string {
  return new Date().toISOString();
}
