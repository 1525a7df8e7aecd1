import type { Settings } from '../cluster/settings.js';
import type { Fetchable } from './catalog.js';

/** Where an artifact is really fetched from. The URLs may hold a password: show them through `shown`. */
export interface Source {
  url: URL;
  /** Absent for a pinned file. */
  checksumUrl?: URL;
}

type Sources = Settings['artifacts'];

function longestRewrite(upstream: string, sources: Sources): [from: string, to: string] | undefined {
  return Object.entries(sources?.rewrites ?? {})
    .filter(([from]) => upstream.startsWith(from))
    .sort(([a], [b]) => b.length - a.length)[0];
}

function resolve(upstream: string, sources: Sources): URL {
  const rewrite = longestRewrite(upstream, sources);
  if (rewrite) return new URL(rewrite[1] + upstream.slice(rewrite[0].length));
  const url = new URL(upstream);
  if (sources?.mirror === undefined) return url;
  const mirrored = new URL(sources.mirror);
  mirrored.pathname = `${mirrored.pathname.replace(/\/+$/, '')}/${url.host}${url.pathname}`;
  return mirrored;
}

export function fileName(url: string | URL): string {
  const { pathname } = new URL(url);
  return pathname.slice(pathname.lastIndexOf('/') + 1);
}

export function sourceOf(artifact: Fetchable, sources: Sources): Source {
  const url = resolve(artifact.url, sources);
  if ('sha256' in artifact) return { url };
  const rewrites = sources?.rewrites ?? {};
  if (!(artifact.url in rewrites) || artifact.checksumUrl in rewrites) {
    return { url, checksumUrl: resolve(artifact.checksumUrl, sources) };
  }
  // The file was moved by itself, so its checksum lies beside it as it does upstream.
  const checksumUrl = new URL(url);
  checksumUrl.pathname = artifact.checksumUrl.startsWith(artifact.url)
    ? url.pathname + artifact.checksumUrl.slice(artifact.url.length)
    : url.pathname.replace(/[^/]*$/, fileName(artifact.checksumUrl));
  return { url, checksumUrl };
}

/** A URL without its user, password and query, any of which may be a secret. */
export function shown(url: URL): string {
  return url.origin + url.pathname;
}
