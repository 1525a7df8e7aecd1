import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { z } from 'zod';
import type { Http, ReadOptions } from '../../artifacts/http.js';
import { Registry } from '../../bundle/registry.js';
import type { Upstream } from './downloads.js';

/** What a path stands for: a file, which may have to be fetched, or a small answer in memory. */
export type Resource = { file: string; upstream?: Upstream } | { body: Buffer; headers?: Record<string, string> };

/** Takes a normalised path that starts with a slash, and so cannot lead out of a folder. */
export type Route = (path: string) => Promise<Resource | undefined> | Resource | undefined;

const MOST_FILE_BYTES = 2 ** 35;
const MOST_MANIFEST_BYTES = 2 ** 22;

const OCI_INDEX = 'application/vnd.oci.image.index.v1+json';
const OCI_MANIFEST = 'application/vnd.oci.image.manifest.v1+json';
const MANIFEST_TYPES = [
  ...[OCI_INDEX, OCI_MANIFEST],
  ...['list.v2', 'v2'].map((kind) => `application/vnd.docker.distribution.manifest.${kind}+json`),
];

const manifestSchema = z.object({ mediaType: z.string().optional(), manifests: z.array(z.unknown()).optional() });

// A download outlives the request that began it.
const signal = new AbortController().signal;

function streaming(onSize: (size: number) => void): ReadOptions {
  return { signal, maxBytes: MOST_FILE_BYTES, onProgress: (_done, total) => onSize(total) };
}

/** A folder laid out as <upstream host>/<path>. */
export function fileRoute(http: Http, folder: string, upstreams: string[]): Route {
  return (path) => {
    const [, host, ...rest] = path.split('/');
    const origin = upstreams.find((url) => new URL(url).host === host);
    const file = join(folder, path);
    if (origin === undefined) return { file };
    const url = new URL(`${origin}/${rest.map(encodeURIComponent).join('/')}`);
    return { file, upstream: { read: (onSize) => http.read(url, streaming(onSize)) } };
  };
}

/** The part of the registry API that a pull uses. Upstream hears nothing until a host pulls from it. */
export function registryRoute(http: Http, folder: string, origin: string): Route {
  const registry = new Registry(http, new URL('/v2', origin), {});
  const manifests = new Map<string, Promise<Resource>>();
  return (path) => {
    if (path === '/v2/') return { body: Buffer.from('{}') };
    const [, repository, blob, version] =
      /^\/v2\/([\w./-]+)\/(?:blobs\/sha256:([0-9a-f]{64})|manifests\/([\w.:-]+))$/.exec(path) ?? [];
    if (repository === undefined) return undefined;
    if (blob !== undefined) {
      const read: Upstream['read'] = (onSize) => registry.read(repository, `blobs/sha256:${blob}`, streaming(onSize));
      return { file: join(folder, blob), upstream: { read, sha256: blob } };
    }
    const manifest =
      manifests.get(path) ??
      readManifest(registry, repository, version ?? '').catch((error: unknown) => {
        manifests.delete(path);
        throw error;
      });
    manifests.set(path, manifest);
    return manifest;
  };
}

async function readManifest(registry: Registry, repository: string, version: string): Promise<Resource> {
  const options = { signal, maxBytes: MOST_MANIFEST_BYTES, accept: MANIFEST_TYPES.join(', ') };
  const body = await buffer(registry.read(repository, `manifests/${version}`, options));
  const digest = `sha256:${createHash('sha256').update(body).digest('hex')}`;
  if (version.startsWith('sha256:') && version !== digest) throw new Error('The manifest does not match its digest.');
  const { mediaType, manifests } = manifestSchema.parse(JSON.parse(body.toString()));
  const type = mediaType ?? (manifests ? OCI_INDEX : OCI_MANIFEST);
  return { body, headers: { 'content-type': type, 'docker-content-digest': digest } };
}
