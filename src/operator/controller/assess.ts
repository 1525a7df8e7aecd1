import type { Problem } from '../../base/errors.js';
import { bounded, clipped, type Report } from '../job/report.js';
import { HELD_ANNOTATION, unavailableAnnotation } from '../resources/names.js';
import type { OperationStatus, StepStatus } from '../resources/schema.js';
import { failed, succeeded, warningsOf } from './conclusion.js';
import { aliveUntil, containerState, timestamp, trueCondition, type Job, type JobPod } from './objects.js';
import { hasEnded, imageUnavailable, stepStatus, titleOf, wasCutOff } from './step-status.js';

/** All that is known of an operation that has a Job. */
export interface Evidence {
  status: OperationStatus;
  job: Job | undefined;
  pod: JobPod | undefined;
  report: Report;
  now: number;
  startTimeoutMs: number;
}

export type Remedy =
  | { kind: 'release' | 'stop-job' | 'delete-job' | 'delete-pod' }
  /** Put Kubewright's image in place of the hook's, so that the pod goes on. */
  | { kind: 'substitute'; step: string; reason: string };

export interface Assessment {
  status: OperationStatus;
  /** To be applied once the status is written. */
  remedy?: Remedy;
  recheckAt?: number;
}

const PULL_FAILURES = ['ErrImagePull', 'ImagePullBackOff', 'RegistryUnavailable', 'ImageInspectError'];
const HOPELESS_PULLS = ['InvalidImageName', 'ErrImageNeverPull'];
/** The kubelet tries a pull four times in this long. */
const PULL_PATIENCE_MS = 120_000;
const AGAIN = 'Create the operation again; it carries on from the state of the hosts.';

function outsideCause({ status, job, pod }: Evidence): Problem | undefined {
  const isOverdue = trueCondition(job, 'Failed', 'FailureTarget')?.reason === 'DeadlineExceeded';
  // At a deadline, Kubernetes deletes the pod first and says why afterwards.
  if (status.error && !(isOverdue && status.error.code === 'pod-lost')) return status.error;
  if (!job || job.metadata.deletionTimestamp)
    return { code: 'job-deleted', message: 'The Job was deleted.', next: AGAIN };
  if (isOverdue) {
    const message = `The deadline of ${job.spec.activeDeadlineSeconds ?? 0} s has passed.`;
    return {
      code: 'deadline-exceeded',
      message,
      next: 'Create the operation again, with a higher activeDeadlineSeconds.',
    };
  }
  if (job.spec.suspend)
    return { code: 'job-deleted', message: 'The Job was suspended, which ends its pod.', next: AGAIN };
  const reason = trueCondition(pod, 'DisruptionTarget')?.message ?? (pod?.status?.reason && pod.status.message);
  if (!reason && !pod?.metadata.deletionTimestamp) return undefined;
  return bounded({
    code: 'pod-lost',
    message: reason ? `The pod was ended: ${reason}` : 'The pod was deleted.',
    next: AGAIN,
  });
}

function waitingReason(pod: JobPod | undefined, step: StepStatus): string {
  if (!pod) return 'The Job has made no pod; `kubectl describe job` says why.';
  const unscheduled = pod.status?.conditions?.find(({ type, status }) => type === 'PodScheduled' && status === 'False');
  const { reason = 'Pending', message } = containerState(pod, step.name).waiting ?? unscheduled ?? {};
  return clipped(message ? `${reason}: ${message}` : reason, 400);
}

/** The next step has not begun. Past its time the Job is stopped, unless the step may fail. */
function awaitStart({ status, pod, now, startTimeoutMs }: Evidence, step: StepStatus): Assessment {
  const times = [status.startTime, ...(status.steps ?? []).map(({ endTime }) => endTime)];
  const since = Math.max(...times.map((time) => (time ? Date.parse(time) : 0)));
  const state = containerState(pod, step.name).waiting?.reason ?? '';
  const substituted = pod?.metadata.annotations?.[unavailableAnnotation(step.name)] !== undefined;
  const cannotPull = [...PULL_FAILURES, ...HOPELESS_PULLS].includes(state);
  const pullPatience = HOPELESS_PULLS.includes(state) ? 0 : Math.min(PULL_PATIENCE_MS, startTimeoutMs);
  const due = since + (substituted ? 2 * startTimeoutMs : cannotPull ? pullPatience : startTimeoutMs);
  const reason = waitingReason(pod, step);
  const waiting = { ...status, message: `Starting ${titleOf(step)}${cannotPull ? `: ${reason}` : '.'}` };
  if (now < due) return { status: waiting, recheckAt: due };
  if (cannotPull && step.onFailure === 'Warn' && !substituted)
    return { status: waiting, remedy: { kind: 'substitute', step: step.name, reason } };
  const message = `It did not start within ${startTimeoutMs / 1000} s. ${reason}`;
  const error = cannotPull ? imageUnavailable(reason) : bounded({ code: 'pod-not-started', message, next: AGAIN });
  return { status: { ...status, error, message: `Stopping: ${error.message}` }, remedy: { kind: 'stop-job' } };
}

function underWay(evidence: Evidence): Assessment {
  const { status } = evidence;
  const steps = status.steps ?? [];
  const step = steps.find((each) => !hasEnded(each));
  const isDoomed = steps.some((each) => each.error && (each.onFailure === 'Fail' || wasCutOff(each)));
  if (!step || isDoomed) return { status: { ...status, message: 'Waiting for the Job to end.' } };
  if (step.status === 'Pending') return awaitStart(evidence, step);
  const message = `Running ${titleOf(step)}${step.message ? `: ${step.message}` : '.'}`;
  return { status: { ...status, message, progress: step.progress ?? status.progress } };
}

/** The status that the evidence gives. It is final only once the Job has ended, and then agrees with the Job. */
export function assess(given: Evidence): Assessment {
  const { job, pod, report, now } = given;
  if (job?.metadata.annotations?.[HELD_ANNOTATION] && job.spec.suspend)
    return { status: given.status, remedy: { kind: 'release' } };
  const steps = given.status.steps?.map((step) =>
    stepStatus(step, report.steps[step.name], containerState(pod, step.name)),
  );
  const status = { ...given.status, steps, warnings: warningsOf(steps ?? []) };
  const evidence = { ...given, status };
  const completion = trueCondition(job, 'Complete');
  if (completion) return { status: succeeded(status, completion.lastTransitionTime ?? timestamp(now)) };

  const cause = outsideCause(evidence);
  const failure = trueCondition(job, 'Failed');
  const isGone = !job || job.metadata.deletionTimestamp !== undefined;
  const alive = pod ? aliveUntil(pod) : 0;
  // With a pod on a dead node, the Job never gets further than FailureTarget.
  const isStuck = pod !== undefined && alive > 0 && trueCondition(job, 'FailureTarget') !== undefined;
  if ((failure || isGone || isStuck) && alive <= now) {
    const allPassed = steps?.every(
      (step) => hasEnded(step) && !wasCutOff(step) && (!step.error || step.onFailure === 'Warn'),
    );
    const endTime = failure?.lastTransitionTime ?? timestamp(now);
    return { status: !failure && isGone && allPassed ? succeeded(status, endTime) : failed(status, endTime, cause) };
  }
  if (!cause) return underWay(evidence);

  // The cause is written down first, since stopping the Job takes the pod and its reasons away.
  const stopping = { ...status, error: cause, message: `Stopping: ${cause.message}` };
  const recheckAt = alive > now && Number.isFinite(alive) ? alive : undefined;
  if (isGone) return { status: stopping, recheckAt, remedy: alive === Infinity ? { kind: 'delete-pod' } : undefined };
  if (job.spec.suspend) return { status: stopping, recheckAt, remedy: { kind: 'delete-job' } };
  const isEnding = trueCondition(job, 'FailureTarget', 'Failed') ?? cause.code === 'pod-lost';
  return {
    status: stopping,
    recheckAt,
    remedy: isEnding || job.spec.activeDeadlineSeconds === 1 ? undefined : { kind: 'stop-job' },
  };
}
