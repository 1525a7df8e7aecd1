import type { Problem } from '../../base/errors.js';
import { tolerates } from '../../kube/objects.js';
import type { NodeTerm, Requirement } from '../../observe/holdings.js';
import type { NodeState } from '../../observe/observed.js';
import type { Planning } from '../builder.js';
import type { PlanInputs } from '../inputs.js';
import type { Loss } from '../loss.js';
import { controlPlanesOf } from '../members.js';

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

function podLosses({ builder, observed }: Planning): Loss[] {
  return (observed.holdings?.pods ?? []).flatMap(
    ({ name, node: host, bare, emptyDirs, tolerations = [] }): Loss | Loss[] => {
      const lasting = tolerations.filter(({ tolerationSeconds }) => tolerationSeconds === undefined);
      const isEvicted = builder.evictingTaints
        .get(host)
        ?.some((taint) => !lasting.some((each) => tolerates(each, taint)));
      if (!builder.vacated.has(host) && !isEvicted) return [];
      if (bare) return { kind: 'pod', host, name, fate: 'is deleted, and nothing will re-create it' };
      return { kind: 'emptyDir', host, name, fate: `moves, without the data in ${emptyDirs.join(', ')}` };
    },
  );
}

function volumeLosses({ builder, observed }: Planning): Loss[] {
  const nodes = [...(observed.cluster?.nodes.values() ?? [])];
  const leaving = nodes.filter(({ name }) => builder.vacated.get(name) === 'removed');
  const staying = nodes.filter(({ name }) => builder.vacated.get(name) !== 'removed');
  return (observed.holdings?.volumes ?? []).flatMap(({ name, claim, terms }): Loss | Loss[] => {
    const host = leaving.find((node) => fits(node, terms))?.name;
    if (host === undefined || staying.some((node) => fits(node, terms))) return [];
    return { kind: 'volume', host, name: `${name} (${claim})`, fate: 'is stranded: no other node can mount it' };
  });
}

function apiLosses(planning: Planning): Loss[] {
  const [only, ...others] = controlPlanesOf(planning);
  if (!only || others.length > 0 || planning.observed.hosts.get(only.name)?.api?.health !== 'healthy') return [];
  const stops = planning.builder.steps.some(
    ({ host, restarts }) => host === only.name && restarts?.includes('kube-apiserver'),
  );
  return stops
    ? [{ kind: 'api', host: only.name, name: 'The API', fate: 'is away while its only server restarts' }]
    : [];
}

export function lossesOf(planning: Planning): Loss[] {
  return [...volumeLosses(planning), ...podLosses(planning), ...planning.builder.losses, ...apiLosses(planning)];
}

function refusal(losses: Loss[], what: string, next: string): Problem[] {
  if (losses.length === 0) return [];
  const more = losses.length > 5 ? [`and ${losses.length - 5} more`] : [];
  const evidence = [...losses.slice(0, 5).map(({ name, host }) => `${name} on ${host ?? ''}`), ...more];
  return [{ code: 'data-loss', message: `This would ${what}.`, evidence, next }];
}

/** A bare pod or a volume is lost only where the user has said so. */
export function lossRefusals(losses: Loss[], { mayLoseData, settings }: PlanInputs): Problem[] {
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
