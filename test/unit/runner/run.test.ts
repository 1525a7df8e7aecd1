import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Failure } from '../../../src/base/errors.js';
import { runSteps } from '../../../src/runner/run.js';

const RUNS = { seed: 1, numRuns: 200 };
const failure = (transient) => new Failure({ code: 'broken', message: 'It broke.' }, { transient });
const step = (id, after, run) => ({ id, host: 'w1', title: id, reason: '', phase: 'test', after, run });

async function execute(steps, options = {}) {
  const events = [];
  const result = await runSteps(steps, {
    contextFor: (reporter) => reporter,
    emit: (event) => events.push(event),
    signal: new AbortController().signal,
    concurrency: 4,
    retryDeadlineMs: 60_000,
    ...options,
  });
  return { result, statesOf: (id) => events.filter((event) => event.id === id).map(({ state }) => state) };
}

/** Each node waits for some earlier ones, and takes some turns of the event loop so that they end in varied orders. */
const graphs = fc
  .array(fc.record({ edges: fc.array(fc.nat(), { maxLength: 3 }), turns: fc.nat(12), fails: fc.nat(5) }), {
    minLength: 1,
    maxLength: 25,
    size: 'max',
  })
  .map((nodes) =>
    nodes.map(({ edges, turns, fails }, index) => ({
      id: `s${index}`,
      after: index === 0 ? [] : edges.map((edge) => `s${edge % index}`),
      turns,
      fails: fails === 3,
    })),
  );
const bounds = fc.integer({ min: 1, max: 5 });

async function pass(turns) {
  for (let turn = 0; turn < turns; turn += 1) await Promise.resolve();
}

describe('the runner', () => {
  it('runs each step once, after those it waits for, and no more at a time than allowed', async () => {
    await fc.assert(
      fc.asyncProperty(graphs, bounds, async (graph, concurrency) => {
        const finished = [];
        let [active, most] = [0, 0];
        const steps = graph.map(({ id, after, turns }) =>
          step(id, after, async () => {
            expect(finished).toEqual(expect.arrayContaining(after));
            most = Math.max(most, (active += 1));
            await pass(turns + 1);
            active -= 1;
            finished.push(id);
          }),
        );
        const { result } = await execute(steps, { concurrency });
        expect(result).toMatchObject({ ok: true, error: null, done: graph.length });
        expect(finished.toSorted()).toEqual(graph.map(({ id }) => id).sort());
        expect(most).toBeLessThanOrEqual(concurrency);
        expect(most).toBeGreaterThanOrEqual(Math.min(concurrency, graph.filter(({ after }) => !after.length).length));
      }),
      RUNS,
    );
  });

  it('skips exactly the steps that follow a failure', async () => {
    await fc.assert(
      fc.asyncProperty(graphs, bounds, async (graph, concurrency) => {
        const steps = graph.map(({ id, after, turns, fails }) =>
          step(id, after, () => pass(turns).then(() => fails && Promise.reject(failure(false)))),
        );
        const { result, statesOf } = await execute(steps, { concurrency });
        const done = new Set();
        for (const { id, after, fails } of graph) {
          const reached = after.every((other) => done.has(other));
          if (reached && !fails) done.add(id);
          expect(statesOf(id)).toEqual(reached ? ['started', fails ? 'failed' : 'done'] : ['skipped']);
        }
        expect(result).toMatchObject({ ok: done.size === graph.length, done: done.size, interrupted: false });
      }),
      RUNS,
    );
  });

  it('starts nothing after an interrupt, and lets running steps end', async () => {
    await fc.assert(
      fc.asyncProperty(graphs, bounds, fc.nat(), async (graph, concurrency, pick) => {
        const controller = new AbortController();
        const started = new Set();
        const steps = graph.map(({ id, after, turns }, index) =>
          step(id, after, async () => {
            if (!controller.signal.aborted) started.add(id);
            await pass(turns);
            if (index === pick % graph.length) controller.abort();
          }),
        );
        const { result, statesOf } = await execute(steps, { concurrency, signal: controller.signal });
        for (const { id } of graph) expect(statesOf(id)).toEqual(started.has(id) ? ['started', 'done'] : ['skipped']);
        expect(result.interrupted).toBe(started.size < graph.length);
      }),
      RUNS,
    );
  });

  it('retries a transient failure visibly, and no other', async () => {
    const failingOnce = (id, error) => {
      const errors = [error];
      return step(id, [], async () => errors.length > 0 && Promise.reject(errors.pop()));
    };
    const { result, statesOf } = await execute([
      failingOnce('passing', failure(true)),
      failingOnce('lasting', failure(false)),
      failingOnce('bug', new TypeError('oops')),
    ]);
    expect(['passing', 'lasting', 'bug'].map(statesOf)).toEqual([
      ['started', 'retrying', 'done'],
      ['started', 'failed'],
      ['started', 'failed'],
    ]);
    expect(result.error).toMatchObject({ code: 'broken', host: 'w1', step: 'lasting' });
  });

  it('gives up on a transient failure at the deadline', async () => {
    const { result } = await execute([step('a', [], () => Promise.reject(failure(true)))], { retryDeadlineMs: 0 });
    expect(result).toMatchObject({ ok: false, error: { code: 'broken' } });
  });

  it('does not try again after an interrupt', async () => {
    const controller = new AbortController();
    let tries = 0;
    const run = async () => {
      tries += 1;
      controller.abort();
      throw failure(true);
    };
    const { result } = await execute([step('a', [], run)], { signal: controller.signal });
    expect([tries, result.interrupted, result.error]).toEqual([1, true, null]);
  });

  it('rejects a repeated id and a wait for a later step', async () => {
    await expect(execute([step('a', []), step('a', [])])).rejects.toThrow('two steps');
    await expect(execute([step('a', ['b']), step('b', ['a'])])).rejects.toThrow('does not come before');
  });
});
