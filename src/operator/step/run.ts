import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { problemOf, Refusal, type Problem } from '../../base/errors.js';
import { stateDirectory } from '../../base/paths.js';
import { readSource, refusal } from '../../formats/source.js';
import { Kube } from '../../kube/client.js';
import type { RunEvent } from '../../runner/events.js';
import { ManagementConnection } from '../client/connection.js';
import { credentialsFrom } from '../client/credentials.js';
import { timestamp } from '../controller/objects.js';
import { FILES, parseFrozen, type Frozen, type Step } from '../job/frozen.js';
import { bounded, boundedList, clipped, describeProblem, ENDING, leading, type Report } from '../job/report.js';
import type { StepResult } from '../resources/schema.js';
import type { Log } from '../settings.js';
import { INTERRUPTED, NEED_THE_CLUSTER, perform } from './actions.js';
import { knownHostsFile, readInputs, type Places } from './inputs.js';
import { Link } from './link.js';
import { Progress } from './progress.js';

export interface StepRequest {
  name: string;
  /** The folder of the frozen inputs. */
  inputs: string;
  /** The file for the termination message. */
  ending: string;
  kubeconfig?: string;
  log: Log;
  signal: AbortSignal;
}

interface Setting extends Places, Pick<StepRequest, 'log' | 'signal'> {
  frozen: Frozen;
  report: Report;
  onEvent: (event: RunEvent) => void;
}

type Outcome = Pick<StepResult, 'status' | 'message' | 'error' | 'warnings'>;

function backupPasswordIn(inputs: string): string | undefined {
  const file = join(inputs, FILES.backupPassword);
  return existsSync(file) ? readFileSync(file, 'utf8').replace(/\r?\n$/, '') : undefined;
}

async function act({ name, args }: NonNullable<Step['builtIn']>, setting: Setting): Promise<Outcome> {
  const { frozen, report, log, signal, onEvent } = setting;
  if (report.kubeconfig === null && NEED_THE_CLUSTER.includes(name))
    return { status: 'Skipped', message: 'It needs the cluster, which the reset has removed.' };
  const inputs = await readInputs(frozen, args, setting);
  for (const ignored of inputs.ignored) log(`Ignored ${ignored.name}: ${ignored.reason}`);
  const options = { signal, onEvent, concurrency: args.forks, backupPassword: backupPasswordIn(setting.inputs) };
  const done = await perform(name, {
    ...inputs,
    args,
    options,
    report,
    log,
    backupPath: join(stateDirectory(), `${frozen.operation}-${timestamp().replaceAll(/[-:]/g, '')}.backup`),
  });
  const warnings = [...(done.warnings ?? [])];
  if (!frozen.claimName && existsSync(join(stateDirectory(), 'snapshots'))) {
    const message = 'What was saved of etcd is lost with the pod.';
    warnings.push({ code: 'no-backup-claim', message, next: "Set the Cluster's spec.backup.claimName." });
  }
  return { status: 'Succeeded', message: clipped(done.message), warnings: boundedList(warnings) };
}

/** Speaks of the ConfigMap's keys, not of the pod's paths. */
function forUser(problem: Problem, { cluster }: Frozen): Problem {
  const keys = `If the host was reinstalled, take its line out of the host keys' ConfigMap of ${cluster}.`;
  return {
    ...problem,
    file: problem.file && basename(problem.file),
    next: problem.code === 'host-key-changed' ? keys : problem.next,
  };
}

function failure(error: unknown, frozen: Frozen, { signal, log }: StepRequest): Outcome {
  const thrown = error instanceof Refusal ? error.problems : [problemOf(error)];
  const problems = signal.aborted ? [INTERRUPTED] : thrown.map((problem) => forUser(problem, frozen));
  for (const problem of problems)
    for (const line of [`${problem.code}: ${describeProblem(problem)}`, ...(problem.evidence ?? []), problem.next])
      if (line) log(line);
  return { status: 'Failed', error: leading(problems) ?? bounded(problemOf(error)) };
}

async function reported(step: Step, frozen: Frozen, request: StepRequest, scratch: string): Promise<Outcome> {
  const { name, log, signal, inputs } = request;
  if (!step.builtIn) throw refusal({ code: 'usage', message: `${name} is not a built-in step.` });
  const connection = new ManagementConnection(await credentialsFrom(request.kubeconfig));
  try {
    const link = new Link(new Kube([connection]), frozen, knownHostsFile(scratch), log);
    const report = await link.open(signal);
    const progress = new Progress(log);
    const startTime = timestamp();
    const onEvent = (event: RunEvent): void => {
      progress.add(event);
      if (event.type !== 'step') return;
      report.steps[name] = { status: 'Running', startTime, ...progress.current };
      link.changed.ring();
    };
    const stop = new AbortController();
    const sending = link.keepSending(report, stop.signal);
    const outcome = await act(step.builtIn, { frozen, report, inputs, scratch, log, signal, onEvent }).catch(
      (error: unknown) => failure(error, frozen, request),
    );
    stop.abort();
    await sending;
    report.steps[name] = { ...outcome, startTime, endTime: timestamp(), progress: progress.current.progress };
    await link.sendLast(report);
    return outcome;
  } finally {
    connection.close();
  }
}

/** Runs one built-in step of an operation, in its container. Gives whether the pod may go on. */
export async function runStep(request: StepRequest): Promise<boolean> {
  const frozen = parseFrozen((await readSource(join(request.inputs, FILES.plan))).text);
  const step = frozen.steps.find(({ name }) => name === request.name);
  if (!step) throw refusal({ code: 'usage', message: `The operation has no step ${request.name}.` });
  const scratch = mkdtempSync(join(tmpdir(), 'kubewright-step-'));
  const { status, message, error } = await reported(step, frozen, request, scratch)
    .catch((thrown: unknown) => failure(thrown, frozen, request))
    .finally(() => rmSync(scratch, { recursive: true, force: true }));
  request.log(`${step.title}: ${status}${message ? `. ${message}` : ''}`);
  // An interrupted step leaves no ending, so that what interrupted it counts as the cause.
  if (error?.code === INTERRUPTED.code) return false;
  writeFileSync(request.ending, error ? `${ENDING} 1\n${describeProblem(error)}\n` : `${ENDING} 0\n`);
  return !error || step.onFailure === 'Warn';
}
