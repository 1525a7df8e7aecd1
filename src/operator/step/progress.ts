import type { RunEvent } from '../../runner/events.js';
import { clipped, describeProblem } from '../job/report.js';
import type { StepResult } from '../resources/schema.js';
import type { Log } from '../settings.js';

/** Takes the engine's events to the container's log, and keeps what a status shows of them. */
export class Progress {
  private readonly titles = new Map<string, string>();
  private readonly running = new Map<string, string>();
  private done = 0;
  private total = 0;

  constructor(private readonly log: Log) {}

  get current(): Pick<StepResult, 'progress' | 'message'> {
    const [oldest, ...others] = this.running.values();
    const message = oldest && clipped(others.length > 0 ? `${oldest}, and ${others.length} more` : oldest, 200);
    return { progress: this.total > 0 ? `${this.done}/${this.total}` : undefined, message };
  }

  add(event: RunEvent): void {
    if (event.type === 'plan') {
      this.total += event.steps.length;
      for (const { id, host, title } of event.steps) this.titles.set(id, `${host ?? 'cluster'}: ${title}`);
    } else if (event.type === 'notice') {
      this.log(event.text);
    } else if (event.type === 'log') {
      for (const line of event.text.trimEnd().split('\n')) this.log(`  ${event.id} | ${line}`);
    } else if (event.type === 'step') {
      const title = this.titles.get(event.id) ?? event.id;
      const cause = event.error ? `: ${describeProblem({ ...event.error, host: undefined })}` : '';
      this.log(`${event.state} ${title}${cause}`);
      if (event.state === 'done') this.done += 1;
      if (event.state === 'started') this.running.set(event.id, title);
      else if (event.state === 'retrying') this.running.set(event.id, `${title}, retrying${cause}`);
      else this.running.delete(event.id);
    }
  }
}
