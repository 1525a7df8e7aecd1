import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { Agent, request } from 'node:https';
import { text } from 'node:stream/consumers';
import { Failure, messageOf } from '../../base/errors.js';
import { ApiFailure } from '../../kube/client.js';
import type { Reply, Request } from '../../kube/connection.js';
import type { Credentials } from './credentials.js';

const DEFAULT_TIMEOUT_MS = 20_000;

function unavailable({ method = 'GET', path }: Request, error: unknown): Failure {
  if (error instanceof Failure) return error;
  const message = `${method} ${path}: ${messageOf(error)}`;
  return new Failure({ code: 'api-unavailable', message }, { transient: true, cause: error });
}

/** HTTPS to the management cluster's API server. */
export class ManagementConnection {
  private readonly agent: Agent;
  private closed = false;

  constructor(
    private readonly credentials: Credentials,
    private readonly onRequest?: (request: Request) => void,
  ) {
    this.agent = new Agent({ keepAlive: true, keepAliveMsecs: 15_000, ...credentials.tls });
  }

  async send(request: Request): Promise<Reply> {
    try {
      const response = await this.open(request);
      return { status: response.statusCode ?? 0, body: await text(response) };
    } catch (error) {
      throw unavailable(request, error);
    }
  }

  /** The lines of a reply, as they come. */
  async *lines(request: Request): AsyncGenerator<string> {
    try {
      const response = await this.open(request);
      const { statusCode: status = 0 } = response;
      if (status !== 200) throw new ApiFailure(request, { status, body: await text(response) });
      let rest = '';
      for await (const chunk of response.setEncoding('utf8') as AsyncIterable<string>) {
        const lines = (rest + chunk).split('\n');
        rest = lines.pop() ?? '';
        yield* lines;
      }
    } catch (error) {
      throw unavailable(request, error);
    }
  }

  /** Cuts off the requests under way and refuses new ones, which is how a deposed leader stops writing. */
  close(): void {
    this.closed = true;
    this.agent.destroy();
  }

  private async open(wanted: Request): Promise<IncomingMessage> {
    if (this.closed) throw new Error('the connection is closed');
    const { method = 'GET', path, body, contentType = 'application/json', timeoutMs = DEFAULT_TIMEOUT_MS } = wanted;
    const token = this.credentials.token();
    const payload = body === undefined ? '' : JSON.stringify(body);
    const headers = {
      accept: 'application/json',
      'content-type': contentType,
      'content-length': Buffer.byteLength(payload),
      'user-agent': 'kubewright',
      ...(token && { authorization: `Bearer ${token}` }),
    };
    this.onRequest?.(wanted);
    const outgoing = request(this.credentials.server + path, { agent: this.agent, method, headers });
    const timer = setTimeout(() => outgoing.destroy(new Error(`no reply within ${timeoutMs / 1000} s`)), timeoutMs);
    // An error after the reply began also fails the reading of its body.
    outgoing.on('error', () => outgoing.destroy()).on('close', () => clearTimeout(timer));
    const [response] = (await once(outgoing.end(payload), 'response')) as [IncomingMessage];
    return response;
  }
}
