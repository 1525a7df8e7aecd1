import { writeFile } from 'node:fs/promises';
import { messageOf, Refusal } from '../base/errors.js';
import { renderPage } from '../runs/page.js';
import { eventsByStep, findRun, listRuns, type Run } from '../runs/read.js';
import { transcript } from '../runs/transcript.js';
import { count, duration, table } from './format.js';
import type { OutputFlags } from './options.js';
import { clean, oneLine, stderr, stdout } from './output.js';
import { renderProblems } from './problems.js';
import { renderFailure, renderPhases } from './summary.js';

export async function printRuns(flags: OutputFlags): Promise<void> {
  const { runs, warnings } = await listRuns();
  if (flags.output === 'json') {
    stdout.json({ runs, warnings });
    return;
  }
  const rows = runs.map(({ id, cluster, intent, outcome, result, seconds }) =>
    [
      id,
      cluster,
      intent.action,
      outcome,
      result ? `${result.done}/${result.total}` : '-',
      duration(seconds * 1000),
    ].map(oneLine),
  );
  stdout.print(
    rows.length > 0 ? table([['ID', 'CLUSTER', 'COMMAND', 'OUTCOME', 'STEPS', 'TIME'], ...rows]) : 'No runs yet.',
  );
  stderr.print(renderProblems(warnings, stderr, { warning: true }));
}

function renderRun(run: Run): string[] {
  const { timeline, result } = run;
  const logs = eventsByStep(run);
  const critical = timeline.criticalPath().map((step) => step.info.id);
  const steps = timeline
    .started()
    .flatMap(({ info }) => [
      stdout.paint('bold', oneLine(`${info.host ?? 'cluster'}: ${info.title}`)),
      ...transcript(logs.get(info.id) ?? [], run.time).map(clean),
    ]);
  const sections = [
    [oneLine(`Run ${run.id}: ${run.intent.action} ${run.cluster}, ${run.outcome}, ${duration(run.seconds * 1000)}`)],
    steps,
    run.events.flatMap((event) => (event.type === 'notice' ? clean(event.text) : [])),
    renderPhases(timeline, stdout),
    critical.length > 0 ? [oneLine(`Critical path: ${critical.join(' → ')}`)] : [],
    result && !result.ok ? renderFailure(result, timeline, stdout) : [],
    result ? [] : [`The run was killed or is still going; ${timeline.done} of ${timeline.steps.size} steps are done.`],
    run.unreadLines > 0 ? [`${count(run.unreadLines, 'line')} of the log could not be read.`] : [],
    [`Log: ${run.path}`],
  ];
  return sections.filter((lines) => lines.length > 0).flatMap((lines, index) => (index > 0 ? ['', ...lines] : lines));
}

async function writePage(run: Run, file: string): Promise<void> {
  const page = await renderPage(run);
  try {
    await writeFile(file, page, { mode: 0o600 });
  } catch (error) {
    const message = `The page cannot be written: ${messageOf(error)}.`;
    throw new Refusal([{ code: 'file-unwritable', message, file, next: 'Choose another path after --html.' }]);
  }
}

export async function printRun(id: string | undefined, flags: OutputFlags & { html?: string }): Promise<void> {
  const run = await findRun(id);
  if (flags.html !== undefined) await writePage(run, flags.html);
  if (flags.output === 'json') {
    const { timeline, ...rest } = run;
    stdout.json({ ...rest, criticalPath: timeline.criticalPath().map((step) => step.info.id) });
  } else {
    stdout.print(flags.html === undefined ? renderRun(run) : `Wrote ${flags.html}.`);
  }
}
