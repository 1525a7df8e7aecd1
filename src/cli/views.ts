import { createLogUpdate } from 'log-update';
import type { RunEvent } from '../runner/events.js';
import type { StepRecord, Timeline } from '../runs/timeline.js';
import { duration, truncate } from './format.js';
import { renderFrame, type Detail } from './live-frame.js';
import { clean, oneLine, type Output } from './output.js';
import { problemJson } from './problems.js';
import { FRAME_MS } from './spinner.js';

/** Shows a run as it goes. `step` is the record that the event has just changed. */
export interface View {
  show(event: RunEvent, step: StepRecord | undefined): void;
  close?(): void;
}

function stepLine(step: StepRecord, output: Output): string | undefined {
  const { paint } = output;
  const name = oneLine(`${step.info.host ?? 'cluster'}: ${step.info.title}`);
  const took = duration((step.end ?? 0) - (step.start ?? step.end ?? 0));
  const cause = truncate(oneLine(step.retries.at(-1)?.error?.message ?? ''), 200);
  if (step.state === 'started') return `→ ${name}`;
  if (step.state === 'retrying') return `${paint('yellow', '↻')} ${name}, retry ${step.retries.length}: ${cause}`;
  if (step.state === 'done') return `${paint('green', '✓')} ${name} (${took})`;
  return step.state === 'failed' ? `${paint('red', '✗')} ${name} failed (${took})` : undefined;
}

export function jsonView(output: Output): View {
  return {
    show(event) {
      if (event.type === 'notice') output.json(event);
      if (event.type === 'step') output.json({ ...event, error: event.error && problemJson(event.error) });
    },
  };
}

export function plainView(output: Output): View {
  return {
    show(event, step) {
      if (event.type === 'notice') output.print(clean(event.text));
      if (event.type === 'step' && step) output.print(stepLine(step, output) ?? []);
    },
  };
}

export function liveView(output: Output, timeline: Timeline): View {
  // A hidden cursor would stay hidden after a kill.
  const screen = createLogUpdate(output.stream, { showCursor: true });
  const details = new Map<string, Detail>();
  let timer: NodeJS.Timeout | undefined;

  const clear = (): void => {
    if (timer && output.isTerminal) screen.clear();
  };
  const keep = (line: string): void => {
    clear();
    output.print(line);
  };
  const startDrawing = (start: number): void => {
    timer ??= setInterval(() => {
      if (output.isTerminal) screen(renderFrame({ timeline, details, start, now: Date.now() }, output).join('\n'));
    }, FRAME_MS).unref();
  };

  return {
    show(event, step) {
      if (event.type === 'notice') keep(clean(event.text));
      if (event.type === 'activity' || event.type === 'progress') details.set(event.id, event);
      if (event.type !== 'step' || !step) return;
      // Not before the first step, so that nothing draws over a question.
      startDrawing(Date.parse(event.time));
      if (event.state === 'retrying') details.set(event.id, { type: 'retrying', text: event.error?.message ?? '' });
      else if (event.state !== 'started') details.delete(event.id);
      if (event.state === 'failed') keep(stepLine(step, output) ?? '');
    },
    close() {
      clear();
      clearInterval(timer);
      timer = undefined;
    },
  };
}
