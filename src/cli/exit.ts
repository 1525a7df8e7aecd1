import { Refusal, problemOf, type Problem } from '../base/errors.js';
import { now } from '../runner/events.js';
import { stderr, stdout } from './output.js';
import { problemJson, renderProblems } from './problems.js';

export const EXIT = { done: 0, failed: 1, refused: 2, pending: 3, interrupted: 130 } as const;

export const INTERRUPTED: Problem = {
  code: 'interrupted',
  message: 'The command was interrupted.',
  next: 'Run the same command to carry on.',
};

/** How the error of a command is printed: for a person, as a result line, or in the shape of a plan. */
export type ErrorForm = 'text' | 'result' | 'plan';

export function problemsOf(error: unknown): Problem[] {
  return error instanceof Refusal ? error.problems : [problemOf(error)];
}

export function statusOf(error: unknown): number {
  if (problemOf(error).code === INTERRUPTED.code) return EXIT.interrupted;
  return error instanceof Refusal ? EXIT.refused : EXIT.failed;
}

/** Prints the error that ended a command, and sets the exit status. */
export function reportError(error: unknown, form: ErrorForm): void {
  const problems = problemsOf(error);
  const status = statusOf(error);
  process.exitCode = status;
  if (form === 'text') {
    stderr.print(renderProblems(problems, stderr));
  } else if (form === 'plan') {
    stdout.json({ steps: [], problems, warnings: [], losses: [] });
  } else {
    const interrupted = status === EXIT.interrupted;
    stdout.json({
      type: 'result',
      time: now(),
      ok: false,
      interrupted,
      error: problemJson(problemOf(error)),
      problems,
    });
  }
}
