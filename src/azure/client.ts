import {
  ResourceManagementClient,
  type DeploymentExtended,
  type DeploymentOperation,
  type GenericResourceExpanded,
  type ResourceManagementClientOptionalParams,
} from '@azure/arm-resources';
import type { TokenCredential } from '@azure/identity';
import { Failure, messageOf } from '../base/errors.js';
import { isMapping } from '../base/merge.js';
import { lastLines } from '../base/shell.js';
import type { Place } from '../cluster/azure/place.js';
import { causesIn } from './causes.js';
import { failureOf } from './failure.js';
import { KINDS, typeOf, type Named } from './resource.js';

export interface SignIn extends Pick<ResourceManagementClientOptionalParams, 'tlsOptions' | 'retryOptions'> {
  credential: TokenCredential;
}

interface RestError extends Error {
  statusCode?: number;
  response?: { bodyAsText?: string | null };
}

const isRestError = (error: unknown): error is RestError => error instanceof Error && error.name === 'RestError';

/** A credential whose failure says what to do. */
function explained(credential: TokenCredential): TokenCredential {
  return {
    getToken: (scopes, options) =>
      credential.getToken(scopes, options).catch((error: unknown) => {
        if (options?.abortSignal?.aborted) throw error;
        const next = 'Run `az login`, or set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET.';
        const problem = { code: 'azure-sign-in', message: 'Signing in to Azure failed.', next };
        throw new Failure({ ...problem, evidence: lastLines(messageOf(error)) }, { cause: error });
      }),
  };
}

function translated(error: unknown, resource?: string): unknown {
  if (!isRestError(error)) return error;
  const { statusCode, response, message } = error;
  const causes = causesIn(response?.bodyAsText, resource);
  if (statusCode === 429) return failureOf([{ code: 'TooManyRequests', message: causes[0]?.message ?? message }]);
  if (causes.length > 0) return failureOf(causes);
  if (statusCode !== undefined && statusCode < 500) return failureOf([{ code: `status ${statusCode}`, message }]);
  const problem = {
    code: 'azure-unreachable',
    message: `Resource Manager does not answer: ${statusCode === undefined ? message : `status ${statusCode}`}.`,
    next: 'Check the network, HTTPS_PROXY and azure.cloud.resourceManager, then run the same command.',
  };
  return new Failure(problem, { transient: !/certificate/i.test(message), cause: error });
}

async function all<T>(pages: AsyncIterable<T>): Promise<T[]> {
  const items: T[] = [];
  for await (const item of pages) items.push(item);
  return items;
}

/** One resource group, through the SDK, which follows pages and waits out throttling. Azure's errors become Failures. */
export class Group {
  private readonly sdk: ResourceManagementClient;
  private readonly options: { abortSignal?: AbortSignal };

  constructor(
    readonly place: Place,
    { credential, ...client }: SignIn & { endpoint?: string },
    signal?: AbortSignal,
  ) {
    const endpoint = client.endpoint?.replace(/\/$/, '');
    const options = { retryOptions: { maxRetries: 6 }, ...client, endpoint };
    this.sdk = new ResourceManagementClient(explained(credential), place.subscription, options);
    this.options = { abortSignal: signal };
  }

  /** Undefined if the group does not exist. */
  resources(): Promise<GenericResourceExpanded[] | undefined> {
    const options = { ...this.options, expand: 'provisioningState' };
    return this.ifThere(all(this.sdk.resources.listByResourceGroup(this.place.resourceGroup, options)));
  }

  properties(resource: Named, group?: string): Promise<unknown> {
    const request = this.sdk.resources.getById(
      this.idOf(resource, group),
      KINDS[resource.kind].apiVersion,
      this.options,
    );
    return this.ifThere(request.then(({ properties }) => properties));
  }

  async create(tags?: Record<string, string>): Promise<void> {
    const { resourceGroup, location } = this.place;
    // A second PUT would replace the tags of a group that someone has made in the meantime.
    if (await this.ifThere(this.sdk.resourceGroups.get(resourceGroup, this.options))) return;
    await this.ask(this.sdk.resourceGroups.createOrUpdate(resourceGroup, { location, tags }, this.options));
  }

  deployment(name: string): Promise<DeploymentExtended | undefined> {
    return this.ifThere(this.sdk.deployments.get(this.place.resourceGroup, name, this.options));
  }

  async operations(deployment: string, group = this.place.resourceGroup): Promise<DeploymentOperation[]> {
    return (await this.ifThere(all(this.sdk.deploymentOperations.list(group, deployment, this.options)))) ?? [];
  }

  /** Returns once Azure has taken the template. Incremental mode leaves alone what it does not list. */
  async startDeployment(name: string, template: Record<string, unknown>): Promise<void> {
    const statuses: number[] = [];
    const options = { ...this.options, onResponse: ({ status }: { status: number }) => void statuses.push(status) };
    const deployment = { properties: { mode: 'Incremental', template } } as const;
    await this.sdk.deployments
      .beginCreateOrUpdate(this.place.resourceGroup, name, deployment, options)
      .catch((error: unknown) => {
        // The SDK polls once before it returns. A failure found that way is read in full from the operations.
        if (!statuses.some((status) => status < 300)) throw translated(error);
      });
  }

  async delete(resource: Named): Promise<void> {
    // Of an operation that fails, the SDK's error keeps only the outermost message.
    const bodies: unknown[] = [];
    const onResponse = ({ bodyAsText }: { bodyAsText?: string | null }): void => void bodies.push(bodyAsText);
    const options = { ...this.options, onResponse, updateIntervalInMs: 500 };
    const request = this.sdk.resources
      .beginDeleteByIdAndWait(this.idOf(resource), KINDS[resource.kind].apiVersion, options)
      .catch((error: unknown) => {
        const causes =
          isRestError(error) || this.options.abortSignal?.aborted ? [] : causesIn(bodies.at(-1), resource.name);
        throw causes.length > 0 ? failureOf(causes) : error;
      });
    await this.ifThere(request, resource.name);
  }

  private idOf({ kind, name }: Named, group = this.place.resourceGroup): string {
    const parent = `subscriptions/${this.place.subscription}/resourceGroups/${encodeURIComponent(group)}`;
    return `${parent}/providers/${typeOf(kind)}/${encodeURIComponent(name)}`;
  }

  private ask<T>(request: Promise<T>): Promise<T> {
    return request.catch((error: unknown) => {
      throw translated(error);
    });
  }

  private ifThere<T>(request: Promise<T>, resource?: string): Promise<T | undefined> {
    return request.catch((error: unknown) => {
      const isMissing = isRestError(error) && error.statusCode === 404;
      if (isMissing && !(isMapping(error) && error.code === 'SubscriptionNotFound')) return undefined;
      throw translated(error, resource);
    });
  }
}
