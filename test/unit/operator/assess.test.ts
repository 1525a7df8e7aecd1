import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { assess, type Evidence } from '../../../src/operator/controller/assess.js';
import { timestamp, type ContainerState, type Job, type JobPod } from '../../../src/operator/controller/objects.js';
import { pendingSteps } from '../../../src/operator/controller/step-status.js';
import { stepsOf as plannedSteps } from '../../../src/operator/job/steps.js';
import { HELD_ANNOTATION } from '../../../src/operator/resources/names.js';
import { operationStatus, type Hook } from '../../../src/operator/resources/schema.js';
import { playbook, ref, shell, stepsOf } from '../../support/kubean.js';

const START = Date.UTC(2026, 0, 1);
const MINUTE = 60_000;
const metadata = { name: 'it', uid: 'it', resourceVersion: '1', creationTimestamp: timestamp(START) };
const RUNNING = { running: { startedAt: timestamp(START) } };

function jobWith(type?: string, reason = 'BackoffLimitExceeded'): Job {
  const conditions = type ? [{ type, reason, status: 'True' }] : [];
  return { metadata, spec: { activeDeadlineSeconds: 90 }, status: { conditions } };
}

function podWith(states: Record<string, ContainerState>, phase = 'Pending', deletedAt?: number): JobPod {
  return {
    metadata: { ...metadata, deletionTimestamp: deletedAt === undefined ? undefined : timestamp(deletedAt) },
    status: { phase, containerStatuses: Object.entries(states).map(([name, state]) => ({ name, state })) },
  };
}

function ended(status: number, exitCode = status): ContainerState {
  return { terminated: { exitCode, message: `kubewright/1 ${status}\nsh: kubectl: not found\n` } };
}

function evidence(changes: Partial<Evidence>, action = 'cluster.yml', postHook: Hook[] = [shell('check')]): Evidence {
  const steps = pendingSteps(plannedSteps({ ...playbook(action), cluster: 'a', image: 'a', postHook }, false));
  return {
    status: { status: 'Running', jobRef: ref('it'), startTime: timestamp(START), steps },
    job: jobWith(),
    pod: undefined,
    report: { format: 1, steps: {} },
    now: START,
    startTimeoutMs: 10 * MINUTE,
    ...changes,
  };
}

describe('any run of hooks', () => {
  const hooks = fc.array(
    fc.record({ onFailure: fc.constantFrom(undefined, 'Fail' as const, 'Warn' as const), fails: fc.boolean() }),
    { maxLength: 5 },
  );

  it('ends as its Job does, names each failure, and reads the same however often it was looked at', () => {
    const actions = fc.constantFrom('cluster.yml', 'reset.yml');
    fc.assert(
      fc.property(actions, hooks, fc.infiniteStream(fc.boolean()), (action, given, looks) => {
        const postHook = given.map(({ onFailure }) => ({ ...shell('check'), onFailure }));
        const first = evidence({}, action, postHook);
        const states: Record<string, ContainerState> = { action: ended(0) };
        const warned: string[] = [];
        let culprit: string | undefined;
        let { status } = first;
        for (const [index, { onFailure = action === 'reset.yml' ? 'Warn' : 'Fail', fails }] of given.entries()) {
          const name = `post-${index + 1}`;
          states[name] = fails ? ended(127, onFailure === 'Warn' ? 0 : 127) : ended(0);
          if (looks.next().value) status = assess({ ...first, status, pod: podWith(states) }).status;
          expect(status.status).toBe('Running');
          if (fails && onFailure === 'Warn') warned.push(name);
          else if (fails) culprit = name;
          if (culprit) break;
        }
        const phase = culprit ? 'Failed' : 'Succeeded';
        const end = { job: jobWith(culprit ? 'Failed' : 'Complete'), pod: podWith(states, phase) };
        const last = assess({ ...first, ...end, status }).status;
        expect(last.status).toBe(phase);
        expect(last.error?.step).toBe(culprit);
        expect((last.warnings ?? []).map(({ step }) => step)).toEqual(warned);
        expect(last.message).toContain(culprit ? `${action} itself succeeded.` : `${action} succeeded.`);
        expect(stepsOf(last)).not.toMatch(/Pending|Running|Unknown/);
        expect(operationStatus.parse(last)).toEqual(last);
        expect(assess({ ...first, ...end }).status).toEqual(last);
      }),
    );
  });
});

describe('a Job', () => {
  it('is let go while it is held, and deleted if someone suspends it later', () => {
    const suspended = { ...jobWith(), spec: { suspend: true } };
    const held = { ...suspended, metadata: { ...metadata, annotations: { [HELD_ANNOTATION]: 'true' } } };
    expect(assess(evidence({ job: held })).remedy).toEqual({ kind: 'release' });
    expect(assess(evidence({ job: suspended })).remedy).toEqual({ kind: 'delete-job' });
  });

  it('fails for its deadline, also when the pod was seen to go first', () => {
    const { status } = assess(evidence({ pod: podWith({ action: RUNNING }, 'Pending', START) }));
    expect(status).toMatchObject({ status: 'Running', error: { code: 'pod-lost' } });
    const last = assess(evidence({ status, job: jobWith('Failed', 'DeadlineExceeded') })).status;
    expect(last).toMatchObject({ status: 'Failed', error: { code: 'deadline-exceeded', step: 'action' } });
    expect(stepsOf(last)).toBe('action:Failed post-1:Skipped');
  });

  it('that was deleted is not over while its pod can still change hosts', () => {
    const alive = assess(evidence({ job: undefined, pod: podWith({ action: RUNNING }) }));
    expect(alive).toMatchObject({ status: { status: 'Running' }, remedy: { kind: 'delete-pod' } });
    const last = assess(evidence({ status: alive.status, job: undefined })).status;
    expect(last).toMatchObject({ status: 'Failed', error: { code: 'job-deleted' } });
  });

  it('on a dead node ends a minute after its pod should have', () => {
    const stuck = { job: jobWith('FailureTarget'), pod: podWith({ action: RUNNING }, 'Pending', START) };
    expect(assess(evidence(stuck))).toMatchObject({ status: { status: 'Running' }, recheckAt: START + MINUTE });
    const last = assess(evidence({ ...stuck, now: START + MINUTE })).status;
    expect(last).toMatchObject({ status: 'Failed', error: { code: 'pod-lost' } });
  });

  it("that cannot be scheduled is stopped in time, with the scheduler's reason", () => {
    const condition = { type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message: 'Insufficient cpu' };
    const pod = { metadata, status: { conditions: [condition] } };
    expect(assess(evidence({ pod })).recheckAt).toBe(START + 10 * MINUTE);
    expect(assess(evidence({ pod, now: START + 10 * MINUTE }))).toMatchObject({
      status: { error: { code: 'pod-not-started', message: expect.stringContaining('Insufficient cpu') } },
      remedy: { kind: 'stop-job' },
    });
  });

  it('that ran out of memory says what to raise', () => {
    const pod = podWith({ action: { terminated: { exitCode: 137, reason: 'OOMKilled' } } }, 'Failed');
    const { error } = assess(evidence({ job: jobWith('Failed'), pod })).status;
    expect(error).toMatchObject({ code: 'container-failed', next: expect.stringContaining('limits.memory') });
  });

  it('whose pod is gone claims no more than it proves', () => {
    expect(stepsOf(assess(evidence({ job: jobWith('Failed') })).status)).toBe('action:Unknown post-1:Unknown');
    expect(stepsOf(assess(evidence({ job: jobWith('Complete') }, 'reset.yml')).status)).toBe(
      'action:Succeeded post-1:Unknown',
    );
  });

  it("shows the engine's progress", () => {
    const action = { status: 'Running', progress: '3/9', message: 'w1: Join' } as const;
    const running = evidence({ pod: podWith({ action: RUNNING }), report: { format: 1, steps: { action } } });
    expect(assess(running).status).toMatchObject({ progress: '3/9', message: 'Running cluster.yml: w1: Join' });
  });
});
