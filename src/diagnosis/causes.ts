import { quote } from 'shlex';
import type { Problem } from '../base/errors.js';
import { lastLines } from '../base/shell.js';
import { CLUSTER_RULES } from './cluster-rules.js';
import { HOST_RULES } from './host-rules.js';
import { LOG_RULES } from './log-rules.js';
import type { Finding, Rule, Symptom } from './rule.js';

/** Every way from evidence to a cause. Of two that apply, the earlier is nearer the root. */
export const RULES: Rule[] = [...HOST_RULES, ...CLUSTER_RULES, ...LOG_RULES];

const BY_KIND = new Map(RULES.map((rule) => [rule.when, rule]));

function problemFrom({ code, message, next }: Rule, details: (string | undefined)[], host?: string): Problem {
  const fill = (text: string): string =>
    text.replace(/([$%])(\d)|HOST/g, (_, form?: string, index?: string) => {
      if (form === undefined) return host ?? 'the host';
      const detail = details[Number(index) - 1] ?? '';
      return form === '%' ? quote(detail) : detail;
    });
  return { code, host, message: fill(message).replace(/\.\.$/, '.'), next: next && fill(next) };
}

/** Whether an apply puts right what was found. */
export function isRepairable({ kind }: Finding): boolean {
  return BY_KIND.get(kind)?.next?.startsWith('Run kubewright apply') ?? false;
}

/** Whether what was found can keep pods from working. */
export function isHarmful({ kind }: Finding): boolean {
  return BY_KIND.get(kind)?.explains !== undefined;
}

export function codeOf({ kind }: Finding): string | undefined {
  return BY_KIND.get(kind)?.code;
}

/** The causes behind findings, the deepest first. With a symptom, only those that account for it. */
export function causesOf(findings: Finding[], symptom?: Symptom): Problem[] {
  return findings
    .flatMap((finding) => {
      const rule = BY_KIND.get(finding.kind);
      return rule && (symptom === undefined || rule.explains?.includes(symptom)) ? { ...finding, rule } : [];
    })
    .sort((left, right) => RULES.indexOf(left.rule) - RULES.indexOf(right.rule))
    .map(({ rule, details, host }) => problemFrom(rule, details, host));
}

/** Information, usage texts, and errors that every healthy start has. */
const HARMLESS =
  /^I\d{4} |level=(info|debug)|"level":"(info|debug)"|^\[INFO\]|^To see the stack trace|^Flag --\S+ has been deprecated|^\s+--?\w|Unable to read config path|cni plugin not initialized|failed to load cni during init|Failed to get system container stats|Image garbage collection failed once|Skipping pod synchronization|No need to create files|Kube-proxy configuration may be incomplete|extension-apiserver-authentication|oom_score_adj|no relationship found between node/;

/** A program's last word before it exits. */
const FATAL = [
  /"command failed" err="((?:[^"\\]|\\.)*)"/,
  /^[EF]\d{4} .*"Failed to (?:start|run|listen) [^"]*" err="((?:[^"\\]|\\.)*)"/,
  /"level":"(?:fatal|panic)".*"error":"((?:[^"\\]|\\.)*)"/,
  /"level":"(?:fatal|panic)".*"msg":"((?:[^"\\]|\\.)*)"/,
  /^F\d{4} [^\]]*\] (.*)/,
  /^(?:Error|error|ctr|containerd|panic|fatal error): (.*)/,
  /^(error execution phase .*|flag provided but not defined: .*|failed to run Kubelet: .*)/,
  /^\[ALERT\].*? : (.*)/,
  /^(?=.*\.cri\b).*msg="failed to load plugin[^"]*" error="((?:[^"\\]|\\.)*)"/,
  /: (Failed (?:to (?:locate executable|execute)|at step EXEC) .*)/,
];

function withoutPrefix(line: string): string {
  return line.replace(/^[A-Z]\d{4} [\d:.]+\s+\d+ \S+\] |^time="[^"]*" /, '');
}

/** A component asks for its lease once it has started, so it has got over every error before that line. */
const STARTED = /attempting to acquire leader lease/i;

/** A journal holds several runs of a unit that keeps failing, and an earlier one may have had another cause. */
function lastRun(lines: string[]): string[] {
  const exited = lines.findLastIndex((line) => line.includes('.service: Main process exited'));
  const started = lines.slice(0, Math.max(exited, 0)).findLastIndex((line) => /^Start(ed|ing) \S+\.service/.test(line));
  return lines.slice(Math.max(started, 0));
}

/** The lines of a log that may bear on a failure. */
function tellingLines(log: string): string[] {
  const lines = lastRun(log.split('\n'));
  return lines
    .slice(lines.findLastIndex((line) => STARTED.test(line)) + 1)
    .filter((line) => line.trim() !== '' && !HARMLESS.test(line));
}

/** What to show of a log: its errors, or else its end. */
export function evidenceIn(log: string, count = 4): string[] {
  const lines = tellingLines(log);
  const errors = lines.filter(
    (line) =>
      /^[EF]\d{4} |\berror\b|\bfailed\b|fatal|invalid|unknown|cannot|could not|^E: /i.test(line) &&
      !/^W\d{4} |level=warn|"level":"warn"|\[WARNING/.test(line),
  );
  const shown = [errors, lines, log.split('\n')].find((each) => each.length > 0) ?? [];
  return lastLines(shown.map(withoutPrefix).join('\n'), count);
}

/** The cause that a rule finds in a log or an error. */
export function causeIn(log: string, host?: string): Problem | undefined {
  const lines = tellingLines(log).map((line) => line.slice(0, 4000));
  for (const rule of RULES) {
    const { when } = rule;
    if (typeof when === 'string') continue;
    const line = lines.findLast((each) => when.test(each));
    if (line !== undefined)
      return { ...problemFrom(rule, when.exec(line)?.slice(1) ?? [], host), evidence: lastLines(withoutPrefix(line)) };
  }
  return undefined;
}

/** The reason that a program gave for exiting, in its own words. */
export function exitReasonIn(log: string): string | undefined {
  for (const line of tellingLines(log).toReversed()) {
    const reason = FATAL.map((pattern) => pattern.exec(line)?.[1]).find((each) => each !== undefined);
    if (reason !== undefined) return lastLines(reason.replaceAll('\\"', '"').replace(/\.$/, ''))[0];
  }
  return undefined;
}

/** Why a program stopped. Its earlier errors count only if it gave no reason, or only that it gave up waiting. */
export function crashIn(log: string, host?: string): Pick<Problem, 'message' | 'next' | 'evidence'> | undefined {
  const reason = exitReasonIn(log);
  const isVague = reason === undefined || /deadline exceeded|timed out|leaderelection lost/i.test(reason);
  const cause = causeIn(isVague ? log : reason, host);
  return cause ?? (reason === undefined ? undefined : { message: `${reason}.`, evidence: evidenceIn(log, 3) });
}

export const UNKNOWN = 'The cause is unknown.';

/** `what` is a sentence without its full stop, such as "kubelet does not start". */
export function crashProblem(symptom: Omit<Problem, 'message'>, what: string, log: string): Problem {
  const cause = crashIn(log, symptom.host);
  if (!cause) return { ...symptom, message: `${what}. ${UNKNOWN}`, evidence: evidenceIn(log) };
  return {
    ...symptom,
    ...cause,
    code: symptom.code,
    message: `${what}: ${cause.message}`,
    next: cause.next ?? symptom.next,
  };
}
