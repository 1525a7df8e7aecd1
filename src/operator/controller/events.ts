import { fingerprint } from '../../base/digest.js';
import { attempt, Failure } from '../../base/errors.js';
import { clipped, describeProblem } from '../job/report.js';
import { fitted, OPERATOR, ownerOf, pathIn } from '../resources/names.js';
import type { Operation, OperationStatus, StepStatus } from '../resources/schema.js';
import type { Tools } from './fleet.js';
import { timestamp } from './objects.js';
import { hasEnded, titleOf } from './step-status.js';

export interface Happening {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
}

const REASONS: Record<string, string> = { Pending: 'Queued', Running: 'Started' };

function aboutStep(step: StepStatus): Happening {
  const { status, error } = step;
  const detail = error ? describeProblem(error) : step.message;
  const message = `${titleOf(step)}: ${status}${detail ? `. ${detail}` : ''}`;
  return { type: error ? 'Warning' : 'Normal', reason: `Step${status}`, message };
}

export function happeningsBetween(before: OperationStatus, after: OperationStatus): Happening[] {
  const { status = '', message = '', steps = [] } = after;
  const stepsEnded = steps.filter((step, index) => hasEnded(step) && before.steps?.[index]?.status !== step.status);
  const happenings = after.jobRef ? stepsEnded.map(aboutStep) : [];
  if (after.hasModified && !before.hasModified)
    happenings.push({ type: 'Warning', reason: 'Modified', message: 'The spec was edited, which has no effect.' });
  if (status !== before.status)
    happenings.push({ type: status === 'Failed' ? 'Warning' : 'Normal', reason: REASONS[status] ?? status, message });
  return happenings;
}

/** An Event that cannot be stored is only logged: the status holds the same. */
export async function announce({ kube, log }: Tools, operation: Operation, happening: Happening): Promise<void> {
  const { name, uid } = operation.metadata;
  const { type, reason, message } = happening;
  log(`${name}: ${reason}: ${message}`);
  const event = {
    metadata: { name: fitted('', name, `.${fingerprint([uid, happening])}`) },
    involvedObject: ownerOf('ClusterOperation', operation),
    type,
    reason,
    message: clipped(message, 1000),
    source: { component: OPERATOR },
    firstTimestamp: timestamp(),
    lastTimestamp: timestamp(),
    count: 1,
  };
  const failure = await attempt(kube.create(pathIn('default', 'events'), event));
  if (failure instanceof Failure) log(`${name}: The Event was not stored: ${failure.message}`);
}
