import { appendFileSync, mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { beforeEach, expect, test } from 'vitest';
import type { StepInfo } from '../../../src/runner/events.js';
import { RunLog } from '../../../src/runs/log.js';
import { renderPage } from '../../../src/runs/page.js';
import { findRun, listRuns, readRun } from '../../../src/runs/read.js';

// Logs outlive releases: this file must always open, and is never regenerated.
const FORMAT_1 = fileURLToPath(new URL('format-1.jsonl', import.meta.url));

let directory: string;
beforeEach(() => {
  directory = mkdtempSync(join(tmpdir(), 'kubewright-runs-'));
  return () => rmSync(directory, { recursive: true });
});

function begin(time: string, text = 'w1'): RunLog {
  const log = new RunLog({ time, cluster: text, intent: { action: 'apply' } }, directory);
  const step: StepInfo = { id: text, host: text, title: text, reason: text, phase: text, after: [], diff: text };
  log.write({ type: 'plan', time, steps: [step] });
  log.write({ type: 'step', time, id: text, host: text, state: 'started' });
  log.write({ type: 'log', time, id: text, host: text, text });
  log.write({ type: 'notice', time, text });
  return log;
}

test('a log of format 1 opens, with its critical path, retries and failure', async () => {
  const run = await readRun(FORMAT_1);
  expect(run).toMatchObject({ cluster: 'demo', outcome: 'failed', unreadLines: 0, result: { done: 11, total: 13 } });
  const path = run.timeline.criticalPath().map((step) => step.info.id);
  expect(path).toEqual(['cp1/bin', 'cp1/containerd', 'cp1/init', 'w2/join']);
  expect(run.timeline.phases()[2]).toMatchObject({ phase: 'join', done: 1, failed: 1, retries: 2, total: 2 });
  const page = await renderPage(run);
  expect(page).toContain('class="bar failed critical"');
  expect(page).toContain('running with swap on is not supported');
  expect(page).not.toMatch(/<script|<link|src=|url\(/);
});

test('a killed run is private and readable up to its torn line', async () => {
  const log = begin('2026-01-01T10:00:00.000Z');
  appendFileSync(log.path, '{"type":"step","ti');
  expect(statSync(log.path).mode & 0o777).toBe(0o600);
  const run = await findRun(undefined, directory);
  log.close();
  expect(run).toMatchObject({ id: log.id, outcome: 'unfinished', unreadLines: 1 });
  expect(run.timeline.running.size).toBe(1);
});

test('the list is newest first, reads long logs, and survives files that it cannot read', async () => {
  begin('2026-01-01T10:00:00.000Z').close();
  const long = begin('2026-01-02T10:00:00.000Z', 'x'.repeat(100_000));
  long.write({
    type: 'result',
    time: '2026-01-02T10:00:30.000Z',
    ok: true,
    interrupted: false,
    error: null,
    done: 1,
    total: 1,
  });
  long.close();
  writeFileSync(join(directory, 'empty.jsonl'), '');
  writeFileSync(join(directory, 'newer.jsonl'), '{"type":"run","format":2}\n');
  const { runs, warnings } = await listRuns(directory);
  expect(runs).toMatchObject([{ outcome: 'done', seconds: 30 }, { outcome: 'unfinished' }]);
  expect(warnings.map((warning) => warning.code)).toEqual(['run-unreadable', 'run-unreadable']);
  expect((await findRun('20260102', directory)).id).toBe(long.id);
  await expect(findRun('2026', directory)).rejects.toThrow('Several runs');
  await expect(findRun('nothing', directory)).rejects.toThrow('No run');
});

test('the page escapes all text', async () => {
  const log = begin('2026-01-01T10:00:00.000Z', '"><img id=x>');
  log.close();
  const page = await renderPage(await readRun(log.path));
  expect(page).not.toContain('<img');
  expect(page).toContain('&#34;&#62;&#60;img id=x&#62;');
});
