import type { Problem } from '../../base/errors.js';
import { bounded, boundedList, describeProblem } from '../job/report.js';
import type { OperationStatus, StepStatus } from '../resources/schema.js';
import { hasEnded, titleOf, wasCutOff } from './step-status.js';

const capital = (text: string): string => text.replace(/^the /, 'The ');
const sentence = (text: string): string => (/[.!?…]$/.test(text) ? text : `${text}.`);

function failureOf(step: StepStatus, error: Problem): string {
  return sentence(`${capital(titleOf(step))} failed: ${describeProblem(error)}`);
}

/** The failures that `onFailure: Warn` let pass. */
function excused(steps: StepStatus[]): Problem[] {
  return steps.flatMap((step) =>
    step.onFailure === 'Warn' && step.error && !wasCutOff(step)
      ? { ...step.error, host: undefined, code: 'hook-failed', step: step.name, message: failureOf(step, step.error) }
      : [],
  );
}

export function warningsOf(steps: StepStatus[]): Problem[] | undefined {
  const own = steps.flatMap(({ name, warnings = [] }) => warnings.map((warning) => ({ ...warning, step: name })));
  return boundedList([...excused(steps), ...own]);
}

function ended(status: OperationStatus, steps: StepStatus[], endTime: string): OperationStatus {
  const progress = steps.find(({ name }) => name === 'action')?.progress;
  return { ...status, steps, endTime, progress, warnings: warningsOf(steps) };
}

export function succeeded(status: OperationStatus, endTime: string): OperationStatus {
  // With the pod gone, a completed Job still proves that no step failed it.
  const steps = (status.steps ?? []).map((step): StepStatus => {
    if (hasEnded(step)) return step;
    return { ...step, status: step.onFailure === 'Fail' ? 'Succeeded' : 'Unknown', message: 'Its pod is gone.' };
  });
  const action = steps.find(({ name }) => name === 'action');
  const lead = action ? `${capital(titleOf(action))} succeeded.` : 'The Job completed.';
  const message = [lead, ...excused(steps).map((warning) => warning.message)].join(' ');
  return { ...ended(status, steps, endTime), status: 'Succeeded', message, error: undefined };
}

/** `outside` is what ended the Job, where no step failed by itself. */
export function failed(status: OperationStatus, endTime: string, outside: Problem | undefined): OperationStatus {
  const all = status.steps ?? [];
  const own = all.find((step) => step.error && step.onFailure === 'Fail' && !wasCutOff(step));
  const culprit = own ?? all.find((step) => wasCutOff(step) || !hasEnded(step));
  const error = bounded(
    own?.error ?? outside ?? culprit?.error ?? { code: 'job-failed', message: 'The Job failed, and its pod is gone.' },
  );
  // Without a cause, nothing says how far the pod came.
  const unknown = error.code === 'job-failed';
  const steps = all.map((step): StepStatus => {
    if (step === culprit && !unknown)
      return { ...step, status: 'Failed', message: undefined, endTime: step.endTime ?? endTime, error };
    if (hasEnded(step)) return step;
    return unknown
      ? { ...step, status: 'Unknown' }
      : { ...step, status: 'Skipped', message: 'An earlier step failed.' };
  });
  const action = steps.find(({ name }) => name === 'action');
  const standing = { Succeeded: 'itself succeeded', Skipped: 'did not run' }[action?.status as string];
  const message = [
    culprit && !unknown ? failureOf(culprit, error) : sentence(describeProblem(error)),
    ...(action && standing ? [`${capital(titleOf(action))} ${standing}.`] : []),
  ].join(' ');
  const step = unknown ? undefined : culprit?.name;
  return { ...ended(status, steps, endTime), status: 'Failed', message, error: { ...error, step } };
}

/** For an operation that ends without a Job. */
export function refused(status: OperationStatus, endTime: string, error: Problem): OperationStatus {
  const steps = status.steps?.map((step): StepStatus => ({ ...step, status: 'Skipped' }));
  const message = `${sentence(describeProblem(error))} Nothing was run.`;
  return { ...status, steps, endTime, status: 'Failed', message, error };
}
