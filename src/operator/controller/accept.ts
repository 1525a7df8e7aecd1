import { createHash } from 'node:crypto';
import { fingerprint } from '../../base/digest.js';
import { Refusal } from '../../base/errors.js';
import { refusal } from '../../formats/source.js';
import { badReference, freeze } from '../job/freeze.js';
import { clipped, leading } from '../job/report.js';
import { stepsOf } from '../job/steps.js';
import { inputsName, marksOf, ownerOf, pathIn } from '../resources/names.js';
import {
  clusterNameOf,
  FORMAT,
  type Operation,
  type OperationSpec,
  type OperationStatus,
} from '../resources/schema.js';
import { refused } from './conclusion.js';
import { asRefusal } from './denial.js';
import type { Tools } from './fleet.js';
import { timestamp } from './objects.js';
import { pendingSteps } from './step-status.js';
import { writeStatus } from './writes.js';

/** `kubectl apply -f FOLDER` creates the operation before its ConfigMaps. */
const REFERENCE_PATIENCE_MS = 30_000;
const REFERENCE_POLL_MS = 1000;
/** For a Cluster that was there before, the same command goes on to change ConfigMaps that exist. */
const SETTLE_MS = 4000;

/** As Kubean computes it, which leaves out extraArgs and more. */
export function kubeanDigest(spec: OperationSpec): string {
  const hooks = [...(spec.preHook ?? []), ...(spec.postHook ?? [])].map((hook) => hook.actionType + hook.action.trim());
  const parts = ['kubean', spec.cluster, spec.actionType, spec.action.trim(), spec.image ?? '', ...hooks];
  return createHash('md5').update(parts.join('')).digest('hex');
}

function firstStatus(operation: Operation): OperationStatus {
  const { spec, status, metadata } = operation;
  const isScript = spec.actionType === 'shell' && spec.actionSource !== 'configmap';
  return {
    format: FORMAT,
    status: 'Pending',
    action: isScript ? 'shell' : clipped(spec.action.trim(), 100),
    cluster: clusterNameOf(operation),
    sequence: status?.sequence ?? metadata.resourceVersion,
    digest: kubeanDigest(spec),
    specDigest: fingerprint(spec),
  };
}

/** A restore from a backup keeps an operation's labels and drops its status. An old reset must not run again. */
function alreadyRun(): Refusal {
  const message = 'The label hasCompleted says that this operation has run before.';
  return refusal({ code: 'invalid-operation', message, next: 'To run it again, create it without that label.' });
}

async function store({ kube, fleet, settings: { namespace } }: Tools, operation: Operation): Promise<OperationStatus> {
  const name = clusterNameOf(operation);
  if (operation.metadata.labels?.hasCompleted === 'done') throw alreadyRun();
  // What is wrong with the operation itself is said at once.
  stepsOf(operation.spec, false);
  const cluster = fleet.cluster(name);
  if (!cluster) throw badReference(`The Cluster ${clipped(name, 253)} does not exist.`);
  const { frozen, data } = await freeze(kube, namespace, operation, cluster);
  const inputsRef = { namespace, name: inputsName(operation) };
  const ownerReferences = [ownerOf('ClusterOperation', operation)];
  const metadata = { ...inputsRef, ...marksOf('inputs', name, operation), ownerReferences };
  await kube.create(pathIn(namespace, 'secrets'), { metadata, immutable: true, data });
  return { inputsRef, steps: pendingSteps(frozen.steps), message: 'Waiting for its turn.' };
}

function settledAt({ fleet }: Tools, operation: Operation): number {
  const created = Date.parse(operation.metadata.creationTimestamp);
  const age = created - Date.parse(fleet.cluster(clusterNameOf(operation))?.metadata.creationTimestamp ?? '');
  return age > SETTLE_MS ? created + SETTLE_MS : 0;
}

/** Checks a new operation and freezes its inputs, so that what runs later is what was asked for now. */
export async function accept(tools: Tools, operation: Operation): Promise<void> {
  const status = firstStatus(operation);
  const settled = settledAt(tools, operation);
  if (Date.now() < settled) {
    tools.recheck(clusterNameOf(operation), settled);
    await writeStatus(tools, operation, { ...status, message: 'Waiting for inputs that are applied with it.' });
    return;
  }
  const stored = await store(tools, operation).catch(asRefusal);
  if (!(stored instanceof Refusal)) {
    await writeStatus(tools, operation, { ...status, ...stored });
    return;
  }
  const error = leading(stored.problems) ?? { code: 'invalid-operation', message: stored.message };
  const patience = Math.min(REFERENCE_PATIENCE_MS, tools.settings.startTimeout * 1000);
  // The creation time is rounded down to the second.
  const waits =
    error.code === 'bad-reference' && Date.now() < Date.parse(operation.metadata.creationTimestamp) + 1000 + patience;
  if (waits) tools.recheck(clusterNameOf(operation), Date.now() + REFERENCE_POLL_MS);
  await writeStatus(
    tools,
    operation,
    waits ? { ...status, message: error.message } : refused(status, timestamp(), error),
  );
}
