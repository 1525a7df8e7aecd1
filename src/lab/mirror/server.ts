import { once } from 'node:events';
import { appendFileSync } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import {
  createServer,
  type IncomingMessage,
  type OutgoingHttpHeaders,
  type Server,
  type ServerResponse,
} from 'node:http';
import { normalize } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { Http } from '../../artifacts/http.js';
import { Failure, hasCode } from '../../base/errors.js';
import { Downloads, type Sink } from './downloads.js';
import { fileRoute, registryRoute, type Route } from './routes.js';

export interface MirrorSettings {
  address: string;
  port: number;
  folder: string;
  /** A folder for unfinished downloads, which is emptied at the start. */
  drafts: string;
  accessLog: string;
  /** The origins of the files that are fetched when missing, or the origin of one registry. */
  upstream: { files: string[] } | { registry: string };
}

// A stalled download ends before its client gives up, so that the client's next try starts a new one.
const STALL_MS = 25_000;

/** Serves a folder, and pulls what it lacks through from upstream, by way of the proxy in HTTPS_PROXY if there is one. */
export async function serveMirror(settings: MirrorSettings, report: (line: string) => void): Promise<Server> {
  const { folder, drafts, upstream, accessLog } = settings;
  await rm(drafts, { recursive: true, force: true });
  await mkdir(drafts, { recursive: true });
  appendFileSync(accessLog, '');
  const http = new Http(undefined, STALL_MS);
  const route =
    'files' in upstream ? fileRoute(http, folder, upstream.files) : registryRoute(http, folder, upstream.registry);
  const downloads = new Downloads(drafts, (error) => report(explain(error)));
  const server = createServer((request, response) => {
    const exchange = new Exchange(request, response, accessLog);
    exchange.answer(route, downloads).catch((error: unknown) => {
      report(`${request.url ?? ''}: ${explain(error)}`);
      exchange.fail(error);
    });
  });
  await once(server.listen(settings.port, settings.address), 'listening');
  return server;
}

function explain(error: unknown): string {
  return error instanceof Failure ? [error.message, ...(error.problem.evidence ?? [])].join(' ') : String(error);
}

class Exchange {
  constructor(
    private readonly request: IncomingMessage,
    private readonly response: ServerResponse,
    private readonly accessLog: string,
  ) {}

  async answer(route: Route, downloads: Downloads): Promise<void> {
    const { method, url = '/' } = this.request;
    if (method !== 'GET' && method !== 'HEAD') {
      this.refuse(405);
      return;
    }
    const resource = await route(normalize(decodeURIComponent(new URL(url, 'http://mirror').pathname)));
    if (resource && 'body' in resource) return this.send(resource.body.length, [resource.body], resource.headers);
    const sink: Sink = (size, chunks) => this.send(size, chunks);
    if (!resource || !(await downloads.send(resource.file, resource.upstream, sink))) this.refuse(404);
  }

  fail(error: unknown): void {
    if (this.response.headersSent) this.response.destroy();
    else if (hasCode(error, 'artifact-not-found') || hasCode(error, 'registry-denied')) this.refuse(404);
    else this.refuse(error instanceof URIError ? 400 : 502);
  }

  private async send(
    size: number | undefined,
    chunks: AsyncIterable<Buffer> | Buffer[],
    headers: OutgoingHttpHeaders = {},
  ): Promise<void> {
    this.begin(200, size === undefined ? headers : { ...headers, 'content-length': size });
    this.response.flushHeaders();
    await pipeline(this.request.method === 'HEAD' ? [] : chunks, this.response);
  }

  private refuse(status: number): void {
    this.begin(status, { 'content-length': 0 });
    this.response.end();
  }

  // The line is written before the answer, so a client that has its file also finds its line.
  private begin(status: number, headers: OutgoingHttpHeaders): void {
    const { socket, method, url } = this.request;
    appendFileSync(
      this.accessLog,
      `${[new Date().toISOString(), socket.remoteAddress, method, url, status].join(' ')}\n`,
    );
    this.response.writeHead(status, headers);
  }
}
