import { fingerprint } from '../../base/digest.js';
import { belongsTo, OPERATIONS, pathIn } from '../resources/names.js';
import { isFinal, type Operation } from '../resources/schema.js';
import { accept } from './accept.js';
import type { Tools } from './fleet.js';
import { follow } from './follow.js';
import { aliveUntil } from './objects.js';
import { removeOwnerReferences, sourcesOwnedBy } from './owner-references.js';
import { isOfLaterFormat, isRunning, surplus } from './queue.js';
import { markOperation, writeStatus, writeSummary } from './writes.js';

async function noteEdits(tools: Tools, operation: Operation): Promise<void> {
  const { status, spec } = operation;
  if (!status?.inputsRef || status.hasModified || status.specDigest === fingerprint(spec)) return;
  await writeStatus(tools, operation, { ...status, hasModified: true });
}

/** The report holds a kubeconfig, and all else in it is in the status by now. */
async function dropReport({ kube, fleet, settings }: Tools, operation: Operation): Promise<void> {
  const report = fleet.reports.all().find((each) => belongsTo(each, operation));
  if (!report) return;
  await kube.delete(pathIn(settings.namespace, 'secrets', report.metadata.name));
  fleet.reports.forget(report);
}

async function reconcileOperation(tools: Tools, operation: Operation): Promise<void> {
  const current = (): Operation => tools.fleet.operations.current(operation);
  if (isRunning(current())) await follow(tools, current());
  else if (!isFinal(current()) && !current().status?.inputsRef) await accept(tools, current());
  await noteEdits(tools, current());
  if (isFinal(current())) await dropReport(tools, current());
  await markOperation(tools, current());
}

/** Does all that is due for one cluster, apart from starting an operation. With nothing due, it calls no API. */
export async function reconcile(tools: Tools, cluster: string): Promise<void> {
  const { kube, fleet, settings } = tools;
  const isOurs = (operation: Operation): boolean =>
    !isOfLaterFormat(operation) && !operation.metadata.deletionTimestamp;
  await removeOwnerReferences(tools, cluster);
  for (const operation of fleet.operationsOf(cluster).filter(isOurs)) await reconcileOperation(tools, operation);
  for (const operation of surplus(fleet.operationsOf(cluster).filter(isOurs), settings.history)) {
    const { name, uid } = operation.metadata;
    const mayOwnInputs = sourcesOwnedBy(operation).some(({ namespace }) => namespace !== settings.namespace);
    const propagationPolicy = mayOwnInputs ? 'Orphan' : 'Background';
    await kube.delete(`${OPERATIONS}/${name}`, { propagationPolicy, preconditions: { uid } });
    fleet.operations.forget(operation);
  }
  await writeSummary(tools, cluster);
  for (const until of fleet.podsOf(cluster).map(aliveUntil))
    if (until > Date.now() && Number.isFinite(until)) tools.recheck(cluster, until);
}
