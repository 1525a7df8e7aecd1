import type { Problem } from '../base/errors.js';
import { groupBy, someOf, truncate } from './format.js';
import { clean, oneLine, type Output } from './output.js';

export interface ProblemOptions {
  warning?: boolean;
  /** The title of the step that failed. */
  title?: string;
  /** Follows the next thing to do, such as `41 of 44 steps are done`. */
  standing?: string;
}

const MOST_EVIDENCE_LINES = 10;
const LONGEST_EVIDENCE_LINE = 240;
const LONGEST_MESSAGE = 500;

function evidenceLines(evidence: string[]): string[] {
  const lines = evidence.flatMap((text) => clean(text).split('\n')).filter((line) => line.trim() !== '');
  // A log ends with its cause, and a list begins with what matters most.
  const kept =
    lines.length <= MOST_EVIDENCE_LINES
      ? lines
      : [
          ...lines.slice(0, 3),
          `… ${lines.length - MOST_EVIDENCE_LINES + 1} more lines`,
          ...lines.slice(4 - MOST_EVIDENCE_LINES),
        ];
  return kept.map((line) => truncate(line, LONGEST_EVIDENCE_LINE));
}

function placeOf({ file, line, host }: Problem): string[] {
  const position = file !== undefined && line !== undefined ? `${file}:${line}` : file;
  return [position, host].filter((part) => part !== undefined);
}

function nextLine(next: string | undefined, standing: string | undefined): string[] {
  if (!next) return standing ? [`  ${standing}.`] : [];
  const text = clean(next).trim().replaceAll('\n', '\n        ');
  return [`  Next: ${standing ? `${text.replace(/\.$/, '')}; ${standing}.` : text}`];
}

export function renderProblem(problem: Problem, output: Output, options: ProblemOptions = {}): string[] {
  const { paint } = output;
  const message = truncate(oneLine(problem.message), LONGEST_MESSAGE);
  const what = options.title === undefined ? problem.step : `${options.title} failed`;
  const place = oneLine([...placeOf(problem), ...(what === undefined ? [] : [what])].join(': '));
  const heading = place || message;
  const gap = ' '.repeat(Math.max(2, Math.min(output.width, 80) - 2 - heading.length - problem.code.length));
  const mark = options.warning ? paint('yellow', '!') : paint('red', '✗');
  return [
    `${mark} ${paint('bold', heading)}${gap}${paint('dim', oneLine(problem.code))}`,
    ...(place ? [`  ${message}`] : []),
    ...evidenceLines(problem.evidence ?? []).map((line) => `    ${paint('dim', line)}`),
    ...nextLine(problem.next, options.standing),
  ];
}

/** Every problem; one that many hosts share is shown once. */
export function renderProblems(problems: Problem[], output: Output, options: ProblemOptions = {}): string[] {
  const alike = groupBy(problems, ({ host, ...rest }) => JSON.stringify([host === undefined, rest]));
  return alike.flatMap((group, index) => {
    const hosts = [...new Set(group.flatMap((problem) => problem.host ?? []))];
    const problem = hosts.length > 1 ? { ...group[0], host: someOf(hosts, 20) } : group[0];
    return [...(index > 0 ? [''] : []), ...renderProblem(problem, output, options)];
  });
}

/** Scripts can count on these fields being there. */
export function problemJson(problem: Problem): Record<string, unknown> {
  const { host = null, step = null, evidence = [], next = null } = problem;
  return { ...problem, host, step, evidence, next };
}
