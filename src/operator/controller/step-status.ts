import { stripVTControlCharacters } from 'node:util';
import type { Problem } from '../../base/errors.js';
import { lastLines } from '../../base/shell.js';
import type { Step } from '../job/frozen.js';
import { bounded, ENDING } from '../job/report.js';
import type { StepResult, StepStatus } from '../resources/schema.js';
import type { ContainerState, Terminated } from './objects.js';

export function pendingSteps(steps: Step[]): StepStatus[] {
  return steps.map(({ name, title, onFailure }) => ({ name, action: title, onFailure, status: 'Pending' }));
}

export function hasEnded({ status }: StepResult): boolean {
  return status !== 'Pending' && status !== 'Running';
}

/** Something outside stopped the step, and that is the root cause. */
export function wasCutOff({ error }: StepResult): boolean {
  return error?.code === 'interrupted' || error?.code === 'container-failed';
}

export function titleOf({ name, action }: StepStatus): string {
  if (name !== 'action') return `the hook ${name} (${action})`;
  return action === 'shell' ? 'the shell action' : action;
}

export function imageUnavailable(reason: string): Problem {
  const next = 'Check the name of the image, and that the nodes can pull it.';
  return bounded({ code: 'image-unavailable', message: `The image cannot be pulled: ${reason}`, next });
}

/** Ansible ends with a table of counts, so the last line is not always the one that tells. */
function causeIn(lines: string[]): string | undefined {
  return lines.findLast((line) => /^(fatal|failed|error)\b|not found/i.test(line)) ?? lines.at(-1);
}

function errorOf({ exitCode, reason = 'Error', message = '' }: Terminated): Problem | undefined {
  const [first = '', ...rest] = stripVTControlCharacters(message).split('\n');
  if (!first.startsWith(`${ENDING} `)) {
    if (exitCode === 0) return undefined;
    return bounded({
      code: 'container-failed',
      message: `The container ended with status ${exitCode} (${reason}).`,
      evidence: lastLines(message),
      next: reason === 'OOMKilled' ? 'Raise spec.resources.limits.memory.' : "Read the container's log.",
    });
  }
  const status = first.slice(ENDING.length + 1);
  const evidence = lastLines(rest.join('\n'));
  if (status === '0') return undefined;
  if (status === 'image') return imageUnavailable(evidence.join(' '));
  const cause = causeIn(evidence);
  const summary = cause ? `Exit status ${status}: ${cause}` : `Exit status ${status}.`;
  return bounded({ code: 'script-failed', message: summary, evidence, next: "Read the container's log." });
}

/**
 * A step's result from what is known of it. A built-in step's own report tells most; its container tells the rest.
 * A result that was recorded stays, since the pod may go.
 */
export function stepStatus(prior: StepStatus, reported: StepResult | undefined, state: ContainerState): StepStatus {
  const { name, action, onFailure } = prior;
  const about = { name, action, onFailure };
  if (reported && hasEnded(reported)) return { ...about, ...reported };
  if (state.terminated) {
    const { startedAt, finishedAt } = state.terminated;
    const error = errorOf(state.terminated);
    // A container that never started has the time zero, or none.
    const [startTime, endTime] = [startedAt, finishedAt].map((time) =>
      time && Date.parse(time) > 0 ? time : undefined,
    );
    return {
      ...about,
      status: error ? 'Failed' : 'Succeeded',
      startTime,
      endTime,
      progress: reported?.progress,
      error,
    };
  }
  if (hasEnded(prior)) return prior;
  if (reported) return { ...about, ...reported };
  return state.running ? { ...about, status: 'Running', startTime: state.running.startedAt } : prior;
}
