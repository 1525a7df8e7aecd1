import { readFile } from 'node:fs/promises';
import { packageFile } from '../base/paths.js';
import type { RunEvent } from '../runner/events.js';
import { markup, Markup } from './markup.js';
import { eventsByStep, type Run } from './read.js';
import type { StepRecord } from './timeline.js';
import { problemText, transcript } from './transcript.js';

type Started = StepRecord & { start: number };

interface Layout {
  run: Run;
  start: number;
  span: number;
  critical: Set<StepRecord>;
  /** Step ids may hold anything, so links use numbers. */
  anchors: Map<string, string>;
}

function seconds(ms: number): string {
  return `${(ms / 1000).toFixed(1)}s`;
}

function percent(part: number, whole: number): string {
  return `${((100 * part) / Math.max(1, whole)).toFixed(3)}%`;
}

function stateOf(step: StepRecord): string {
  if (step.state === 'pending') return 'not started';
  return step.end === undefined ? 'unfinished' : step.state;
}

function lengthOf(step: StepRecord, { run }: Layout): number {
  return step.start === undefined ? 0 : run.timeline.endOf(step) - step.start;
}

function link(id: string, { anchors }: Layout): Markup {
  return markup`<a href="#${anchors.get(id) ?? ''}">${id}</a> `;
}

function axis({ span }: Layout): Markup {
  const magnitude = 10 ** Math.floor(Math.log10(span / 10));
  const interval = magnitude * ([1, 2, 5].find((factor) => span / (factor * magnitude) <= 10) ?? 10);
  const ticks = Array.from({ length: Math.ceil((0.97 * span) / interval) }, (_, index) => index * interval);
  return markup`<div class="host axis"><div></div><div class="lane">${ticks.map(
    (tick) => markup`<span style="left:${percent(tick, span)}">${tick / 1000}s</span>`,
  )}</div></div>`;
}

function bar(step: Started, layout: Layout): Markup {
  const { id, title } = step.info;
  const length = lengthOf(step, layout);
  const classes = `bar ${stateOf(step)}${layout.critical.has(step) ? ' critical' : ''}`;
  const place = `left:${percent(step.start - layout.start, layout.span)};width:${percent(length, layout.span)}`;
  const retries = step.retries.map(({ time }) => markup`<i style="left:${percent(time - step.start, length)}"></i>`);
  const hint = `${title}: ${stateOf(step)}, ${seconds(length)}`;
  return markup`<a class="${classes}" style="${place}" href="#${layout.anchors.get(id) ?? ''}" title="${hint}">${retries}<span>${title}</span></a>`;
}

/** A host gets as many lanes as it had steps running at once. The cluster's own steps come first. */
function hostRows(layout: Layout): Markup[] {
  const { timeline } = layout.run;
  const hosts = new Map<string | null, Started[][]>([...timeline.steps.values()].map(({ info }) => [info.host, []]));
  for (const step of timeline.started()) {
    const lanes = hosts.get(step.info.host) ?? [];
    const free = lanes.find((lane) => timeline.endOf(lane.at(-1) ?? step) <= step.start);
    if (free) free.push(step);
    else lanes.push([step]);
  }
  const clusterFirst = [...hosts].sort(([left], [right]) => Number(right === null) - Number(left === null));
  return clusterFirst.map(
    ([host, lanes]) =>
      markup`<div class="host"><div class="name">${host ?? 'cluster'}</div><div>${lanes.map(
        (lane) => markup`<div class="lane">${lane.map((step) => bar(step, layout))}</div>`,
      )}</div></div>\n`,
  );
}

function panel(step: StepRecord, events: RunEvent[], layout: Layout): Markup {
  const { id, host, title, reason, after, diff, restarts = [] } = step.info;
  return markup`<section class="panel" id="${layout.anchors.get(id) ?? ''}">
<a class="close" href="#closed">Close</a>
<h2>${host ?? 'cluster'}: ${title} <small>${stateOf(step)}, ${seconds(lengthOf(step, layout))}</small></h2>
<p>${reason}${restarts.length > 0 ? ` (restarts ${restarts.join(', ')})` : ''}</p>
${after.length > 0 ? markup`<p>After ${after.map((earlier) => link(earlier, layout))}</p>` : ''}
<pre>${transcript(events, layout.run.time).join('\n') || 'No log.'}</pre>
${diff ? markup`<pre>${diff}</pre>` : ''}
</section>\n`;
}

function stepTable(heading: string, steps: StepRecord[], layout: Layout): Markup {
  if (steps.length === 0) return markup``;
  const rows = steps.map((step) => {
    const retries = step.retries.length > 0 ? `, retried ${step.retries.length}×` : '';
    return markup`<tr><td>${link(step.info.id, layout)}</td><td>${step.info.title}</td><td>${stateOf(step)}${retries}</td><td>${seconds(lengthOf(step, layout))}</td></tr>`;
  });
  return markup`<div><h2>${heading}</h2><table>${rows}</table></div>`;
}

function messages(layout: Layout): Markup[] {
  const { events, result } = layout.run;
  const notices = events.flatMap((event) =>
    event.type === 'notice' ? markup`<p class="notice">${event.text}</p>` : [],
  );
  if (!result?.error) return notices;
  const step = result.error.step === undefined ? '' : link(result.error.step, layout);
  return [markup`<pre class="error">${step}${problemText(result.error)}</pre>`, ...notices];
}

/** One page that needs no script and no other file. */
export async function renderPage(run: Run): Promise<string> {
  const style = new Markup(await readFile(packageFile('assets/runs/page.css'), 'utf8'));
  const { timeline } = run;
  const steps = [...timeline.steps.values()];
  const start = Date.parse(run.time);
  const layout: Layout = {
    run,
    start,
    span: Math.max(100, timeline.last - start),
    critical: new Set(timeline.criticalPath()),
    anchors: new Map(steps.map((step, index) => [step.info.id, `step-${index}`])),
  };
  const logs = eventsByStep(run);
  const troubled = steps.filter(
    (step) => step.start !== undefined && (step.state !== 'done' || step.retries.length > 0),
  );
  const left = steps.filter((step) => step.start === undefined);
  const title = `${run.intent.action} ${run.cluster}`;

  return markup`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${title} · Kubewright</title>
<style>${style}</style>
</head>
<body>
<h1>${title} <span class="outcome ${run.outcome}">${run.outcome}</span></h1>
<p class="facts">${timeline.done} of ${steps.length} steps done in ${seconds(run.seconds * 1000)} · ${run.time} · run ${run.id}</p>
${messages(layout)}
<p class="legend"><b class="done"></b>done <b class="done critical"></b>critical path <b class="retry"></b>retry
<b class="failed"></b>failed <b class="unfinished"></b>unfinished · Click a step for its log.</p>
<main>${axis(layout)}${hostRows(layout)}</main>
<div class="tables">
${stepTable('Critical path', [...layout.critical], layout)}
${stepTable('Failures and retries', troubled, layout)}
${stepTable('Not run', left, layout)}
</div>
${steps.map((step) => panel(step, logs.get(step.info.id) ?? [], layout))}
</body>
</html>
`.text;
}
