import type { StepRecord, Timeline } from '../runs/timeline.js';
import { count, duration, groupBy, megabytes, truncate } from './format.js';
import { oneLine, type Output } from './output.js';
import { spinnerAt } from './spinner.js';

/** The latest thing that a running step has said. */
export type Detail =
  | { type: 'activity'; text: string }
  | { type: 'progress'; done: number; total: number }
  | { type: 'retrying'; text: string };

export interface Frame {
  timeline: Timeline;
  details: ReadonlyMap<string, Detail>;
  start: number;
  now: number;
}

const LONGEST_HOST = 24;

function bar(done: number, total: number, width: number): string {
  const filled = Math.round(Math.min(1, done / Math.max(1, total)) * width);
  return '█'.repeat(filled) + '░'.repeat(width - filled);
}

function detailText(detail: Detail | undefined): string {
  if (detail?.type !== 'progress') return oneLine(detail?.text ?? '');
  if (detail.total <= 0) return megabytes(detail.done);
  return `${bar(detail.done, detail.total, 12)} ${(detail.done / 1e6).toFixed(1)}/${megabytes(detail.total)}`;
}

function hostOf(step: StepRecord): string {
  return step.info.host ?? 'cluster';
}

/** Steps in trouble first, then those that have run longest: they are what a person watches for. */
function byInterest(a: StepRecord, b: StepRecord): number {
  return Number(b.retries.length > 0) - Number(a.retries.length > 0) || (a.start ?? 0) - (b.start ?? 0);
}

/** Never wider or taller than the terminal, however many hosts are at work. */
export function renderFrame({ timeline, details, start, now }: Frame, output: Output): string[] {
  const { paint } = output;
  const width = output.width - 1;
  const room = Math.max(0, output.height - 3);
  const hosts = groupBy([...timeline.running].sort(byInterest), hostOf);
  const visible = hosts
    .slice(0, hosts.length > room ? Math.max(0, room - 1) : room)
    .sort(([a], [b]) => hostOf(a).localeCompare(hostOf(b), 'en', { numeric: true }));
  const hostWidth = Math.min(LONGEST_HOST, Math.max(0, ...visible.map(([step]) => hostOf(step).length)));
  const spinner = spinnerAt(now);

  const lines = visible.map(([step, ...others]) => {
    const retrying = step.retries.length > 0;
    const host = truncate(oneLine(hostOf(step)), hostWidth).padEnd(hostWidth);
    const title = oneLine(step.info.title) + (others.length > 0 ? ` (+${others.length})` : '');
    const elapsed = duration(now - (step.start ?? now)).padStart(6);
    const detail = (retrying ? `retry ${step.retries.length}: ` : '') + detailText(details.get(step.info.id));
    const head = truncate(`${retrying ? '↻' : spinner} ${host} ${elapsed}  ${title}`, width);
    const tail = truncate(detail && `  ${detail}`, width - head.length);
    return (
      paint(retrying ? 'yellow' : 'cyan', head.slice(0, 1)) + head.slice(1) + paint(retrying ? 'yellow' : 'dim', tail)
    );
  });
  if (visible.length < hosts.length && room > 0) {
    lines.push(paint('dim', truncate(`  and ${count(hosts.length - visible.length, 'more host')} at work`, width)));
  }
  const { done, steps } = timeline;
  return [
    ...lines,
    truncate(`${bar(done, steps.size, 24)} ${done}/${steps.size} steps  ${duration(now - start)}`, width),
  ];
}
