import { randomBytes } from 'node:crypto';
import { closeSync, mkdirSync, openSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stateDirectory } from '../base/paths.js';
import type { Intent } from '../planning/intent.js';
import type { RunEvent } from '../runner/events.js';

export const LOG_FORMAT = 1;

/** The first line of a log. The command line is left out, because `--set` and `-e` may hold secrets. */
export interface RunHeader {
  type: 'run';
  format: typeof LOG_FORMAT;
  id: string;
  time: string;
  cluster: string;
  intent: Intent | { action: string };
}

export function runsDirectory(): string {
  return join(stateDirectory(), 'runs');
}

/** One run's events as JSON lines. Each is written at once, so that a killed run loses nothing. */
export class RunLog {
  readonly id: string;
  readonly path: string;
  private readonly file: number;

  constructor(about: Pick<RunHeader, 'time' | 'cluster' | 'intent'>, directory = runsDirectory()) {
    const stamp = about.time.slice(0, 19).replace(/[-:]/g, '').replace('T', '-');
    this.id = `${stamp}-${randomBytes(2).toString('hex')}`;
    this.path = join(directory, `${this.id}.jsonl`);
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    this.file = openSync(this.path, 'ax', 0o600);
    this.append({ type: 'run', format: LOG_FORMAT, id: this.id, ...about });
  }

  write(event: RunEvent): void {
    if (event.type !== 'progress') this.append(event);
  }

  close(): void {
    closeSync(this.file);
  }

  private append(line: RunHeader | RunEvent): void {
    writeFileSync(this.file, `${JSON.stringify(line)}\n`);
  }
}
