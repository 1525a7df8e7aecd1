import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { createServer, type Server } from 'node:https';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import type { SignIn } from '../../../src/azure/client.js';
import { createAuthority, issue } from '../../../src/etcd/certificates.js';
import { Cloud, evaluate, groupId, idOf, SUBSCRIPTION, type AzureError, type Held, type Run } from './cloud.js';

export const TOKEN = 'token-for-the-stand-in';
const PAGE = 7;

type Reply = [status: number, body?: unknown, headers?: Record<string, string>];

const refuse = (status: number, code: string, message: string): Reply => [status, { error: { code, message } }];

/** Resource Manager on loopback: groups, resources and deployments, as its REST specification has them. */
export class ResourceManager extends Cloud {
  url = '';
  ca = '';
  /** `METHOD path` of each request that was to change something. */
  readonly writes: string[] = [];
  readonly templates: { resources: Held[] }[] = [];
  readonly counts = { requests: 0, throttled: 0, laterPages: 0 };
  /** Answers a request in the stand-in's place. */
  intercept?: (method: string, path: string) => Reply | undefined;
  /** How many polls a deletion takes. */
  deletionPolls = 1;
  private readonly deletions: { id: string; polls: number; outcome?: Promise<AzureError | undefined> }[] = [];
  private readonly throttled = new Set<string>();
  private server!: Server;

  get signIn(): SignIn {
    const credential = { getToken: async () => ({ token: TOKEN, expiresOnTimestamp: Date.now() + 3_600_000 }) };
    return { credential, tlsOptions: { ca: this.ca } };
  }

  async start() {
    const authority = await createAuthority('stand-in');
    this.ca = authority.cert;
    const pair = await issue(authority, { name: 'manager', serves: ['127.0.0.1'], lifetimeMs: 86_400_000 });
    this.server = createServer(pair, async (request, response) => {
      const [status, body, headers] = await this.answer(request).catch((error) => refuse(400, 'StandIn', error.stack));
      response.writeHead(status, { ...(body !== undefined && { 'content-type': 'application/json' }), ...headers });
      response.end(JSON.stringify(body));
    });
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    this.url = `https://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
    return this;
  }

  stop() {
    this.server.close();
    this.server.closeAllConnections();
  }

  private async answer(request: IncomingMessage): Promise<Reply> {
    const url = new URL(request.url!, this.url);
    const [method, body] = [request.method!, await text(request)];
    if (request.headers.authorization !== `Bearer ${TOKEN}`) return refuse(401, 'AuthenticationFailed', 'No token.');
    if (!url.searchParams.has('api-version')) return refuse(400, 'MissingApiVersionParameter', 'No api-version.');
    this.counts.requests += 1;
    // The first request of each kind is throttled, which does not depend on the order of requests.
    if (!this.throttled.has(method + url.href)) {
      this.throttled.add(method + url.href);
      this.counts.throttled += 1;
      return [429, { error: { code: 'TooManyRequests', message: 'Slow down.' } }, { 'retry-after': '0' }];
    }
    if (method !== 'GET') this.writes.push(`${method} ${url.pathname}`);
    return this.intercept?.(method, url.pathname) ?? this.route(method, url, body);
  }

  private async route(method: string, url: URL, body: string): Promise<Reply> {
    const [, subscription, rest = ''] = /^\/subscriptions\/([^/]+)(.*)$/.exec(url.pathname) ?? [];
    if (subscription !== SUBSCRIPTION) return refuse(404, 'SubscriptionNotFound', 'There is no such subscription.');
    if (rest.startsWith('/deletions/')) return this.deletion(Number(rest.split('/')[2]));
    const [, group = '', path = ''] = /^\/resourcegroups\/([^/]+)(.*)$/i.exec(rest) ?? [];
    if (path === '' && method === 'PUT') this.groups.add(group);
    if (!this.groups.has(group)) return refuse(404, 'ResourceGroupNotFound', `There is no group ${group}.`);
    if (path === '') return [method === 'PUT' ? 201 : 200, { id: groupId(group), name: group, location: 'westeurope' }];
    if (path === '/resources') {
      const expanded = url.searchParams.get('$expand')?.includes('provisioningState');
      const rows = [...this.resources].filter(([id]) => id.startsWith(`${groupId(group)}/`));
      return this.page(
        url,
        rows.map(([id, { name, type, tags, location, managedBy, provisioningState }]) => ({
          ...{ id, name, type, tags, location, managedBy },
          ...(expanded && { provisioningState }),
        })),
      );
    }
    const [, name, part] = /^(?:\/providers\/Microsoft\.Resources)?\/deployments\/([^/]+)\/?(.*)$/.exec(path) ?? [];
    if (name === undefined) return this.resource(method, groupId(group) + path);
    return method === 'PUT' ? this.deploy(name, url, JSON.parse(body).properties) : this.deployment(name, part!, url);
  }

  private page(url: URL, rows: unknown[]): Reply {
    const start = Number(url.searchParams.get('$skiptoken'));
    if (start > 0) this.counts.laterPages += 1;
    const next = new URL(url);
    next.searchParams.set('$skiptoken', String(start + PAGE));
    return [
      200,
      { value: rows.slice(start, start + PAGE), ...(start + PAGE < rows.length && { nextLink: next.href }) },
    ];
  }

  private deploy(name: string, url: URL, properties: { mode: string; template: { resources: Held[] } }): Reply {
    if (properties.mode !== 'Incremental') throw new Error('Only incremental deployments are served');
    if (['Accepted', 'Running'].includes(this.deployments.get(name)?.state ?? ''))
      return refuse(409, 'DeploymentActive', `The deployment ${name} is still running.`);
    const waiting = evaluate(properties.template.resources);
    const ids = waiting.map((resource) => idOf(resource));
    const unknown = waiting.flatMap(({ dependsOn = [] }) => dependsOn).find((id) => !ids.includes(id));
    if (unknown) return refuse(400, 'InvalidTemplate', `${unknown} is not defined in the template.`);
    this.templates.push(properties.template);
    this.deployments.set(name, { state: 'Accepted', operations: [], waiting });
    const status = `${this.url}${url.pathname}/operationStatuses/1${url.search}`;
    return [201, { name, properties: { provisioningState: 'Accepted' } }, { 'azure-asyncoperation': status }];
  }

  private async deployment(name: string, part: string, url: URL): Promise<Reply> {
    const run = this.deployments.get(name);
    if (!run) return refuse(404, 'DeploymentNotFound', `There is no deployment ${name}.`);
    if (part === 'operations') return this.page(url, run.operations.map(operationOf));
    await this.advance(run);
    if (part !== '') return [200, { status: run.state, error: run.error }];
    return [200, { name, properties: { provisioningState: run.state, error: run.error } }];
  }

  private resource(method: string, id: string): Reply {
    const resource = this.resources.get(id);
    if (method === 'GET') return resource ? [200, { id, ...resource }] : refuse(404, 'ResourceNotFound', 'Not found.');
    if (!resource) return [204];
    const [user] = this.usersOf(id);
    if (user) return refuse(400, 'InUseResourceCannotBeDeleted', `It is in use by ${user}.`);
    const number = this.deletions.push({ id, polls: this.deletionPolls }) - 1;
    const status = `${this.url}/subscriptions/${SUBSCRIPTION}/deletions/${number}?api-version=2024-05-01`;
    return [202, undefined, { 'azure-asyncoperation': status }];
  }

  private async deletion(number: number): Promise<Reply> {
    const deletion = this.deletions[number]!;
    if ((deletion.polls -= 1) > 0) return [200, { status: 'InProgress' }];
    const error = await (deletion.outcome ??= this.remove(deletion.id));
    return [200, { status: error ? 'Failed' : 'Succeeded', error }];
  }
}

function operationOf({ resource, state, error }: Run['operations'][number], index: number) {
  return {
    operationId: String(index),
    properties: {
      provisioningOperation: 'Create',
      provisioningState: state,
      statusCode: error ? 'Conflict' : 'OK',
      statusMessage: error && { status: 'Failed', error },
      targetResource: { id: idOf(resource), resourceType: resource.type, resourceName: resource.name },
    },
  };
}
