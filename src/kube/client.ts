import { isTransient } from '../runner/retry.js';
import { attempt, Failure } from '../base/errors.js';
import { isMapping } from '../base/merge.js';
import type { HttpConnection, Reply, Request } from './connection.js';
import type { KubeObject } from './objects.js';

export type Query = Record<string, string | undefined>;

export const METADATA_ONLY = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';

const PAGE_SIZE = '500';
const MANAGER = 'kubewright';

/** A create also gets 409 when it collides with another on the namespace's quota, and has then made nothing. */
const isTaken = ({ status, body }: Reply): boolean => status === 409 && /"reason": *"AlreadyExists"/.test(body);

/** The API server answered, and said no. */
export class ApiFailure extends Failure {
  readonly status: number;

  constructor({ method = 'GET', path }: Request, { status, body }: Reply) {
    // An API server that has just started denies even its administrator until it has read the role bindings.
    const warmingUp = status === 403 && /forbidden: User \S+ cannot/.test(body);
    const transient = warmingUp || status === 429 || status >= 500 || (status === 409 && !isTaken({ status, body }));
    super(
      {
        code: transient ? 'api-unavailable' : 'api-refused',
        message: `The API server answered ${status}: ${reasonIn(body)}`,
        evidence: [`${method} ${path}`],
        next: 'Run kubewright status to see the health of the control plane.',
      },
      { transient },
    );
    this.status = status;
  }
}

function reasonIn(body: string): string {
  const status: unknown = body.startsWith('{') && body.trimEnd().endsWith('}') ? JSON.parse(body) : undefined;
  return (isMapping(status) && typeof status.message === 'string' ? status.message : body.trim()).slice(0, 500);
}

function withQuery(path: string, query: Query): string {
  const pairs = Object.entries(query).filter((pair): pair is [string, string] => pair[1] !== undefined);
  return pairs.length > 0 ? `${path}?${new URLSearchParams(pairs).toString()}` : path;
}

/** The Kubernetes API, through whichever of the servers answers. */
export class Kube {
  private preferred = 0;

  constructor(private readonly servers: Pick<HttpConnection, 'send'>[]) {}

  /** Undefined when there is no such object. */
  async get<T>(path: string): Promise<T | undefined> {
    return this.call<T>({ path }, 404);
  }

  async list<T>(path: string, query: Query = {}): Promise<T[]> {
    const items: T[] = [];
    for await (const page of this.pages<T>(path, query)) items.push(...page);
    return items;
  }

  async *pages<T>(path: string, query: Query = {}): AsyncGenerator<T[]> {
    let next: string | undefined;
    do {
      const request = { path: withQuery(path, { ...query, limit: PAGE_SIZE, continue: next }) };
      const page = await this.call<{ items: T[]; metadata: { continue?: string } }>(request, 404);
      yield page?.items ?? [];
      next = page?.metadata.continue || undefined;
    } while (next !== undefined);
  }

  /** Does nothing when the object is already there. */
  async create(collection: string, object: unknown): Promise<void> {
    const request = { method: 'POST', path: collection, body: object };
    const reply = await this.send(request);
    if (reply.status >= 300 && !isTaken(reply)) throw new ApiFailure(request, reply);
  }

  /** Server-side apply. */
  async apply(collection: string, object: KubeObject & Record<string, unknown>, query: Query = {}): Promise<void> {
    const path = withQuery(`${collection}/${object.metadata.name}`, {
      fieldManager: MANAGER,
      force: 'true',
      fieldValidation: 'Strict',
      ...query,
    });
    await this.call({ method: 'PATCH', path, body: object, contentType: 'application/apply-patch+yaml' });
  }

  /** A JSON merge patch. Does nothing when there is no such object. */
  async patch(path: string, patch: unknown): Promise<void> {
    await this.call({ method: 'PATCH', path, body: patch, contentType: 'application/merge-patch+json' }, 404);
  }

  /** Does nothing when there is no such object. */
  async delete(path: string, options?: unknown): Promise<void> {
    await this.call({ method: 'DELETE', path, body: options }, 404);
  }

  async call<T>(request: Request, ...tolerated: number[]): Promise<T | undefined> {
    const reply = await this.send(request);
    if (tolerated.includes(reply.status)) return undefined;
    if (reply.status >= 300) throw new ApiFailure(request, reply);
    return JSON.parse(reply.body) as T;
  }

  /** Tries each server once. Every request that Kubewright makes is safe to repeat. */
  async send(request: Request): Promise<Reply> {
    const { servers, preferred } = this;
    const setbacks: (Reply | Failure)[] = [];
    for (const server of [...servers.slice(preferred), ...servers.slice(0, preferred)]) {
      const reply = await attempt(server.send(request));
      // A server that is starting or stopping answers 403 or 5xx while the others serve.
      if (reply instanceof Failure || reply.status >= 500 || reply.status === 403) {
        setbacks.push(reply);
        continue;
      }
      this.preferred = servers.indexOf(server);
      return reply;
    }
    // A host that has not joined yet fails for good, which says nothing about the cluster.
    const telling = setbacks.find((each) => !(each instanceof Failure)) ?? setbacks.find(isTransient) ?? setbacks[0];
    if (telling && !(telling instanceof Failure)) return telling;
    throw telling ?? new Failure({ code: 'api-unavailable', message: 'No control plane can be reached.' });
  }
}
