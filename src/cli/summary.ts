import type { RunResult } from '../runner/events.js';
import type { PhaseSummary, Timeline } from '../runs/timeline.js';
import { INTERRUPTED } from './exit.js';
import { duration, someOf, table } from './format.js';
import { oneLine, type Output } from './output.js';
import { renderProblem, renderProblems } from './problems.js';

function mark({ done, failed, total }: PhaseSummary, { paint }: Output): string {
  if (failed > 0) return paint('red', '✗');
  return done === total ? paint('green', '✓') : paint('dim', '·');
}

export function renderPhases(timeline: Timeline, output: Output): string[] {
  const phases = timeline.phases();
  const rows = table(
    phases.map(({ phase, done, total, busyMs, retries }) => [
      oneLine(phase),
      `${done}/${total}`,
      busyMs > 0 || done > 0 ? duration(busyMs).padStart(6) : '',
      retries > 0 ? `${retries} ${retries === 1 ? 'retry' : 'retries'}` : '',
    ]),
  );
  return phases.map((phase, index) => `${mark(phase, output)} ${rows[index] ?? ''}`);
}

/** Why a run did not finish, and where things stand. Hosts that failed alike are told together. */
export function renderFailure(result: RunResult, timeline: Timeline, output: Output): string[] {
  const error = result.error ?? INTERRUPTED;
  const failed = [...timeline.steps.values()].filter((step) => step.state === 'failed');
  const others = failed.flatMap(({ info, error: own }) =>
    info.id === error.step || !own ? [] : { ...own, step: info.title },
  );
  const running = [...timeline.running].map((step) => step.info.id);
  return [
    ...renderProblem(error, output, {
      title: error.code === INTERRUPTED.code ? undefined : timeline.steps.get(error.step ?? '')?.info.title,
      standing: result.total > 0 ? `${result.done} of ${result.total} steps are done` : undefined,
    }),
    ...(others.length > 0
      ? [
          '',
          ...renderProblems(
            others.map((other) => ({ ...other, step: `${other.step} failed` })),
            output,
          ),
        ]
      : []),
    ...(running.length > 0 ? [`  Left unfinished: ${oneLine(someOf(running, 5))}`] : []),
  ];
}
