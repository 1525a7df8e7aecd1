import { z } from 'zod';
import type { Problem } from '../../base/errors.js';
import { problem } from '../../runs/schema.js';
import { FORMAT, stepResult } from '../resources/schema.js';
import { decoded, parseStored } from './frozen.js';

// What built-in steps tell the operator. It lies in a Secret, since it holds the kubeconfig.

export const REPORT_KEY = 'report.json';

const report = z.object({
  format: z.literal(FORMAT),
  steps: z.record(z.string(), stepResult),
  /** Null once a reset has removed the cluster. */
  kubeconfig: z.string().nullable().optional(),
  /** Whether Kubean's ConfigMap is to be written or removed. */
  configMap: z.boolean().optional(),
  precheck: z.object({ problems: z.array(problem), warnings: z.array(problem) }).optional(),
});

export type Report = z.output<typeof report>;

export function reportIn(data: Record<string, string> | undefined): Report {
  return parseStored(report, decoded(data, REPORT_KEY)) ?? { format: FORMAT, steps: {} };
}

/** The first line of a step's termination message, before its exit status. assets/operator/hook.sh writes it too. */
export const ENDING = `kubewright/${FORMAT}`;

const MOST_PROBLEMS = 10;

export function clipped(text: string, length = 500): string {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}

/** Small enough for a status, and without fields that the CRD lacks. */
export function bounded({ code, message, file, line, host, step, evidence, next }: Problem): Problem {
  return {
    code,
    message: clipped(message),
    file,
    line,
    host,
    step,
    evidence: evidence?.length ? evidence.slice(-MOST_PROBLEMS).map((text) => clipped(text, 300)) : undefined,
    next: next && clipped(next),
  };
}

export function boundedList(problems: Problem[]): Problem[] | undefined {
  return problems.length > 0 ? problems.slice(0, MOST_PROBLEMS).map(bounded) : undefined;
}

export function describeProblem({ file, line, host, message }: Problem): string {
  return [file && line ? `${file}:${line}` : file, host, message].filter(Boolean).join(': ');
}

/** One problem for many: the others become its evidence. */
export function leading(problems: Problem[]): Problem | undefined {
  const [first, ...others] = problems;
  if (!first) return undefined;
  const also = others.slice(0, MOST_PROBLEMS / 2).map((each) => `Also: ${describeProblem(each)}`);
  const more = others.length > also.length ? [`And ${others.length - also.length} more.`] : [];
  return bounded({ ...first, evidence: [...(first.evidence ?? []), ...also, ...more] });
}
