import type { Problem } from '../base/errors.js';
import { groupBy, someOf } from './format.js';
import { WIDTH, wrap } from './wrap.js';
import { clean, oneLine, type Output } from './output.js';

export interface ProblemOptions {
  warning?: boolean;
  /** The title of the step that failed. */
  title?: string;
  /** Follows the next thing to do, such as `41 of 44 steps are done`. */
  standing?: string;
}

const HEIGHT = 12;
const MOST_MESSAGE_LINES = 4;
const LONGEST_EVIDENCE_LINE = 2 * (WIDTH - 6);

/** An error's cause is at its end, and its subject at its start. */
function shortened(text: string, most: number): string {
  const head = Math.floor(most / 3);
  return text.length <= most ? text : `${text.slice(0, head)} … ${text.slice(head + 3 - most)}`;
}

function evidenceLines(evidence: string[], room: number): string[] {
  const texts = evidence.flatMap((text) => clean(text).split('\n')).filter((line) => line.trim() !== '');
  const wrapped = texts.flatMap((text) =>
    text.length <= WIDTH - 4
      ? `    ${text}`
      : wrap(shortened(text.replaceAll('`', "'"), LONGEST_EVIDENCE_LINE), '    ', '      '),
  );
  if (wrapped.length <= room) return wrapped;
  const lines = texts.map((text) => `    ${shortened(text, WIDTH - 4)}`);
  if (lines.length <= room) return lines;
  // A log ends with its cause, and a list begins with what matters most.
  const head = Math.floor(room / 3);
  return [...lines.slice(0, head), `    … ${lines.length - room + 1} more lines`, ...lines.slice(head + 1 - room)];
}

function placeOf({ file, line, host }: Problem): string[] {
  const position = file !== undefined && line !== undefined ? `${file}:${line}` : file;
  return [position, host].filter((part) => part !== undefined);
}

function nextLine(next: string | undefined, standing: string | undefined): string[] {
  if (!next) return standing ? [`  ${standing}.`] : [];
  const text = clean(next).trim();
  const indent = ' '.repeat(8);
  return (standing ? `${text.replace(/\.$/, '')}; ${standing}.` : text)
    .split('\n')
    .flatMap((line, index) => wrap(line, index === 0 ? '  Next: ' : indent, indent));
}

export function renderProblem(problem: Problem, output: Output, options: ProblemOptions = {}): string[] {
  const { paint } = output;
  const message = shortened(oneLine(problem.message), MOST_MESSAGE_LINES * (WIDTH - 12));
  const what = options.title === undefined ? problem.step : `${options.title} failed`;
  const place = oneLine([...placeOf(problem), ...(what === undefined ? [] : [what])].join(': '));
  const room = WIDTH - 4 - problem.code.length;
  const isHeading = place === '' && message.length <= room;
  const heading = isHeading ? message : shortened(place, room);
  const body = isHeading ? [] : wrap(message, '  ', '  ');
  const next = nextLine(problem.next, options.standing);
  const evidence = evidenceLines(problem.evidence ?? [], Math.max(2, HEIGHT - 1 - body.length - next.length));
  const gap =
    heading === ''
      ? ''
      : ' '.repeat(Math.max(2, Math.min(output.width, 80) - 2 - heading.length - problem.code.length));
  const mark = options.warning ? paint('yellow', '!') : paint('red', '✗');
  return [
    `${mark} ${paint('bold', heading)}${gap}${paint('dim', oneLine(problem.code))}`,
    ...body,
    ...evidence.map((line) => paint('dim', line)),
    ...next,
  ];
}

/** Every problem; one that many hosts share is shown once. */
export function renderProblems(problems: Problem[], output: Output, options: ProblemOptions = {}): string[] {
  const alike = groupBy(problems, ({ host, ...rest }) => JSON.stringify([host === undefined, rest]));
  return alike.flatMap((group, index) => {
    const hosts = [...new Set(group.flatMap((problem) => problem.host ?? []))];
    const problem = hosts.length > 1 ? { ...group[0], host: someOf(hosts, 8) } : group[0];
    return [...(index > 0 ? [''] : []), ...renderProblem(problem, output, options)];
  });
}

/** Scripts can count on these fields being there. */
export function problemJson(problem: Problem): Record<string, unknown> {
  const { host = null, step = null, evidence = [], next = null } = problem;
  return { ...problem, host, step, evidence, next };
}
