import type { Kube } from './client.js';

/** An object, with the collection in which the API server keeps it. */
export interface Reference {
  kind: string;
  name: string;
  namespace?: string;
  collection: string;
}

interface Named {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string | null };
}

interface Served {
  resources: { name: string; kind: string; namespaced: boolean }[];
}

export function pathOf({ collection, name }: Reference): string {
  return `${collection}/${encodeURIComponent(name)}`;
}

export function titleOf({ kind, namespace, name }: Omit<Reference, 'collection'>): string {
  return `${kind} ${namespace === undefined ? '' : `${namespace}/`}${name}`;
}

/** The same for an object under any version of its API. */
export function identityOf(reference: Reference): string {
  return pathOf(reference).replace(/^(\/apis\/[^/]+)\/[^/]+/, '$1');
}

/** Finds where objects of any kind live. It asks one API group at a time, so a broken one harms no other. */
export class Resources {
  private readonly groups = new Map<string, Served | undefined>();

  constructor(private readonly kube: Kube) {}

  /** Undefined while the server does not serve the kind. */
  async locate({ apiVersion, kind, metadata }: Named, fallbackNamespace: string): Promise<Reference | undefined> {
    const base = `${apiVersion.includes('/') ? '/apis' : '/api'}/${apiVersion}`;
    const find = (): Served['resources'][number] | undefined =>
      this.groups.get(base)?.resources.find((each) => each.kind === kind && !each.name.includes('/'));
    if (!find()) this.groups.set(base, await this.kube.get<Served>(base));
    const resource = find();
    if (!resource) return undefined;
    const { name } = metadata;
    if (!resource.namespaced) return { kind, name, collection: `${base}/${resource.name}` };
    const namespace = metadata.namespace || fallbackNamespace;
    return { kind, name, namespace, collection: `${base}/namespaces/${namespace}/${resource.name}` };
  }
}
