import { text } from 'node:stream/consumers';
import { z } from 'zod';
import { downloadFailed } from '../artifacts/failures.js';
import type { Http, ReadOptions } from '../artifacts/http.js';
import { Failure } from '../base/errors.js';
import { jsonIn } from '../base/json.js';

export interface Login {
  username: string;
  password: string;
}

const MOST_TOKEN_BYTES = 2 ** 20;
const grant = z.object({ token: z.string().optional(), access_token: z.string().optional() });

/** One server that speaks the OCI distribution API: a registry, or a mirror of one. */
export class Registry {
  /** The Authorization header that last worked, by repository. */
  private readonly granted = new Map<string, string>();

  /** `base` is where repositories lie, such as https://host/v2. A mirror is told which registry it stands in for. */
  constructor(
    private readonly http: Http,
    readonly base: URL,
    private readonly options: { login?: Login; standsInFor?: string },
  ) {}

  urlOf(repository: string, path: string): URL {
    const url = new URL(`${this.base.origin}${this.base.pathname}/${repository}/${path}`);
    if (this.options.standsInFor !== undefined) url.searchParams.set('ns', this.options.standsInFor);
    return url;
  }

  async *read(repository: string, path: string, options: ReadOptions): AsyncGenerator<Buffer> {
    const url = this.urlOf(repository, path);
    const authorize = async (challenge?: string): Promise<string | undefined> => {
      const header = challenge === undefined ? undefined : await this.answer(challenge, repository, options.signal);
      if (header !== undefined) this.granted.set(repository, header);
      return this.granted.get(repository);
    };
    try {
      yield* this.http.read(url, { ...options, authorize });
    } catch (error) {
      throw error instanceof Failure ? this.inRegistryTerms(error) : error;
    }
  }

  /** Advice for files would send the user to the wrong settings. */
  private inRegistryTerms(failure: Failure): Failure {
    const { problem, transient } = failure;
    const cause = problem.evidence?.join(' ') ?? '';
    const setting = `artifacts.registries.${this.options.standsInFor ?? this.base.host}`;
    const restated = (changes: Partial<Failure['problem']>): Failure =>
      new Failure({ ...problem, ...changes }, { transient, cause: failure });
    if (/HTTP 40[13]$/.test(cause)) {
      return restated({
        code: 'registry-denied',
        message: `${this.base.host} ${this.options.login ? 'refused the login' : 'asks for a login'}, or has no such repository.`,
        next: `Check the image's name, and username and password under ${setting}.`,
      });
    }
    if (problem.code === 'artifact-not-found') return restated({ next: `Check the image's name and ${setting}.` });
    if (/CERT|SIGNATURE/.test(cause)) return restated({ next: `Set ${setting}.caFile to the registry's CA.` });
    return restated({ next: `Check that this machine can reach the registry, or set ${setting}.mirrors or proxy.` });
  }

  private async answer(challenge: string, repository: string, signal: AbortSignal): Promise<string | undefined> {
    const { login } = this.options;
    const basic = login && `Basic ${Buffer.from(`${login.username}:${login.password}`).toString('base64')}`;
    if (!/^bearer\s/i.test(challenge)) return basic;
    const parameter = (name: string): string | undefined =>
      new RegExp(`[\\s,]${name}=(?:"([^"]*)"|([^\\s,]*))`, 'i').exec(challenge)?.slice(1).join('');
    const [realm = '', service] = [parameter('realm'), parameter('service')];
    const url = URL.canParse(realm) ? new URL(realm) : undefined;
    if (url?.protocol !== 'https:' && url?.protocol !== this.base.protocol)
      throw downloadFailed(this.base, 'it names an insecure or invalid token service', 'Use another mirror.');
    if (service !== undefined) url.searchParams.set('service', service);
    url.searchParams.set('scope', parameter('scope') ?? `repository:${repository}:pull`);
    const authorize = (): Promise<string | undefined> => Promise.resolve(basic);
    const body = await text(this.http.read(url, { signal, maxBytes: MOST_TOKEN_BYTES, authorize }));
    const { data } = grant.safeParse(jsonIn(body));
    const token = data?.token ?? data?.access_token;
    if (token !== undefined) return `Bearer ${token}`;
    throw downloadFailed(url, 'it gave no token', 'Use another mirror.');
  }
}
