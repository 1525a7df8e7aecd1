import { unescape } from 'node:querystring';
import { rootCertificates } from 'node:tls';
import ipaddr from 'ipaddr.js';
import { Agent, EnvHttpProxyAgent, request, type Dispatcher } from 'undici';
import { Failure } from '../base/errors.js';
import type { Settings } from '../cluster/settings.js';
import { downloadFailed, networkFailure, statusFailure } from './failures.js';

export interface ReadOptions {
  signal: AbortSignal;
  maxBytes: number;
  /** `total` is 0 when the server does not say. */
  onProgress?: (done: number, total: number) => void;
  accept?: string;
  /** Gives the Authorization header for the first server alone. After a 401 it is asked once more, with the challenge. */
  authorize?: (challenge?: string) => Promise<string | undefined>;
}

const MAX_REDIRECTS = 10;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);

function fromEnvironment(name: string): string {
  return process.env[name] || process.env[name.toUpperCase()] || '';
}

/** Like curl, takes `proxy:3128` for an HTTP proxy. */
function proxyUrl(value: string): string {
  if (value === '') return value;
  const url = value.includes('://') ? value : `http://${value}`;
  if (URL.canParse(url)) return url;
  throw new Failure({
    code: 'download-failed',
    message: 'The address of the proxy is not a URL.',
    next: 'Correct HTTP_PROXY and HTTPS_PROXY, or set proxy in the cluster file.',
  });
}

function inRange(url: URL, range: string): boolean {
  const host = url.hostname.replace(/^\[|\]$/g, '');
  if (!ipaddr.isValid(host) || !ipaddr.isValidCIDR(range)) return false;
  const address = ipaddr.parse(host);
  const network = ipaddr.parseCIDR(range);
  return address.kind() === network[0].kind() && address.match(network);
}

function headersFor(url: URL): Record<string, string> {
  const headers = { 'user-agent': 'kubewright' };
  if (url.username === '' && url.password === '') return headers;
  const credentials = Buffer.from(`${unescape(url.username)}:${unescape(url.password)}`);
  return { ...headers, authorization: `Basic ${credentials.toString('base64')}` };
}

function redirectTarget(first: URL, from: URL, location: string): URL {
  const to = URL.canParse(location, from.href) ? new URL(location, from) : undefined;
  if (to?.protocol !== 'https:' && to?.protocol !== from.protocol) {
    throw downloadFailed(first, `${from.host} redirects to an insecure or invalid address`, 'Use another mirror.');
  }
  // A password goes only to the server that it was written for.
  if (to.origin === first.origin && to.username === '') {
    to.username = first.username;
    to.password = first.password;
  }
  return to;
}

/** GET, with proxies, redirects and passwords. */
export class Http {
  private readonly direct: Dispatcher;
  private readonly proxied: Dispatcher;
  private readonly noProxy: string[];

  constructor(proxy: Settings['proxy'], stallMs: number, { ca, insecure }: { ca?: string; insecure?: boolean } = {}) {
    const tls = {
      ...(ca !== undefined && { ca: [...rootCertificates, ca] }),
      ...(insecure && { rejectUnauthorized: false }),
    };
    const shared = { headersTimeout: stallMs, bodyTimeout: stallMs, connect: tls };
    this.noProxy = [...(proxy?.noProxy ?? []), ...fromEnvironment('no_proxy').split(/[\s,]+/)].filter(Boolean);
    this.proxied = new EnvHttpProxyAgent({
      ...shared,
      requestTls: tls,
      httpProxy: proxyUrl(proxy?.http ?? fromEnvironment('http_proxy')),
      httpsProxy: proxyUrl(proxy?.https ?? fromEnvironment('https_proxy')),
      noProxy: this.noProxy.includes('*') ? '*' : this.noProxy.join(','),
      // Most proxies allow CONNECT only to port 443.
      proxyTunnel: false,
    });
    this.direct = new Agent(shared);
  }

  async *read(url: URL, options: ReadOptions): AsyncGenerator<Buffer> {
    try {
      const { body, headers } = await this.follow(url, options);
      const total = Number(headers['content-length'] ?? 0);
      let done = 0;
      for await (const chunk of body as AsyncIterable<Buffer>) {
        done += chunk.length;
        if (Math.max(done, total) > options.maxBytes) {
          throw downloadFailed(url, `it is larger than ${options.maxBytes} bytes`, 'Check what the server has there.');
        }
        options.onProgress?.(done, total);
        yield chunk;
      }
    } catch (error) {
      options.signal.throwIfAborted();
      throw error instanceof Failure ? error : networkFailure(url, error);
    }
  }

  async close(): Promise<void> {
    await Promise.all([this.direct.destroy(), this.proxied.destroy()]);
  }

  private async follow(first: URL, { signal, accept, authorize }: ReadOptions): Promise<Dispatcher.ResponseData> {
    let url = first;
    let authorization = await authorize?.();
    let challenged = false;
    for (let hop = 0; hop <= MAX_REDIRECTS; hop++) {
      // undici knows names in NO_PROXY, but not address ranges.
      const dispatcher = this.noProxy.some((range) => inRange(url, range)) ? this.direct : this.proxied;
      const isOwn = url.origin === first.origin;
      const headers = { ...headersFor(url), accept, ...(isOwn && authorization !== undefined && { authorization }) };
      const response = await request(url.origin + url.pathname + url.search, { dispatcher, headers, signal });
      if (response.statusCode === 200) return response;
      await response.body.dump();
      const { location, 'www-authenticate': challenge = '' } = response.headers;
      if (response.statusCode === 401 && authorize && isOwn && !challenged) {
        challenged = true;
        const sent = authorization;
        authorization = await authorize(String(challenge));
        if (authorization !== sent) continue;
      }
      if (!REDIRECTS.has(response.statusCode) || typeof location !== 'string') {
        throw statusFailure(first, url, response.statusCode);
      }
      url = redirectTarget(first, url, location);
    }
    throw downloadFailed(first, `more than ${MAX_REDIRECTS} redirects`, 'Check the address of the mirror.');
  }
}
