import { setMaxListeners } from 'node:events';
import { problemOf, type Problem } from '../base/errors.js';
import { now, type Emit, type RunResult, type StepState } from './events.js';
import { retrying } from './retry.js';
import type { Reporter, Step } from './step.js';

export interface RunOptions<Context> {
  contextFor: (reporter: Reporter) => Context;
  emit: Emit;
  signal: AbortSignal;
  concurrency: number;
  retryDeadlineMs: number;
}

const PROGRESS_INTERVAL_MS = 100;

function reporterFor<Context>({ id, host }: Step<Context>, { emit, signal }: RunOptions<Context>): Reporter {
  let lastProgress = 0;
  let lastActivity = '';
  return {
    signal,
    log(text) {
      if (text.trim() !== '') emit({ type: 'log', time: now(), id, host, text });
    },
    activity(text) {
      if (text !== lastActivity) emit({ type: 'activity', time: now(), id, host, text });
      lastActivity = text;
    },
    progress(done, total) {
      if (done !== total && Date.now() - lastProgress < PROGRESS_INTERVAL_MS) return;
      lastProgress = Date.now();
      emit({ type: 'progress', time: now(), id, host, done, total });
    },
    notice: (text) => emit({ type: 'notice', time: now(), text }),
  };
}

/** Maps each step to those that wait for it. A step may wait only for earlier ones, which rules out cycles. */
function followersOf<Context>(steps: Step<Context>[]): Map<string, Step<Context>[]> {
  const followers = new Map<string, Step<Context>[]>();
  for (const step of steps) {
    if (followers.has(step.id)) throw new Error(`The plan has two steps named ${step.id}`);
    for (const id of step.after) {
      const list = followers.get(id);
      if (!list) throw new Error(`Step ${step.id} waits for ${id}, which does not come before it`);
      list.push(step);
    }
    followers.set(step.id, []);
  }
  return followers;
}

/** Runs each step as soon as those it waits for are done. A failure skips only the steps that wait for it. */
export async function runSteps<Context>(steps: Step<Context>[], options: RunOptions<Context>): Promise<RunResult> {
  const { signal, emit } = options;
  // Every download and command in flight listens to it.
  setMaxListeners(0, signal);
  const followers = followersOf(steps);
  const blockers = new Map(steps.map((step) => [step, step.after.length]));
  const ready = steps.filter((step) => step.after.length === 0);
  const ended = new Set<Step<Context>>();
  const failures: Problem[] = [];
  let done = 0;

  const report = ({ id, host }: Step<Context>, state: StepState, error?: Problem): void =>
    emit({ type: 'step', time: now(), id, host, state, ...(error && { error }) });

  async function execute(step: Step<Context>): Promise<void> {
    const located = (error: unknown): Problem => ({ host: step.host ?? undefined, ...problemOf(error), step: step.id });
    const context = options.contextFor(reporterFor(step, options));
    report(step, 'started');
    try {
      await retrying(() => step.run(context), {
        deadlineMs: options.retryDeadlineMs,
        signal,
        onRetry: (failure) => report(step, 'retrying', located(failure)),
      });
    } catch (error) {
      if (signal.aborted && error instanceof Error && error.name === 'AbortError') return;
      ended.add(step);
      failures.push(located(error));
      report(step, 'failed', located(error));
      return;
    }
    ended.add(step);
    done += 1;
    report(step, 'done');
    for (const follower of followers.get(step.id) ?? []) {
      const left = (blockers.get(follower) ?? 0) - 1;
      blockers.set(follower, left);
      if (left === 0) ready.push(follower);
    }
  }

  await new Promise<void>((resolve, reject) => {
    let running = 0;
    let cursor = 0;
    const fill = (): void => {
      for (let step = ready[cursor]; step && running < options.concurrency && !signal.aborted; step = ready[cursor]) {
        cursor += 1;
        running += 1;
        execute(step).then(() => {
          running -= 1;
          fill();
        }, reject);
      }
      if (running === 0) resolve();
    };
    fill();
  });

  for (const step of steps) if (!ended.has(step)) report(step, 'skipped');
  const ok = done === steps.length;
  return { ok, interrupted: signal.aborted && !ok, error: failures[0] ?? null, done, total: steps.length };
}
