import { Failure, Refusal, type Problem } from '../base/errors.js';
import { placeOf } from '../cluster/azure/place.js';
import type { Cluster } from '../cluster/cluster.js';
import { milliseconds } from '../cluster/fields.js';
import { settingsOf, type Settings } from '../cluster/settings.js';
import type { Outcome } from '../operations/index.js';
import type { ChangeOptions } from '../operations/types.js';
import { now, type StepInfo } from '../runner/events.js';
import { retrying } from '../runner/retry.js';
import { runSteps } from '../runner/run.js';
import { describeStep, type Reporter, type Step } from '../runner/step.js';
import { Group, type SignIn } from './client.js';
import { Deployment } from './deployment.js';
import { foundIn, type Found } from './plan.js';
import { siteOf, type Site } from './template/site.js';

export type AzureOptions = ChangeOptions & { signIn: SignIn; allowDataLoss?: boolean; backup?: boolean };

/** The SDK has already tried several times, and nobody is told of retries before the first step. */
const LOOK_RETRY_MS = 5000;

export const NOTHING: Outcome = { ok: true, interrupted: false, error: null, done: 0, total: 0, warnings: [] };

export function sum(earlier: Outcome, { done, total, warnings, ...latest }: Outcome): Outcome {
  return {
    ...latest,
    done: earlier.done + done,
    total: earlier.total + total,
    warnings: [...earlier.warnings, ...warnings],
  };
}

/** For work that changes nothing, whose failure is therefore a refusal. */
export async function refusing<T>(work: () => Promise<T> | T): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw error instanceof Failure ? new Refusal([error.problem]) : error;
  }
}

/** One command on one cluster's resources. */
export class Job {
  readonly settings: Settings;
  readonly site: Site;
  readonly group: Group;

  constructor(
    readonly cluster: Cluster,
    readonly options: AzureOptions,
  ) {
    this.settings = settingsOf(cluster);
    this.site = siteOf(this.settings);
    const { azure } = this.site;
    const client = { ...options.signIn, endpoint: azure.cloud?.resourceManager };
    this.group = new Group(placeOf(azure), client, options.signal);
  }

  notice(text: string): void {
    this.options.onEvent?.({ type: 'notice', time: now(), text });
  }

  /** The options for one of several changes, whose end is not the command's. */
  partOf(confirm: ChangeOptions['confirm']): ChangeOptions {
    const { signIn, onEvent, ...rest } = this.options;
    return { ...rest, confirm, onEvent: (event) => (event.type === 'result' ? undefined : onEvent?.(event)) };
  }

  look<T>(ask: () => Promise<T>): Promise<T> {
    const deadlineMs = Math.min(LOOK_RETRY_MS, milliseconds(this.settings.timeouts.retry));
    return refusing(() => retrying(ask, { deadlineMs, signal: this.options.signal }));
  }

  /** What is in the group, once no deployment of an earlier run is adding to it. */
  observe(): Promise<Found[]> {
    const earlier = new Deployment(this.group, this.site.name, this.options.signal);
    return this.look(async () => {
      await earlier.settle(() => this.notice(`Waiting for the deployment ${earlier.name} of an earlier run to end.`));
      return foundIn((await this.group.resources()) ?? []);
    });
  }

  async approve(steps: StepInfo[], warnings: Problem[] = []): Promise<void> {
    if (await this.options.confirm({ steps, problems: [], warnings, losses: [] })) return;
    throw new Refusal([{ code: 'declined', message: 'Nothing was changed.' }]);
  }

  async run(steps: Step<Reporter>[], concurrency = steps.length): Promise<Outcome> {
    if (steps.length === 0) return NOTHING;
    const { onEvent: emit = (): void => undefined, signal = new AbortController().signal } = this.options;
    emit({ type: 'plan', time: now(), steps: steps.map(describeStep) });
    const retryDeadlineMs = milliseconds(this.settings.timeouts.retry);
    const result = await runSteps(steps, {
      contextFor: (reporter) => reporter,
      emit,
      signal,
      concurrency,
      retryDeadlineMs,
    });
    return { ...result, warnings: [] };
  }
}
