import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { z } from 'zod';
import { hasCode, messageOf, Refusal, type Problem } from '../base/errors.js';
import { jsonIn } from '../base/json.js';
import type { RunEvent, RunResult } from '../runner/events.js';
import { LOG_FORMAT, runsDirectory } from './log.js';
import { eventSchema, formatSchema, headerSchema } from './schema.js';
import { Timeline } from './timeline.js';

/** `unfinished` is a run that was killed, or is still going. */
export type Outcome = 'done' | 'failed' | 'interrupted' | 'unfinished';

export interface RunSummary extends z.infer<typeof headerSchema> {
  path: string;
  outcome: Outcome;
  seconds: number;
  result: RunResult | null;
}

export interface Run extends RunSummary {
  events: RunEvent[];
  timeline: Timeline;
  /** Lines that could not be read, such as one that a kill cut short. */
  unreadLines: number;
}

const SUFFIX = '.jsonl';
const END_BYTES = 256 * 1024;

function unreadable(file: string, message: string, next: string): Refusal {
  return new Refusal([{ code: 'run-unreadable', message, file, next }]);
}

function outcomeOf(result: RunResult | null): Outcome {
  if (!result) return 'unfinished';
  if (result.ok) return 'done';
  return result.interrupted ? 'interrupted' : 'failed';
}

function eventsOf(lines: string[]): RunEvent[] {
  return lines.flatMap((line) => eventSchema.safeParse(jsonIn(line)).data ?? []);
}

function summarise(path: string, firstLine: string, last: RunEvent | undefined): RunSummary {
  const first = jsonIn(firstLine);
  const format = formatSchema.safeParse(first).data?.format;
  if (format !== undefined && format > LOG_FORMAT) {
    throw unreadable(path, `This log has format ${format}, from a newer Kubewright.`, 'Upgrade Kubewright to read it.');
  }
  const header = headerSchema.safeParse(first).data;
  if (format === undefined || !header) throw unreadable(path, 'This is not a run log.', 'Remove the file.');
  const result = last?.type === 'result' ? last : null;
  const seconds = Math.max(0, Date.parse(last?.time ?? header.time) - Date.parse(header.time)) / 1000;
  return { ...header, path, outcome: outcomeOf(result), seconds, result };
}

/** With `endsOnly`, the middle of a long log is left out. */
async function linesOf(path: string, endsOnly: boolean): Promise<string[]> {
  const lines: string[] = [];
  try {
    const { size } = await stat(path);
    const skip = endsOnly && size > 2 * END_BYTES;
    for (const range of skip ? [{ start: 0, end: END_BYTES }, { start: size - END_BYTES }] : [{}]) {
      for await (const line of createInterface({ input: createReadStream(path, range) })) lines.push(line);
    }
  } catch (error) {
    throw unreadable(path, `The log cannot be read: ${messageOf(error)}.`, 'Check the path and its permissions.');
  }
  return lines;
}

async function idsIn(directory: string): Promise<string[]> {
  try {
    const names = await readdir(directory);
    return names.filter((name) => name.endsWith(SUFFIX)).map((name) => name.slice(0, -SUFFIX.length));
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return [];
    throw unreadable(directory, `The runs cannot be listed: ${messageOf(error)}.`, 'Check KUBEWRIGHT_STATE_DIR.');
  }
}

/** Newest first. A file that cannot be read is a warning, and hides no other run. */
export async function listRuns(directory = runsDirectory()): Promise<{ runs: RunSummary[]; warnings: Problem[] }> {
  const runs: RunSummary[] = [];
  const warnings: Problem[] = [];
  for (const id of await idsIn(directory)) {
    const path = join(directory, id + SUFFIX);
    try {
      const [first = '', ...rest] = await linesOf(path, true);
      runs.push(summarise(path, first, eventsOf(rest.slice(-2)).at(-1)));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      warnings.push(...error.problems);
    }
  }
  return { runs: runs.sort((a, b) => b.time.localeCompare(a.time)), warnings };
}

export async function readRun(path: string): Promise<Run> {
  const [first = '', ...rest] = await linesOf(path, false);
  const events = eventsOf(rest);
  const timeline = new Timeline();
  for (const event of events) timeline.add(event);
  return { ...summarise(path, first, events.at(-1)), events, timeline, unreadLines: rest.length - events.length };
}

/** `reference` is an id, the start or end of one, or the path of a log. Without it, the latest run. */
export async function findRun(reference?: string, directory = runsDirectory()): Promise<Run> {
  if (reference?.endsWith(SUFFIX)) return readRun(reference);
  const notFound = (message: string, evidence?: string[]): Refusal =>
    new Refusal([{ code: 'run-not-found', message, evidence, next: '`kubewright runs list` shows the runs.' }]);
  if (reference === undefined) {
    const [latest] = (await listRuns(directory)).runs;
    if (!latest) throw notFound(`There are no runs in ${directory}.`);
    return readRun(latest.path);
  }
  const [id, ...others] = (await idsIn(directory)).filter(
    (each) => each.startsWith(reference) || each.endsWith(reference),
  );
  if (id === undefined) throw notFound(`No run matches "${reference}".`);
  if (others.length > 0) throw notFound(`Several runs match "${reference}".`, [id, ...others]);
  return readRun(join(directory, id + SUFFIX));
}

/** The events of each step, by its id. */
export function eventsByStep(run: Run): Map<string, RunEvent[]> {
  const byStep = new Map<string, RunEvent[]>([...run.timeline.steps.keys()].map((id) => [id, []]));
  for (const event of run.events) if ('id' in event) byStep.get(event.id)?.push(event);
  return byStep;
}
