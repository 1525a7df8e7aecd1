import { setTimeout as delay } from 'node:timers/promises';
import type { DeploymentOperation } from '@azure/arm-resources';
import { Failure } from '../base/errors.js';
import { causesIn, type Cause } from './causes.js';
import type { Group } from './client.js';
import { failureOf } from './failure.js';
import { keyOf, kindOf, type Named } from './resource.js';

const FIRST_PAUSE_MS = 50;
/** Azure counts requests, and a resource takes from seconds to minutes. */
const LONGEST_PAUSE_MS = 5000;
const LONGEST_DEPLOYMENT_MS = 2 * 3_600_000;
const DEEPEST_NESTING = 10;
const DEPLOYMENT_ID = /\/resourceGroups\/([^/]+)\/providers\/Microsoft\.Resources\/deployments\/([^/]+)$/i;

interface Sighting {
  /** Undefined if there is no such deployment. */
  state?: string;
  error?: unknown;
  operations: DeploymentOperation[];
}

const hasEnded = (state?: string): boolean => ['Succeeded', 'Failed', 'Canceled', undefined].includes(state);
const hasFailed = ({ properties }: DeploymentOperation): boolean => properties?.provisioningState === 'Failed';

function isAbout({ properties }: DeploymentOperation, resource: Named): boolean {
  const { resourceType, resourceName: name = '' } = properties?.targetResource ?? {};
  const kind = kindOf(resourceType);
  return kind !== undefined && keyOf({ kind, name }) === keyOf(resource);
}

/** A cluster's deployment. Azure runs one of a name at a time, which keeps two workstations apart. */
export class Deployment {
  readonly name: string;
  private next?: Promise<Sighting>;
  private pauseMs = FIRST_PAUSE_MS;
  private readonly deadline = Date.now() + LONGEST_DEPLOYMENT_MS;

  constructor(
    private readonly group: Group,
    cluster: string,
    private readonly signal?: AbortSignal,
  ) {
    this.name = `kubewright-${cluster}`;
  }

  /** Waits for one that an earlier run left behind. Its outcome shows in the resources. */
  async settle(onWait: () => void): Promise<void> {
    if (hasEnded((await this.group.deployment(this.name))?.properties?.provisioningState)) return;
    onWait();
    while (!hasEnded((await this.look()).state));
  }

  async awaitResource(resource: Named, onState: (state: string) => void): Promise<void> {
    for (;;) {
      const sighting = await this.look();
      const own = sighting.operations.filter((operation) => isAbout(operation, resource));
      if (own.some(hasFailed)) throw failureOf(await this.causesOf(own), { final: true });
      const state = own[0]?.properties?.provisioningState;
      if (state === 'Succeeded' || sighting.state === 'Succeeded') return;
      if (hasEnded(sighting.state)) throw await this.failureIn(sighting);
      onState(state?.toLowerCase() ?? 'queued');
    }
  }

  async awaitEnd(): Promise<void> {
    let sighting = await this.look();
    while (!hasEnded(sighting.state)) sighting = await this.look();
    if (sighting.state !== 'Succeeded') throw await this.failureIn(sighting);
  }

  /** All who wait share one request. */
  private look(): Promise<Sighting> {
    this.next ??= this.poll().finally(() => (this.next = undefined));
    return this.next;
  }

  private async poll(): Promise<Sighting> {
    if (Date.now() > this.deadline) {
      const next = 'Look at it in the Azure portal and cancel it, then run the same command.';
      throw new Failure({ code: 'azure-busy', message: `The deployment ${this.name} does not end.`, next });
    }
    await delay(this.pauseMs, undefined, { signal: this.signal });
    this.pauseMs = Math.min(this.pauseMs * 1.3, LONGEST_PAUSE_MS);
    // In this order, the operations of a deployment that has ended are complete.
    const { provisioningState: state, error } = (await this.group.deployment(this.name))?.properties ?? {};
    return { state, error, operations: await this.group.operations(this.name) };
  }

  private async failureIn({ state = 'deleted', error, operations }: Sighting): Promise<Failure> {
    const found = await this.causesOf(operations);
    const causes = found.length > 0 ? found : await this.followed(causesIn(error), 0);
    const silent = { code: state, message: `The deployment ${this.name} ended as ${state.toLowerCase()}.` };
    return failureOf(causes.length > 0 ? causes : [silent], { final: true });
  }

  private async causesOf(operations: DeploymentOperation[], depth = 0): Promise<Cause[]> {
    const causes = operations.filter(hasFailed).flatMap(({ properties = {} }) => {
      const { statusMessage, statusCode = 'Failed', targetResource: { id: resource } = {} } = properties;
      const found = causesIn(statusMessage, resource);
      return found.length > 0 ? found : [{ code: statusCode, message: 'Azure gave no reason.', resource }];
    });
    return this.followed(causes, depth);
  }

  /** A nested deployment's own operations name the resource that failed in it. */
  private async followed(causes: Cause[], depth: number): Promise<Cause[]> {
    const leaves: Cause[] = [];
    for (const resource of new Set(causes.map((cause) => cause.resource))) {
      const [, group, name] = DEPLOYMENT_ID.exec(resource ?? '') ?? [];
      const isNested = name !== undefined && name !== this.name && depth < DEEPEST_NESTING;
      const inner = isNested ? await this.causesOf(await this.group.operations(name, group), depth + 1) : [];
      leaves.push(...(inner.length > 0 ? inner : causes.filter((cause) => cause.resource === resource)));
    }
    return leaves;
  }
}
