import { Refusal, type Problem } from '../base/errors.js';
import type { Cluster } from '../cluster/cluster.js';
import { milliseconds } from '../cluster/fields.js';
import { imageSourceOf } from '../features/images/index.js';
import { podNetworkOf } from '../features/network/index.js';
import { isProbed } from '../observe/hosts.js';
import type { Intent } from '../planning/intent.js';
import type { Plan } from '../planning/plan.js';
import { now, type RunResult } from '../runner/events.js';
import { runSteps } from '../runner/run.js';
import { describeStep } from '../runner/step.js';
import { Locks } from './locks.js';
import { withSession, type Session } from './session.js';
import type { ChangeOptions, ConnectOptions, Preview } from './types.js';

export type Outcome = RunResult & { warnings: Problem[] };

/** Bringing the control plane back should take one round; more mean that it keeps failing. */
const MOST_ROUNDS = 4;
/** After a longer wait for an answer, the cluster is looked at again. */
const FRESH_MS = 2000;

function previewOf({ steps, refusedSteps, problems, warnings, losses, install }: Plan): Preview {
  return { steps: steps.map(describeStep), refusedSteps, problems, warnings, losses, ...(install && { install }) };
}

/** Observes and plans, and changes nothing. */
export function preview(cluster: Cluster, intent: Intent, options: ConnectOptions = {}): Promise<Preview> {
  return withSession(cluster, options, async (session) => {
    session.limitOf(intent);
    return previewOf(await session.plan(intent, await session.observeFor(intent)));
  });
}

/** Plans on hosts where no command of an earlier run is in flight, since what such a command does cannot be foreseen. */
async function settledPlan(session: Session, locks: Locks, intent: Intent): Promise<Plan> {
  const observed = await session.observeFor(intent);
  const probed = [...observed.hosts.values()].filter(isProbed);
  for (const { host, facts } of probed) if (locks.holds(host.name)) facts.lockHolder = undefined;
  const busy = probed.filter(({ host, facts }) => facts.busy && !locks.holds(host.name)).map(({ host }) => host.name);
  // A lock that was found held is asked for: that of a run that has just been killed is free a moment later.
  const contested = probed.filter(({ facts }) => facts.lockHolder !== undefined).map(({ host }) => host.name);
  if (busy.length + contested.length === 0) return session.plan(intent, observed);
  await locks.acquire([...new Set([...contested, ...busy])]);
  return settledPlan(session, locks, intent);
}

const signatureOf = ({ id, title, diff = '' }: Plan['steps'][number]): string => `${id}\n${title}\n${diff}`;

/** A plan that the user has approved, made while all of its hosts were locked. */
async function approvedPlan(
  session: Session,
  locks: Locks,
  intent: Intent,
  confirm: ChangeOptions['confirm'],
): Promise<Plan> {
  const approved = new Set<string>();
  for (;;) {
    const plan = await settledPlan(session, locks, intent);
    if (plan.problems.length > 0) throw new Refusal(plan.problems);
    if (plan.steps.length === 0) return plan;
    const asks = plan.steps.some((step) => !approved.has(signatureOf(step)));
    const askedAt = Date.now();
    if (asks && !(await confirm(previewOf(plan))))
      throw new Refusal([{ code: 'declined', message: 'Nothing was changed.' }]);
    for (const step of plan.steps) approved.add(signatureOf(step));
    const isFresh = Date.now() - askedAt < FRESH_MS;
    if (isFresh && plan.locks.every((host) => locks.holds(host))) return plan;
    await locks.acquire(plan.locks);
  }
}

async function execute(session: Session, locks: Locks, plan: Plan): Promise<RunResult> {
  const { access, concurrency, options } = session;
  const { settings, etcdRoutes } = plan;
  const emit = options.onEvent ?? ((): void => undefined);
  const store = imageSourceOf(session.localFiles).openStore(settings);
  const tools = {
    settings,
    access,
    store,
    etcdRoutes,
    networkAgent: podNetworkOf(settings).agent,
    kube: access.kube(plan.apiServers),
    writer: (host: string) => locks.writer(host),
  };
  emit({ type: 'plan', time: now(), steps: plan.steps.map(describeStep) });
  try {
    return await runSteps(plan.steps, {
      contextFor: (reporter) => ({ ...tools, ...reporter }),
      emit,
      concurrency: Math.max(concurrency, plan.together),
      signal: options.signal ?? new AbortController().signal,
      retryDeadlineMs: milliseconds(settings.timeouts.retry),
    });
  } finally {
    access.closeTunnels();
    await store.close();
  }
}

async function rounds(
  session: Session,
  locks: Locks,
  intent: Intent,
  confirm: ChangeOptions['confirm'],
): Promise<Outcome> {
  let outcome: Outcome = { ok: true, interrupted: false, error: null, done: 0, total: 0, warnings: [] };
  for (let round = 1; round <= MOST_ROUNDS; round += 1) {
    let plan: Plan;
    try {
      plan = await approvedPlan(session, locks, intent, confirm);
    } catch (error) {
      // Work has begun, so this is no longer a refusal with nothing changed.
      if (round === 1 || !(error instanceof Refusal)) throw error;
      return { ...outcome, ok: false, error: error.problems[0] ?? null };
    }
    if (plan.steps.length === 0) return { ...outcome, warnings: plan.warnings };
    const result = await execute(session, locks, plan);
    outcome = {
      ...result,
      done: outcome.done + result.done,
      total: outcome.total + result.total,
      warnings: plan.warnings,
    };
    if (!result.ok || !plan.continues) return outcome;
  }
  const error = {
    code: 'control-plane-unhealthy',
    message: 'The control plane comes up and goes down again.',
    next: 'Run kubewright status.',
  };
  return { ...outcome, ok: false, error };
}

/** Observes, plans, asks, locks and runs. Throws a Refusal when nothing was changed. */
export function change(cluster: Cluster, intent: Intent, options: ChangeOptions): Promise<Outcome> {
  return withSession(cluster, options, async (session) => {
    session.limitOf(intent);
    const locks = new Locks(session, intent.action);
    const outcome = await rounds(session, locks, intent, options.confirm).finally(() => locks.release());
    const { warnings, ...result } = outcome;
    options.onEvent?.({ type: 'result', time: now(), ...result });
    return outcome;
  });
}
