import type { Problem } from '../base/errors.js';
import { tolerates } from '../kube/objects.js';
import { titleOf } from '../kube/resources.js';
import type { AddonRecord } from '../observe/addons.js';
import type { NodeTerm, Requirement } from '../observe/holdings.js';
import type { NodeState } from '../observe/observed.js';
import { holdsData } from '../procedures/addons/objects.js';
import { renamedTo, type Heir } from '../procedures/addons/remove.js';
import { controlPlanesOf, type World } from './world.js';

/** Something that a plan deletes, strands or takes out of service. */
export interface Loss {
  kind: 'pod' | 'volume' | 'emptyDir' | 'object' | 'api';
  /** Null for an add-on's object. */
  host: string | null;
  name: string;
  /** What happens to it, as the end of a sentence that starts with its name. */
  fate: string;
}

function meets(value: string | undefined, { operator, values = [] }: Requirement): boolean {
  if (operator === 'Exists' || operator === 'DoesNotExist') return (value !== undefined) === (operator === 'Exists');
  if (operator === 'In' || operator === 'NotIn') return values.some((each) => each === value) === (operator === 'In');
  return operator === 'Gt' ? Number(value) > Number(values[0]) : Number(value) < Number(values[0]);
}

function fits({ name, labels }: NodeState, terms: NodeTerm[]): boolean {
  return terms.some(
    ({ matchExpressions = [], matchFields = [] }) =>
      matchExpressions.length + matchFields.length > 0 &&
      matchExpressions.every((each) => meets(labels[each.key], each)) &&
      matchFields.every((each) => meets(name, each)),
  );
}

function podLosses({ draft, observed }: World): Loss[] {
  return (observed.holdings?.pods ?? []).flatMap(
    ({ name, node: host, bare, emptyDirs, tolerations = [] }): Loss | Loss[] => {
      const lasting = tolerations.filter(({ tolerationSeconds }) => tolerationSeconds === undefined);
      const isEvicted = draft.evictingTaints
        .get(host)
        ?.some((taint) => !lasting.some((each) => tolerates(each, taint)));
      if (!draft.vacated.has(host) && !isEvicted) return [];
      if (bare) return { kind: 'pod', host, name, fate: 'is deleted, and nothing will re-create it' };
      return { kind: 'emptyDir', host, name, fate: `moves, without the data in ${emptyDirs.join(', ')}` };
    },
  );
}

function volumeLosses({ draft, observed }: World): Loss[] {
  const nodes = [...(observed.cluster?.nodes.values() ?? [])];
  const leaving = nodes.filter(({ name }) => draft.vacated.get(name) === 'removed');
  const staying = nodes.filter(({ name }) => draft.vacated.get(name) !== 'removed');
  return (observed.holdings?.volumes ?? []).flatMap(({ name, claim, terms }): Loss | Loss[] => {
    const host = leaving.find((node) => fits(node, terms))?.name;
    if (host === undefined || staying.some((node) => fits(node, terms))) return [];
    return { kind: 'volume', host, name: `${name} (${claim})`, fate: 'is stranded: no other node can mount it' };
  });
}

function apiLosses(world: World): Loss[] {
  const [only, ...others] = controlPlanesOf(world);
  if (!only || others.length > 0 || world.observed.hosts.get(only.name)?.api?.health !== 'healthy') return [];
  const stops = world.draft.steps.some(
    ({ host, restarts }) => host === only.name && restarts?.includes('kube-apiserver'),
  );
  return stops
    ? [{ kind: 'api', host: only.name, name: 'The API', fate: 'is away while its only server restarts' }]
    : [];
}

/** What the removal of an add-on deletes. */
export function addonLosses({ observed }: World, record: AddonRecord, heirs: Heir[]): Loss[] {
  const chartObjects = observed.cluster?.addons?.get(record.name)?.chartObjects ?? record.workloads;
  const inherited = new Set(
    heirs.flatMap(({ addon, contents }) =>
      Object.values(contents.manifests)
        .flat()
        .flatMap(({ kind, metadata: { name, namespace } }) =>
          [namespace || addon.namespace, undefined].map((each) => titleOf({ kind, name, namespace: each })),
        ),
    ),
  );
  const fate = `is deleted with the add-on ${record.name}`;
  return [
    ...chartObjects.filter(({ kind }) => kind !== 'Secret' || !renamedTo(record, heirs)),
    ...record.objects.filter((object) => !inherited.has(titleOf(object))),
  ]
    .filter((object) => !holdsData(object))
    .map((object) => ({ kind: 'object', host: null, name: titleOf(object), fate }));
}

export function lossesOf(world: World): Loss[] {
  return [...volumeLosses(world), ...podLosses(world), ...world.draft.losses, ...apiLosses(world)];
}

function refusal(losses: Loss[], what: string, next: string): Problem[] {
  if (losses.length === 0) return [];
  const more = losses.length > 5 ? [`and ${losses.length - 5} more`] : [];
  const evidence = [...losses.slice(0, 5).map(({ name, host }) => `${name} on ${host ?? ''}`), ...more];
  return [{ code: 'data-loss', message: `This would ${what}.`, evidence, next }];
}

/** A bare pod or a volume is lost only where the user has said so. */
export function lossRefusals(losses: Loss[], { mayLoseData, settings }: World): Problem[] {
  if (mayLoseData) return [];
  const pods = settings.upgrade.drain.unmanagedPods === 'delete' ? [] : losses.filter(({ kind }) => kind === 'pod');
  const volumes = losses.filter(({ kind }) => kind === 'volume');
  return [
    ...refusal(
      volumes,
      'strand volumes that no other node can mount',
      'Move their data and delete them, or add --allow-data-loss.',
    ),
    ...refusal(
      pods,
      'delete pods that nothing will re-create',
      'Move or delete them yourself, or add --allow-data-loss.',
    ),
  ];
}
