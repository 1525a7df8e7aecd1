import { z } from 'zod';
import { attempt, Failure } from '../../base/errors.js';
import { jsonIn } from '../../base/json.js';
import type { Kube } from '../../kube/client.js';
import { SYSTEM, type ConfigMap } from '../../kube/objects.js';
import { lastRevision, locateAll, objectsOf, readRelease, type Revision } from '../../kube/releases.js';
import { pathOf, titleOf, type Reference } from '../../kube/resources.js';
import { countsOf, isWorkload, type Controller } from '../../kube/workloads.js';

export const ADDON_FORMAT = 1;
/** On a record, and on each object that an add-on's manifests made, it names the add-on. */
export const ADDON_KEY = 'kubewright.io/addon';

const METADATA = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json';

const reference = z.object({
  kind: z.string(),
  name: z.string(),
  namespace: z.string().optional(),
  collection: z.string().startsWith('/api'),
});
const inputs = z.object({ chart: z.string(), values: z.string(), manifests: z.string() });

const addonRecord = z.object({
  format: z.literal(ADDON_FORMAT),
  name: z.string(),
  namespace: z.string(),
  chart: z.object({ name: z.string(), version: z.string() }).optional(),
  preset: z.object({ variant: z.string().optional() }).optional(),
  podNetwork: z.boolean(),
  after: z.array(z.string()),
  /** Digests of what is known to be applied. One is taken out before its part changes. */
  inputs: inputs.partial(),
  /** The Helm revision that those inputs gave. */
  revision: z.int().optional(),
  /** The chart's workloads. */
  workloads: z.array(reference),
  /** What the manifests made, or may have. */
  objects: z.array(reference),
  /** Everything is applied and has rolled out. */
  finished: z.boolean(),
});

export type Inputs = z.output<typeof inputs>;
export type AddonRecord = z.output<typeof addonRecord>;

export interface AddonState {
  /** Absent when it is damaged or of a newer format. */
  record?: AddonRecord;
  release?: Revision;
  /** What the newest revision of its release holds. */
  chartObjects?: Reference[];
  /** Objects that it made and that are gone. */
  missing: Reference[];
  /** One line for each workload that lacks pods. */
  unready: string[];
}

declare module '../../observe/observed.js' {
  interface ClusterState {
    addons?: Map<string, AddonState>;
  }
}

/** A record is a Secret, because a digest of values would let a reader guess a weak password among them. */
export function recordPath(name: string): string {
  return `${SYSTEM}/secrets/kubewright-addon-${name}`;
}

function recordIn({ data }: ConfigMap): AddonRecord | undefined {
  return addonRecord.safeParse(jsonIn(Buffer.from(data?.record ?? '', 'base64').toString())).data;
}

async function chartObjectsOf(kube: Kube, { name, namespace }: AddonRecord, release: Revision): Promise<Reference[]> {
  return locateAll(kube, namespace, objectsOf(name, await readRelease(kube, release)));
}

async function stateOf(kube: Kube, record: AddonRecord | undefined): Promise<AddonState> {
  const state: AddonState = { record, missing: [], unready: [] };
  if (!record) return state;
  if (record.chart) state.release = await lastRevision(kube, record.namespace, record.name);
  const inChart = state.release && (await attempt(chartObjectsOf(kube, record, state.release)));
  // The record has the workloads at least, should an API that the chart uses be broken.
  state.chartObjects = inChart instanceof Failure ? record.workloads : (inChart ?? record.workloads);
  // A finished Job or pod may be cleaned away.
  const lasting = [...state.chartObjects, ...record.objects].filter(({ kind }) => kind !== 'Job' && kind !== 'Pod');
  // An add-on's broken webhook or API must not hide the cluster, so any other answer counts as "there".
  const replies = await Promise.all(
    lasting.map(async (each) => ({
      each,
      ...(await kube.send({ path: pathOf(each), accept: isWorkload(each) ? undefined : METADATA })),
    })),
  );
  for (const { each, status, body } of replies) {
    if (status === 404) state.missing.push(each);
    if (status !== 200 || !isWorkload(each)) continue;
    const { wanted, ready } = countsOf(JSON.parse(body) as Controller);
    if (ready < wanted) state.unready.push(`${titleOf(each)} has ${ready} of ${wanted} pods ready`);
  }
  return state;
}

export async function observeAddon(kube: Kube, name: string): Promise<AddonState | undefined> {
  const secret = await kube.get<ConfigMap>(recordPath(name));
  return secret && stateOf(kube, recordIn(secret));
}

export async function observeAddons(kube: Kube): Promise<Map<string, AddonState>> {
  const secrets = await kube.list<ConfigMap>(`${SYSTEM}/secrets`, { labelSelector: ADDON_KEY });
  const states = secrets.map(
    async (secret) => [secret.metadata.labels?.[ADDON_KEY] ?? '', await stateOf(kube, recordIn(secret))] as const,
  );
  return new Map(await Promise.all(states));
}
