import { PassThrough } from 'node:stream';
import { stripVTControlCharacters } from 'node:util';
import fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { renderFrame } from '../../../src/cli/live-frame.js';
import { Output } from '../../../src/cli/output.js';
import { questionFor, renderPlan } from '../../../src/cli/plan-view.js';
import { renderProblem, renderProblems } from '../../../src/cli/problems.js';
import type { StepInfo } from '../../../src/runner/events.js';
import { Timeline } from '../../../src/runs/timeline.js';

const plain = new Output(new PassThrough());
const terminal = (columns: number, rows: number) =>
  new Output(Object.assign(new PassThrough(), { isTTY: true, columns, rows }));

function joins(hosts: number): StepInfo[] {
  return Array.from({ length: hosts }, (_, index) => `w${index + 1}`).map((host) => ({
    id: `${host}/join`,
    host,
    title: 'Join',
    reason: 'New.',
    phase: 'join',
    after: [],
    restarts: ['kubelet'],
    diff: '+same\n',
  }));
}

afterEach(() => vi.unstubAllEnvs());

test('a plan shows like steps once, and each different diff', () => {
  const steps = joins(500).map((step) => (step.host === 'w7' ? { ...step, diff: '+other\n' } : step));
  expect(renderPlan('prod', { steps, problems: [], warnings: [], losses: [] }, plain)).toEqual([
    'join',
    '  Join  w1..w500',
    '    New.',
    '    restarts kubelet',
    '    on w1..w6, w8..w500:',
    '      +same',
    '    on w7:',
    '      +other',
    '',
    'Plan for prod: 500 steps on 500 hosts.',
  ]);
});

test('the questions of reset and remove name the cluster and the hosts', () => {
  expect(questionFor('prod', { action: 'reset', wipeEtcd: true }, joins(2))).toMatch(/prod.*etcd.*w1, w2/);
  expect(questionFor('prod', { action: 'remove', hosts: ['w2'] }, joins(2))).toBe('Remove w2 from the cluster prod?');
});

test('an error fits one screen and carries no control characters', () => {
  const evidence = Array.from({ length: 200 }, (_, index) => `\x1b[2J\x1b]0;title\x07line\x08\x9b ${index}`);
  const lines = renderProblem({ code: 'x', message: 'Bad\rthing.', host: 'w\x001', evidence, next: 'Fix it.' }, plain);
  expect(lines.length).toBeLessThan(20);
  expect(lines.join('')).not.toMatch(/\p{Cc}/u);
  expect(lines.at(-2)).toContain('199');
});

test('a problem that hosts share is told once', () => {
  const problems = ['w1', 'w2'].map((host) => ({ code: 'swap', message: 'Swap is on.', host }));
  expect(renderProblems(problems, plain)).toEqual([expect.stringMatching(/^✗ w1, w2 +swap$/), '  Swap is on.']);
  // As for a bastion, which fails for every host behind it.
  expect(renderProblems([problems[0]!, problems[0]!], plain)[0]).toMatch(/^✗ w1 +swap$/);
});

test.each([
  [80, 24],
  [20, 6],
])('the live view of 5,000 hosts fits %i by %i, and shows the one that retries', (columns, rows) => {
  const timeline = new Timeline();
  const [time, steps] = [new Date(0).toISOString(), joins(5000)];
  timeline.add({ type: 'plan', time, steps });
  for (const { id, host } of steps) timeline.add({ type: 'step', time, id, host, state: 'started' });
  timeline.add({ type: 'step', time, id: 'w4000/join', host: 'w4000', state: 'retrying' });
  const details = new Map([['w1/join', { type: 'activity', text: 'long\n'.repeat(99) } as const]]);
  const frame = renderFrame({ timeline, details, start: 0, now: 5000 }, terminal(columns, rows));
  const lines = stripVTControlCharacters(frame.join('\n')).split('\n');
  expect(lines.length).toBeLessThan(rows);
  expect(Math.max(...lines.map((line) => line.length))).toBeLessThan(columns);
  expect(lines).toContainEqual(expect.stringMatching(/^↻ w4000/));
});

test('NO_COLOR turns colour off', () => {
  vi.stubEnv('TERM', 'xterm').stubEnv('NO_COLOR', '');
  expect(terminal(80, 24).paint('red', 'x')).not.toBe('x');
  vi.stubEnv('NO_COLOR', '1');
  expect(terminal(80, 24).paint('red', 'x')).toBe('x');
});

test('any problem fits in 12 lines of 100 columns', () => {
  const text = (most: number) =>
    fc
      .array(fc.stringMatching(/^[a-z/:"]{1,30}$/), { minLength: 1, maxLength: most, size: 'max' })
      .map((words) => words.join(' '));
  const problem = fc.record({
    code: fc.constant('command-failed'),
    host: text(1),
    message: text(60),
    evidence: fc.array(text(40), { maxLength: 20 }),
    next: text(8),
  });
  const property = fc.property(problem, (each) => {
    const lines = renderProblem(each, plain);
    expect(lines.length).toBeLessThanOrEqual(12);
    expect(Math.max(...lines.map((line) => line.length))).toBeLessThanOrEqual(100);
  });
  fc.assert(property, { seed: 1 });
});

test('a long command breaks where a shell can go on', () => {
  const command = `iptables -D INPUT -m comment --comment "two words" ${'-p tcp '.repeat(20)}-j DROP`;
  const shown = renderProblem({ code: 'firewall', message: 'Closed.', next: `Run \`${command}\` on w1.` }, plain).join(
    '\n',
  );
  expect(/`([^`]*)`/.exec(shown)?.[1].replaceAll(/ \\\n +/g, ' ')).toBe(command);
});
