import { Failure, Refusal } from '../base/errors.js';
import { lastLines } from '../base/shell.js';
import type { Cluster } from '../cluster/cluster.js';
import { milliseconds } from '../cluster/fields.js';
import { planInputs } from '../flows/plan-inputs.js';
import { foreignCluster } from '../planning/safety/ownership.js';
import { now, type RunResult } from '../runner/events.js';
import { runSteps } from '../runner/run.js';
import { describeStep, type Reporter, type Step } from '../runner/step.js';
import { Locks } from './locks.js';
import { withSession } from './session.js';
import type { ConnectOptions } from './types.js';

export interface HostScript {
  name: string;
  title: string;
  /** Bash, run as root. It may run twice, and must print no secret. */
  script: string;
  limit?: string;
}

/** Runs one script on each host, under the hosts' locks. Refuses if one is unreachable or another cluster's. */
export function runOnHosts(cluster: Cluster, task: HostScript, options: ConnectOptions): Promise<RunResult> {
  return withSession(cluster, options, async (session) => {
    const limit = session.limitOf({ action: 'apply', limit: task.limit });
    const inputs = planInputs(
      cluster,
      await session.observe({ action: 'apply' }, limit),
      session.localFiles,
      undefined,
    );
    const isChosen = (name: string): boolean => limit?.has(name) ?? true;
    const machines = inputs.machines.filter(({ name }) => isChosen(name));
    const problems = [
      ...inputs.hosts.flatMap(({ host, problem }) => (problem && isChosen(host.name) ? problem : [])),
      ...machines.flatMap((machine) => foreignCluster(inputs, machine) ?? []),
    ];
    if (problems.length > 0) throw new Refusal(problems);

    const locks = new Locks(session, task.name);
    const steps = machines.map(({ name: host }): Step<Reporter> => ({
      id: `${host}/${task.name}`,
      host,
      title: task.title,
      reason: 'asked for',
      phase: 'Prepare',
      after: [],
      async run({ log }) {
        const { status, stdout, stderr } = await locks.writer(host).job(`set -eo pipefail\n${task.script}`);
        log(stdout + stderr);
        if (status === 0) return;
        const evidence = lastLines(stderr || stdout);
        const message = `${task.name} failed: ${evidence.at(-1) ?? `exit status ${status}`}`;
        throw new Failure({ code: 'preparation-failed', host, message, evidence, next: 'Fix it, and try again.' });
      },
    }));
    const emit = options.onEvent ?? ((): void => undefined);
    try {
      await locks.acquire(machines.map(({ name }) => name));
      emit({ type: 'plan', time: now(), steps: steps.map(describeStep) });
      return await runSteps(steps, {
        contextFor: (reporter) => reporter,
        emit,
        concurrency: session.concurrency,
        signal: options.signal ?? new AbortController().signal,
        retryDeadlineMs: milliseconds(inputs.settings.timeouts.retry),
      });
    } finally {
      await locks.release();
    }
  });
}
