import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import type { Artifact } from '../../../src/artifacts/catalog.js';
import { merge } from '../../../src/base/merge.js';
import type { Cluster } from '../../../src/cluster/cluster.js';
import { load } from '../../../src/formats/load.js';
import { sha256, tarball, type Routes } from '../artifacts/servers.js';

export const MANIFEST = 'application/vnd.oci.image.manifest.v1+json';
export const INDEX = 'application/vnd.oci.image.index.v1+json';

export interface Image {
  /** By digest. */
  blobs: Record<string, string>;
  /** By digest; the index, if there is one, comes last. */
  manifests: Record<string, string>;
  top: string;
}

export const digestOf = (text: string): string => `sha256:${sha256(text)}`;
const describe = (mediaType: string, text: string): object => ({
  mediaType,
  digest: digestOf(text),
  size: text.length,
});
const byDigest = (texts: string[]): Record<string, string> =>
  Object.fromEntries(texts.map((text) => [digestOf(text), text]));

/** A made-up image with one shared layer and one of its own. Several architectures give an index. */
export function imageOf(name: string, arches: string[]): Image {
  const parts = arches.map((architecture) => {
    const config = JSON.stringify({ os: 'linux', architecture });
    const layers = ['a shared layer', `${name} for ${architecture}`];
    const manifest = JSON.stringify({
      schemaVersion: 2,
      mediaType: MANIFEST,
      config: describe('application/vnd.oci.image.config.v1+json', config),
      layers: layers.map((layer) => describe('application/vnd.oci.image.layer.v1.tar', layer)),
    });
    return { architecture, manifest, blobs: [config, ...layers] };
  });
  const entries = parts.map(({ architecture, manifest }) => ({
    ...describe(MANIFEST, manifest),
    platform: { os: 'linux', architecture },
  }));
  const manifests = parts.map(({ manifest }) => manifest);
  if (parts.length > 1) manifests.push(JSON.stringify({ schemaVersion: 2, mediaType: INDEX, manifests: entries }));
  return {
    blobs: byDigest(parts.flatMap(({ blobs }) => blobs)),
    manifests: byDigest(manifests),
    top: manifests.at(-1)!,
  };
}

/** What a mirror answers for an image, given by its full name. */
export function imageRoutes(name: string, image: Image): Routes {
  const [, registry, repository, tag] = /^([^/]+)\/(.*):(.*)$/.exec(name)!;
  const under = (kind: string, items: Record<string, string>): [string, string][] =>
    Object.entries(items).map(([key, text]) => [`/v2/${repository}/${kind}/${key}?ns=${registry}`, text]);
  return Object.fromEntries([
    ...under('blobs', image.blobs),
    ...under('manifests', { ...image.manifests, [tag!]: image.top }),
  ]);
}

/** A release of one program, whose content is its name, version and architecture. */
export function releaseRoutes(artifacts: Artifact[]): Record<string, string | Buffer> {
  const routes: Record<string, string | Buffer> = {};
  const pathOf = (url: string): string => url.replace('https:/', '');
  for (const { name, version, arch, url, checksumUrl, archive } of artifacts) {
    const content = `${name} ${version} ${arch}`;
    const body = archive ? tarball([{ path: name, content }]) : content;
    routes[pathOf(url)] = body;
    routes[pathOf(checksumUrl)] = `${routes[pathOf(checksumUrl)] ?? ''}${sha256(body)}  ${url.split('/').at(-1)}\n`;
  }
  return routes;
}

/** Writes and reads a cluster file whose every source is `mirror`. */
export async function clusterAt(folder: string, mirror: string, changes: object = {}): Promise<Cluster> {
  const registries = ['registry.k8s.io', 'docker.io', 'quay.io'].map((name) => [name, { mirrors: [mirror] }]);
  const spec = {
    name: 'shop',
    kubernetes: { version: '1.34.3' },
    network: { plugin: 'bridge' },
    hosts: [{ name: 'cp1', address: '198.18.0.2', roles: ['control-plane', 'worker'] }],
    artifacts: { mirror, registries: Object.fromEntries(registries) },
  };
  const file = join(folder, 'cluster.yaml');
  writeFileSync(file, stringify(merge(spec, changes)));
  const { cluster, problems } = await load(file);
  if (!cluster || problems.length > 0) throw new Error(JSON.stringify(problems));
  return cluster;
}
