import type { Problem } from '../base/errors.js';
import type { RunEvent, StepInfo, StepState } from '../runner/events.js';

/** What has become of a step. Times are milliseconds since 1970. */
export interface StepRecord {
  info: StepInfo;
  state: StepState | 'pending';
  start?: number;
  end?: number;
  retries: { time: number; error?: Problem }[];
  error?: Problem;
}

export interface PhaseSummary {
  phase: string;
  done: number;
  failed: number;
  retries: number;
  total: number;
  /** How long at least one of its steps was running. */
  busyMs: number;
}

/** Folds events into the state of each step, for the live view and for past runs alike. */
export class Timeline {
  readonly steps = new Map<string, StepRecord>();
  readonly running = new Set<StepRecord>();
  done = 0;
  /** The time of the latest event. */
  last = 0;

  /** Gives the step that the event is about, if any. */
  add(event: RunEvent): StepRecord | undefined {
    const time = Date.parse(event.time);
    if (time > this.last) this.last = time;
    if (event.type === 'plan') {
      for (const info of event.steps) this.steps.set(info.id, { info, state: 'pending', retries: [] });
    }
    const step = 'id' in event ? this.steps.get(event.id) : undefined;
    if (!step || event.type !== 'step') return step;

    step.state = event.state;
    if (event.state === 'started' || event.state === 'retrying') {
      step.start ??= time;
      if (event.state === 'retrying') step.retries.push({ time, error: event.error });
      this.running.add(step);
    } else {
      step.end = time;
      step.error = event.error;
      if (event.state === 'done') this.done += 1;
      this.running.delete(step);
    }
    return step;
  }

  /** A step that never ended counts as running until the latest event. */
  endOf(step: StepRecord): number {
    return step.end ?? this.last;
  }

  /** The steps that were started, earliest first. */
  started(): (StepRecord & { start: number })[] {
    return [...this.steps.values()]
      .filter((step): step is StepRecord & { start: number } => step.start !== undefined)
      .sort((a, b) => a.start - b.start);
  }

  phases(): PhaseSummary[] {
    const phases = new Map<string, PhaseSummary>();
    for (const { info, state, retries } of this.steps.values()) {
      const summary = phases.get(info.phase) ?? {
        phase: info.phase,
        done: 0,
        failed: 0,
        retries: 0,
        total: 0,
        busyMs: 0,
      };
      phases.set(info.phase, summary);
      summary.total += 1;
      summary.retries += retries.length;
      if (state === 'done' || state === 'failed') summary[state] += 1;
    }
    const busyUntil = new Map<string, number>();
    for (const step of this.started()) {
      const from = Math.max(step.start, busyUntil.get(step.info.phase) ?? 0);
      const until = Math.max(from, this.endOf(step));
      const summary = phases.get(step.info.phase);
      if (summary) summary.busyMs += until - from;
      busyUntil.set(step.info.phase, until);
    }
    return [...phases.values()];
  }

  /** The chain that set the length of the run: the last step to end, what it waited for longest, and so on. */
  criticalPath(): StepRecord[] {
    const latest = (steps: StepRecord[]): StepRecord | undefined =>
      steps
        .filter((step) => step.start !== undefined)
        .sort((a, b) => this.endOf(a) - this.endOf(b))
        .at(-1);
    const path = new Set<StepRecord>();
    for (let step = latest([...this.steps.values()]); step && !path.has(step);) {
      path.add(step);
      step = latest(step.info.after.flatMap((id) => this.steps.get(id) ?? []));
    }
    return [...path].reverse();
  }
}
