import { Http } from '../artifacts/http.js';
import { readNamedFile, revealSecret } from '../cluster/secrets.js';
import type { Settings } from '../cluster/settings.js';
import { Registry } from './registry.js';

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

  /** A registry that has mirrors is never asked itself: they are often there because it must not be. */
  serversOf(name: string): Registry[] {
    const servers = this.known.get(name) ?? this.connect(name);
    this.known.set(name, servers);
    return servers;
  }

  async close(): Promise<void> {
    await Promise.all(this.clients.map((http) => http.close()));
  }

  private connect(name: string): Registry[] {
    const setting = `artifacts.registries.${name}`;
    const { mirrors = [], caFile, insecure, username, password } = this.settings.artifacts?.registries?.[name] ?? {};
    const ca = caFile === undefined ? undefined : readNamedFile(caFile, `${setting}.caFile`);
    const login =
      username === undefined ? undefined : { username, password: revealSecret(password, `${setting}.password`) ?? '' };
    const http = new Http(this.settings.proxy, STALL_MS, { ca, insecure });
    this.clients.push(http);
    if (mirrors.length > 0) return mirrors.map((url) => new Registry(http, baseOf(url), { login, standsInFor: name }));
    return [new Registry(http, baseOf(`https://${name === 'docker.io' ? 'registry-1.docker.io' : name}`), { login })];
  }
}
