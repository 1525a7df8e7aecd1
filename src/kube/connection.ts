import { once } from 'node:events';
import { Agent, request, type IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { text } from 'node:stream/consumers';
import pLimit from 'p-limit';
import { Failure, messageOf } from '../base/errors.js';

export interface Request {
  method?: string;
  path: string;
  body?: unknown;
  contentType?: string;
  accept?: string;
  timeoutMs?: number;
}

export interface Reply {
  status: number;
  body: string;
}

const DEFAULT_TIMEOUT_MS = 20_000;
/** Each is an SSH session, of which sshd allows few. */
const SOCKETS = 2;

/** HTTP to one server, over streams that `open` provides and that are kept alive between requests. */
export class HttpConnection {
  private readonly agent = new Agent({ keepAlive: true });
  private readonly slots = pLimit(SOCKETS);

  constructor(open: () => Promise<Duplex>) {
    Object.assign(this.agent, {
      createConnection(_options: unknown, done: (error: unknown, stream?: Duplex) => void): void {
        open().then((stream) => done(null, stream), done);
      },
    });
  }

  /** Throws a transient failure when no reply comes. */
  send({ method = 'GET', path, body, contentType, accept, timeoutMs = DEFAULT_TIMEOUT_MS }: Request): Promise<Reply> {
    return this.slots(async () => {
      const headers = {
        accept: accept ?? 'application/json',
        'content-type': contentType ?? 'application/json',
        'user-agent': 'kubewright',
      };
      const signal = AbortSignal.timeout(timeoutMs);
      try {
        const outgoing = request({ agent: this.agent, method, path, headers, signal });
        const payload = body === undefined ? undefined : JSON.stringify(body);
        if (payload !== undefined) outgoing.setHeader('content-length', Buffer.byteLength(payload));
        // An error after the reply began also fails the reading of its body.
        outgoing.on('error', () => outgoing.destroy()).end(payload);
        const [response] = (await once(outgoing, 'response')) as [IncomingMessage];
        return { status: response.statusCode ?? 0, body: await text(response) };
      } catch (error) {
        if (error instanceof Failure) throw error;
        const reason = signal.aborted ? `no reply within ${timeoutMs / 1000} s` : messageOf(error);
        throw new Failure(
          { code: 'api-unavailable', message: `${method} ${path}: ${reason}` },
          { transient: true, cause: error },
        );
      }
    });
  }

  close(): void {
    this.agent.destroy();
  }
}
