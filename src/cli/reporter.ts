import { messageOf, type Problem } from '../base/errors.js';
import { now, type RunEvent, type RunResult } from '../runner/events.js';
import { RunLog, type RunHeader } from '../runs/log.js';
import { Timeline } from '../runs/timeline.js';
import { INTERRUPTED } from './exit.js';
import { count, duration } from './format.js';
import { stderr, stdout } from './output.js';
import { problemJson } from './problems.js';
import { Spinner } from './spinner.js';
import { renderFailure, renderPhases } from './summary.js';
import { jsonView, liveView, plainView, type View } from './views.js';

/** Takes the events of one run to the screen and to the run log. */
export class Reporter {
  private readonly timeline = new Timeline();
  private readonly view: View;
  private readonly spinner = new Spinner(stdout);
  private readonly early: RunEvent[] = [];
  private log?: RunLog;
  private logging = true;
  private closed = false;
  private start?: string;

  constructor(
    private readonly about: Pick<RunHeader, 'cluster' | 'intent'>,
    private readonly json: boolean,
  ) {
    if (json) this.view = jsonView(stdout);
    else this.view = stdout.isTerminal ? liveView(stdout, this.timeline) : plainView(stdout);
  }

  /** Whether a step has started, and so whether anything may have changed. */
  get begun(): boolean {
    return this.timeline.started().length > 0;
  }

  readonly onEvent = (event: RunEvent): void => {
    // `finish` writes the result, also when the operation threw.
    if (event.type === 'result' || this.closed) return;
    this.spinner.stop();
    this.view.show(event, this.timeline.add(event));
    this.record(event);
  };

  /** Fills the silence before a run's first step, until the next event or `quiet`. */
  busy(text: string): void {
    if (!this.json && !this.begun) this.spinner.start(text);
  }

  quiet(): void {
    this.spinner.stop();
  }

  notice(text: string): void {
    this.onEvent({ type: 'notice', time: now(), text });
  }

  /** The result of a run that ended without giving one. */
  cutShort(error: Problem): RunResult {
    const { done, steps } = this.timeline;
    return { ok: false, interrupted: error.code === INTERRUPTED.code, error, done, total: steps.size };
  }

  finish(result: RunResult, warnings: Problem[] = []): void {
    const { ok, interrupted, done, total } = result;
    const error = result.error ?? (ok ? null : INTERRUPTED);
    const event = { type: 'result', time: now(), ok, interrupted, error, done, total } as const;
    this.timeline.add(event);
    this.record(event);
    this.close();
    if (this.json) {
      const log = this.log && { run: this.log.id, log: this.log.path };
      stdout.json({ ...event, error: error && problemJson(error), warnings, ...log });
      return;
    }
    if (total > 0) stdout.print(['', ...renderPhases(this.timeline, stdout), '']);
    const logLine = this.log ? [`Log: ${this.log.path}`] : [];
    if (!ok) {
      stderr.print([...renderFailure(result, this.timeline, stderr), ...logLine]);
    } else if (total > 0) {
      const took = duration(Date.parse(event.time) - Date.parse(this.start ?? event.time));
      stdout.print([`Done: ${count(done, 'step')} in ${took}.`, ...logLine]);
    }
  }

  close(): void {
    if (this.closed) return;
    this.closed = true;
    this.spinner.stop();
    this.view.close?.();
    this.log?.close();
  }

  /** The log begins with the plan, so a refused command leaves none. A full disk must not stop a run half-way. */
  private record(event: RunEvent): void {
    if (!this.logging) return;
    if (this.start === undefined && event.type === 'notice') {
      this.early.push(event);
      return;
    }
    this.start ??= event.time;
    try {
      this.log ??= new RunLog({ time: this.start, ...this.about });
      for (const each of [...this.early.splice(0), event]) this.log.write(each);
    } catch (error) {
      this.logging = false;
      this.notice(`The run log cannot be written (${messageOf(error)}); the run goes on without it.`);
    }
  }
}
