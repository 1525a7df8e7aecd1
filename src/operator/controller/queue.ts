import { clusterNameOf, FORMAT, isFinal, type Operation } from '../resources/schema.js';

/** Creation times have whole seconds. Within one, the version at which each operation was first seen decides. */
export function inOrder(operations: Operation[]): Operation[] {
  const sequenceOf = ({ status, metadata }: Operation): string => status?.sequence ?? metadata.resourceVersion;
  return operations.toSorted(
    (left, right) =>
      Date.parse(left.metadata.creationTimestamp) - Date.parse(right.metadata.creationTimestamp) ||
      Number(sequenceOf(left)) - Number(sequenceOf(right)),
  );
}

export function isRunning(operation: Operation): boolean {
  return !isFinal(operation) && operation.status?.jobRef !== undefined;
}

/** A later release wrote its status. It is left alone, and holds up its cluster until it is final. */
export function isOfLaterFormat({ status }: Operation): boolean {
  return (status?.format ?? FORMAT) > FORMAT;
}

/**
 * The operations to start now: for each cluster where nothing runs, its oldest one once that is frozen; the oldest
 * of those, as far as there is room. `occupied` are the clusters with a pod that is still alive.
 */
export function startable(operations: Operation[], occupied: Set<string>, parallel: number): Operation[] {
  const busy = new Set([...occupied, ...operations.filter(isRunning).map(clusterNameOf)]);
  const heads = new Map<string, Operation>();
  for (const operation of inOrder(operations.filter((each) => !isFinal(each) && !each.metadata.deletionTimestamp))) {
    const cluster = clusterNameOf(operation);
    if (!busy.has(cluster) && !heads.has(cluster)) heads.set(cluster, operation);
  }
  const ready = [...heads.values()].filter((head) => head.status?.inputsRef && !isOfLaterFormat(head));
  return ready.slice(0, Math.max(0, parallel - busy.size));
}

const DESTRUCTIVE = /(^|[/.])(reset|remove[-_]node)(\.ya?ml)?$/;
const GITOPS_MARK = /^(argocd\.argoproj\.io|\w+\.toolkit\.fluxcd\.io|meta\.helm\.sh)\/|^app\.kubernetes\.io\/instance$/;

/** A tool that keeps objects in line with Git makes a dropped operation anew, and that would run it again. */
function mustStay({ metadata, spec }: Operation): boolean {
  const marks = Object.keys({ ...metadata.labels, ...metadata.annotations });
  const actions = [...(spec.preHook ?? []), spec, ...(spec.postHook ?? [])];
  return marks.some((mark) => GITOPS_MARK.test(mark)) || actions.some(({ action }) => DESTRUCTIVE.test(action));
}

/** The finished operations of one cluster that the history has no room for. As in Kubean, a high score goes first. */
export function surplus(operations: Operation[], limit: number): Operation[] {
  const scoreOf = ({ metadata }: Operation): number => Number(metadata.annotations?.['kubean.io/eliminate-score']) || 0;
  return inOrder(operations.filter((each) => isFinal(each) && !isOfLaterFormat(each) && !mustStay(each)))
    .reverse()
    .sort((left, right) => scoreOf(left) - scoreOf(right))
    .slice(limit);
}
