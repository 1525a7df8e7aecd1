import type { Problem } from '../base/errors.js';
import type { RunEvent } from '../runner/events.js';

export function problemText({ code, message, evidence = [], next }: Problem): string {
  return [`${message} [${code}]`, ...evidence.map((line) => `  ${line}`), ...(next ? [`Next: ${next}`] : [])].join(
    '\n',
  );
}

function textOf(event: RunEvent): string {
  if (event.type === 'step') return event.error ? `${event.state}: ${problemText(event.error)}` : event.state;
  return 'text' in event ? event.text.trimEnd() : '';
}

/** A step's events as lines, each with the seconds since the run began. */
export function transcript(events: RunEvent[], runStart: string): string[] {
  return events.flatMap((event) => {
    const offset = `${((Date.parse(event.time) - Date.parse(runStart)) / 1000).toFixed(1)}s`.padStart(7);
    return textOf(event)
      .split('\n')
      .map((line, index) => `${index === 0 ? offset : ' '.repeat(offset.length)}  ${line}`);
  });
}
