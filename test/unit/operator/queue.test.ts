import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { timestamp } from '../../../src/operator/controller/objects.js';
import { isRunning, startable, surplus } from '../../../src/operator/controller/queue.js';
import { fitted } from '../../../src/operator/resources/names.js';
import { isFinal, type Operation, type OperationStatus } from '../../../src/operator/resources/schema.js';
import { ref, shell } from '../../support/kubean.js';

const STATES = {
  new: undefined,
  queued: { status: 'Pending', inputsRef: ref('inputs') },
  running: { status: 'Running', inputsRef: ref('inputs'), jobRef: ref('job') },
  done: { status: 'Succeeded', jobRef: ref('job') },
  refused: { status: 'Failed' },
} satisfies Record<string, OperationStatus | undefined>;

type State = keyof typeof STATES;

/** Three are created in each second. */
function made(index: number, cluster: string, state: State): Operation {
  const creationTimestamp = timestamp(Math.floor(index / 3) * 1000);
  return {
    metadata: { name: String(index), uid: String(index), resourceVersion: String(index + 8), creationTimestamp },
    spec: { ...shell('true'), cluster },
    status: STATES[state],
  };
}

const indexOf = ({ metadata }: Operation) => Number(metadata.name);
const clusterOf = ({ spec }: Operation) => spec.cluster;
const clusters = fc.constantFrom('a', 'b', 'c', 'd');
const fleetIn = (...states: State[]) =>
  fc
    .array(fc.tuple(clusters, fc.constantFrom(...states)), { maxLength: 20 })
    .map((rows) => rows.map(([cluster, state], index) => made(index, cluster, state)))
    .chain((all) => fc.shuffledSubarray(all, { minLength: all.length }));
const anyFleet = fleetIn('new', 'queued', 'queued', 'running', 'done', 'refused');
const parallel = fc.integer({ min: 1, max: 4 });

describe('starting', () => {
  it('takes only the oldest operation of a cluster where nothing runs, within the limit', () => {
    fc.assert(
      fc.property(anyFleet, fc.uniqueArray(clusters, { maxLength: 2 }), parallel, (all, occupied, limit) => {
        const started = startable(all, new Set(occupied), limit);
        const busy = new Set([...occupied, ...all.filter(isRunning).map(clusterOf)]);
        expect(started.length).toBeLessThanOrEqual(Math.max(0, limit - busy.size));
        for (const operation of started) {
          const open = all.filter((each) => clusterOf(each) === clusterOf(operation) && !isFinal(each));
          expect(indexOf(operation)).toBe(Math.min(...open.map(indexOf)));
          expect(operation.status).toBe(STATES.queued);
          expect(busy).not.toContain(clusterOf(operation));
        }
      }),
    );
  });

  it('runs every operation once and in order, whichever ends first', () => {
    fc.assert(
      fc.property(fleetIn('queued'), parallel, fc.infiniteStream(fc.nat()), (all, limit, picks) => {
        const fleet = all.map((operation) => ({ ...operation }));
        const order: Operation[] = [];
        for (let round = 0; round < fleet.length; round += 1) {
          for (const operation of startable(fleet, new Set(), limit)) {
            operation.status = STATES.running;
            order.push(operation);
          }
          const running = fleet.filter(isRunning);
          const open = new Set(fleet.filter((each) => !isFinal(each)).map(clusterOf));
          expect(running).toHaveLength(Math.min(limit, open.size));
          running[picks.next().value % running.length]!.status = STATES.done;
        }
        expect(order).toHaveLength(fleet.length);
        for (const cluster of new Set(fleet.map(clusterOf))) {
          const own = order.filter((each) => clusterOf(each) === cluster).map(indexOf);
          expect(own).toEqual(own.toSorted((left, right) => left - right));
        }
      }),
    );
  });

  it("waits behind an operation in a later release's format", () => {
    const later = { ...made(0, 'a', 'queued'), status: { ...STATES.queued, format: 2 } };
    expect(startable([later, made(1, 'a', 'queued')], new Set(), 4)).toEqual([]);
  });
});

describe('history', () => {
  it('drops the oldest finished operations, and no other', () => {
    fc.assert(
      fc.property(anyFleet, parallel, (all, limit) => {
        const finished = all.filter(isFinal).map(indexOf);
        expect(surplus(all, limit).map(indexOf)).toEqual(finished.sort((left, right) => right - left).slice(limit));
      }),
    );
  });

  it('keeps what a tool would make again from Git, and what destroys', () => {
    const all = [0, 1, 2, 3, 4].map((index) => made(index, 'a', 'done'));
    all[0]!.spec.action = 'reset.yml';
    all[1]!.metadata.labels = { 'kustomize.toolkit.fluxcd.io/name': 'fleet' };
    all[2]!.metadata.annotations = { 'argocd.argoproj.io/tracking-id': 'fleet' };
    expect(surplus(all, 1).map(indexOf)).toEqual([3]);
  });

  it('drops one with a high score first', () => {
    const all = [0, 1, 2].map((index) => made(index, 'a', 'done'));
    all[2]!.metadata.annotations = { 'kubean.io/eliminate-score': '5' };
    expect(surplus(all, 2).map(indexOf)).toEqual([2]);
  });
});

it('gives different operations different Job names that fit a label', () => {
  const ending = fc.stringMatching(/^[a-z0-9]{1,30}$/);
  fc.assert(
    fc.property(fc.stringMatching(/^([a-z]{1,9}[.-]){3,9}$/), ending, ending, (start, left, right) => {
      const names = [left, right].map((end) => fitted('kubean-', start + end, '-job'));
      for (const name of names) expect(name).toMatch(/^(?=.{1,63}$)[a-z0-9]+([.-][a-z0-9]+)*$/);
      expect(names[0] === names[1]).toBe(left === right);
    }),
  );
});
