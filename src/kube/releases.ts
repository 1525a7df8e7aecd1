import { gunzipSync, gzipSync } from 'node:zlib';
import { METADATA_ONLY, type Kube } from './client.js';
import { namedObjectsIn, type Manifest } from './manifests.js';
import type { ConfigMap, KubeObject } from './objects.js';
import { Resources, type Reference } from './resources.js';

// Helm keeps each revision of a release in a Secret: labels for finding it, and gzipped JSON in base64.

export interface Revision {
  path: string;
  number: number;
  /** Such as deployed, failed, pending-upgrade or uninstalling. */
  status: string;
}

export interface Release {
  info: { status: string; description?: string };
  chart: { metadata: { name: string } };
  manifest?: string;
}

export async function lastRevision(kube: Kube, namespace: string, name: string): Promise<Revision | undefined> {
  const secrets = `/api/v1/namespaces/${namespace}/secrets`;
  const query = new URLSearchParams({ labelSelector: `owner=helm,name=${name}` }).toString();
  const list = await kube.call<{ items: KubeObject[] | null }>({ path: `${secrets}?${query}`, accept: METADATA_ONLY });
  return (list?.items ?? [])
    .map(({ metadata: { name: secret, labels } }) => ({
      path: `${secrets}/${secret}`,
      number: Number(labels?.version),
      status: labels?.status ?? 'unknown',
    }))
    .sort((left, right) => right.number - left.number)[0];
}

export async function readRelease(kube: Kube, { path }: Revision): Promise<Release> {
  const secret = await kube.call<ConfigMap>({ path });
  return JSON.parse(gunzipSync(Buffer.from(atob(secret?.data?.release ?? ''), 'base64')).toString()) as Release;
}

export function objectsOf(name: string, { manifest = '' }: Release): Manifest[] {
  return namedObjectsIn(manifest, `The Helm release ${name}`);
}

/** Leaves out the objects of kinds that the cluster does not serve. */
export async function locateAll(kube: Kube, namespace: string, objects: Manifest[]): Promise<Reference[]> {
  const resources = new Resources(kube);
  const references: Reference[] = [];
  for (const object of objects) references.push(...[(await resources.locate(object, namespace)) ?? []].flat());
  return references;
}

export async function writeRelease(kube: Kube, { path }: Revision, release: Release): Promise<void> {
  const data = { release: btoa(gzipSync(JSON.stringify(release)).toString('base64')) };
  await kube.patch(path, { metadata: { labels: { status: release.info.status } }, data });
}
