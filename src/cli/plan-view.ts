import type { Intent, Preview } from '../operations/types.js';
import type { StepInfo } from '../runner/events.js';
import { count, groupBy, someOf } from './format.js';
import { clean, oneLine, type Output } from './output.js';
import { renderProblems } from './problems.js';

/** Writes w1, w2, w3, w4 as w1..w4, so that a long list stays short without leaving any host out. */
function hostList(hosts: string[]): string {
  const runs: string[][] = [];
  const successor = (name: string): string =>
    name.replace(/\d+$/, (digits) => String(Number(digits) + 1).padStart(digits.length, '0'));
  for (const host of hosts) {
    const run = runs.at(-1);
    if (run && successor(run.at(-1) ?? '') === host) run.push(host);
    else runs.push([host]);
  }
  return runs.map((run) => (run.length > 5 ? `${run[0] ?? ''}..${run.at(-1) ?? ''}` : run.join(', '))).join(', ');
}

function hostsOf(steps: StepInfo[]): string[] {
  return [...new Set(steps.flatMap((step) => step.host ?? []))];
}

function diffLines(diff: string, { paint }: Output): string[] {
  return clean(diff)
    .trimEnd()
    .split('\n')
    .map((line) => {
      if (/^(\+\+\+ |--- |@@)/.test(line)) return paint('dim', line);
      if (line.startsWith('+')) return paint('green', line);
      return line.startsWith('-') ? paint('red', line) : line;
    });
}

/** One step, as it is done on any number of hosts. */
function renderAlike(steps: [StepInfo, ...StepInfo[]], output: Output): string[] {
  const { paint } = output;
  const [{ title, reason, restarts = [] }] = steps;
  const hosts = hostsOf(steps);
  const diffs = groupBy(
    steps.filter((step) => step.diff),
    (step) => step.diff ?? '',
  );
  return [
    `  ${paint('bold', oneLine(title))}  ${paint('cyan', oneLine(hostList(hosts)))}`.trimEnd(),
    `    ${oneLine(reason)}`,
    ...(restarts.length > 0 ? [`    ${paint('yellow', oneLine(`restarts ${restarts.join(', ')}`))}`] : []),
    ...diffs.flatMap((same) => [
      ...(same.length < steps.length ? [`    on ${oneLine(hostList(hostsOf(same)))}:`] : []),
      ...diffLines(same[0].diff ?? '', output).map((line) => `      ${line}`),
    ]),
  ];
}

const isDownload = (step: StepInfo): boolean => step.phase === 'download';

/** Downloads share their reason, so it is given once. */
function renderDownloads(steps: StepInfo[], { paint }: Output): string[] {
  return groupBy(steps, (step) => step.reason).flatMap((alike) => [
    ...new Set(alike.map(({ title }) => `  ${paint('bold', oneLine(title))}`)),
    `    ${oneLine(alike[0].reason)}`,
  ]);
}

function renderPhase(steps: [StepInfo, ...StepInfo[]], output: Output): string[] {
  const likeness = (step: StepInfo): string =>
    JSON.stringify([step.host === null, step.title, step.reason, step.restarts]);
  const lines = isDownload(steps[0])
    ? renderDownloads(steps, output)
    : groupBy(steps, likeness).flatMap((alike) => renderAlike(alike, output));
  return [output.paint('dim', oneLine(steps[0].phase)), ...lines, ''];
}

const MOST_LOSSES_SHOWN = 20;
const NOUNS = { pod: 'The pod ', emptyDir: 'The pod ', volume: 'The volume ', object: '', api: '' };

/** Pods and volumes are all named, since the user agrees to lose them. */
function renderLosses(losses: Preview['losses'], { paint }: Output): string[] {
  const lines = groupBy(losses, ({ kind }) => kind).flatMap((alike) => {
    const shown = alike[0].kind === 'emptyDir' ? alike.slice(0, MOST_LOSSES_SHOWN) : alike;
    const rest = alike.length - shown.length;
    return [
      ...shown.map(({ kind, name, host, fate }) => `${NOUNS[kind]}${name}${host ? ` on ${host}` : ''} ${fate}.`),
      ...(rest > 0 ? [`So do ${count(rest, 'more pod')}; -o json lists them.`] : []),
    ];
  });
  return [paint('dim', 'losses'), ...lines.map((line) => `  ${paint('yellow', oneLine(line))}`)];
}

export function renderPlan(name: string, preview: Preview, output: Output): string[] {
  const { warnings, problems, losses, refusedSteps = [] } = preview;
  const steps = problems.length > 0 ? refusedSteps : preview.steps;
  // A download stands in the plan just before the step that needs it, but waits for nothing and so starts first.
  const inOrder = [...steps.filter(isDownload), ...steps.filter((step) => !isDownload(step))];
  const lines = groupBy(inOrder, (step) => step.phase).flatMap((phase) => renderPhase(phase, output));
  if (steps.length > 0 && losses.length > 0) lines.push(...renderLosses(losses, output), '');
  if (warnings.length > 0) lines.push(...renderProblems(warnings, output, { warning: true }), '');
  const hosts = hostsOf(steps).length;
  if (steps.length > 0) {
    lines.push(
      `${problems.length > 0 ? 'Refused plan' : 'Plan'} for ${name}: ${count(steps.length, 'step')}${hosts > 0 ? ` on ${count(hosts, 'host')}` : ''}.`,
    );
  } else if (problems.length === 0) {
    lines.push(`Nothing to do for ${name}.`);
  }
  return lines;
}

export function questionFor(name: string, intent: Intent, steps: StepInfo[]): string {
  if (intent.action === 'remove') return `Remove ${someOf(intent.hosts, 50)} from the cluster ${name}?`;
  if (intent.action === 'backup') return `Back the cluster ${name} up to ${intent.to ?? 'the state folder'}?`;
  if (intent.action === 'restore')
    return `Restore the cluster ${name} from ${intent.file}? Changes made since then are lost.`;
  if (intent.action === 'recover')
    return `Recover the cluster ${name} without ${someOf(intent.lost, 50) || 'its lost members'}? Writes that reached only them are lost.`;
  if (intent.action === 'renew-certs')
    return `Renew the certificates on ${hostList(hostsOf(steps))} of the cluster ${name}?`;
  const wipe = intent.wipeEtcd ? ', and delete its data from etcd' : '';
  if (intent.action === 'apply') return `Apply ${count(steps.length, 'step')} to the cluster ${name}${wipe}?`;
  const limit = intent.limit === undefined ? '' : `, limited to ${intent.limit}`;
  return `Reset the cluster ${name}${limit}${wipe}? This changes ${hostList(hostsOf(steps)) || 'no host'} and cannot be undone.`;
}
