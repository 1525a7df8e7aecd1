import { Http } from '../artifacts/http.js';
import { readNamedFile, revealSecret } from '../cluster/secrets.js';
import type { Settings } from '../cluster/settings.js';
import { Registry, type Login } from './registry.js';

const STALL_MS = 30_000;

/** As containerd reads a mirror's URL: /v2 is added unless the path has it. */
function baseOf(mirror: string): URL {
  const url = new URL(mirror);
  const path = url.pathname.replace(/\/+$/, '');
  url.pathname = /\/v2(\/|$)/.test(path) ? path : `${path}/v2`;
  return url;
}

/** The servers to ask for each registry's images, with the logins and CAs of the cluster file. */
export class Registries {
  private readonly known = new Map<string, Registry[]>();
  private readonly clients: Http[] = [];

  /** Reads every named file and secret now, so that a missing one is found before any download. */
  constructor(private readonly settings: Pick<Settings, 'artifacts' | 'proxy'>) {
    for (const name of Object.keys(settings.artifacts?.registries ?? {})) this.serversOf(name);
  }

  /** A registry that has mirrors is asked itself only if the login is for it: they are often there because it must not be. */
  serversOf(name: string): Registry[] {
    const servers = this.known.get(name) ?? this.connect(name);
    this.known.set(name, servers);
    return servers;
  }

  async close(): Promise<void> {
    await Promise.all(this.clients.map((http) => http.close()));
  }

  private loginOf(name: string): Login | undefined {
    const { username, password } = this.settings.artifacts?.registries?.[name] ?? {};
    if (username === undefined) return undefined;
    return { username, password: revealSecret(password, `artifacts.registries.${name}.password`) ?? '' };
  }

  /** As in containerd, a mirror that is listed as a registry of its own is shown the login from there. */
  private ownLoginOf(mirror: string): Login | undefined {
    const host = mirror.split(/[/?#]/)[2] ?? '';
    const { mirrors = [], loginFor } = this.settings.artifacts?.registries?.[host] ?? {};
    return mirrors.length === 0 || loginFor === 'registry' ? this.loginOf(host) : undefined;
  }

  private connect(name: string): Registry[] {
    const { mirrors = [], caFile, insecure, loginFor } = this.settings.artifacts?.registries?.[name] ?? {};
    const ca = caFile === undefined ? undefined : readNamedFile(caFile, `artifacts.registries.${name}.caFile`);
    const client = (trust: { ca?: string; insecure?: boolean }): Http => {
      const http = new Http(this.settings.proxy, STALL_MS, trust);
      this.clients.push(http);
      return http;
    };
    const [http, login] = [client({ ca, insecure }), this.loginOf(name)];
    const upstream = baseOf(`https://${name === 'docker.io' ? 'registry-1.docker.io' : name}`);
    if (mirrors.length === 0) return [new Registry(http, upstream, { login })];
    const [forMirrors, forRegistry] = loginFor === 'registry' ? [undefined, login] : [login, undefined];
    const servers = mirrors.map(
      (url) => new Registry(http, baseOf(url), { login: forMirrors ?? this.ownLoginOf(url), standsInFor: name }),
    );
    // caFile and insecure are about the mirrors, and must not loosen the check of the server that gets the login.
    return forRegistry ? [...servers, new Registry(client({}), upstream, { login: forRegistry })] : servers;
  }
}
