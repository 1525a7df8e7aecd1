import { isSame } from '../../base/digest.js';
import { CLUSTERS, fitted, OPERATIONS, ownerOf } from '../resources/names.js';
import {
  clusterNameOf,
  FORMAT,
  isFinal,
  type ClusterStatus,
  type ManagedCluster,
  type Operation,
  type OperationStatus,
} from '../resources/schema.js';
import { announce, happeningsBetween } from './events.js';
import type { Tools } from './fleet.js';
import { isRunning } from './queue.js';

export const MERGE = 'application/merge-patch+json';

/** Fails if the operation has changed since it was read, so no decision made on an old copy takes effect. */
export async function writeStatus(tools: Tools, operation: Operation, status: OperationStatus): Promise<Operation> {
  if (isSame(operation.status, status)) return operation;
  const path = `${OPERATIONS}/${operation.metadata.name}/status`;
  const written = await tools.kube.call<Operation>({ method: 'PUT', path, body: { ...operation, status } });
  if (!written) return operation;
  tools.fleet.operations.wrote(written);
  for (const happening of happeningsBetween(operation.status ?? {}, status)) await announce(tools, written, happening);
  return written;
}

/** Kubean's labels, and the Cluster as owner. */
export async function markOperation({ kube, fleet }: Tools, operation: Operation): Promise<void> {
  const { name, resourceVersion, labels = {}, ownerReferences = [] } = operation.metadata;
  const cluster = fleet.cluster(clusterNameOf(operation));
  const wanted = {
    ...labels,
    ...(cluster && { clusterName: fitted('', cluster.metadata.name, '') }),
    ...(isFinal(operation) && { hasCompleted: 'done' }),
  };
  const adopts = cluster && !isFinal(operation) && !ownerReferences.some(({ kind }) => kind === 'Cluster');
  if (!adopts && isSame(labels, wanted)) return;
  const owners = adopts ? [...ownerReferences, ownerOf('Cluster', cluster)] : undefined;
  const body = { metadata: { resourceVersion, labels: wanted, ownerReferences: owners } };
  const written = await kube.call<Operation>({
    method: 'PATCH',
    path: `${OPERATIONS}/${name}`,
    body,
    contentType: MERGE,
  });
  if (written) fleet.operations.wrote(written);
}

function summaryOf(operations: Operation[]): ClusterStatus {
  const current = operations.find(isRunning) ?? operations.find((each) => !isFinal(each)) ?? operations.at(-1);
  return {
    format: FORMAT,
    conditions: operations.map(({ metadata, status }) => ({
      clusterOps: metadata.name,
      status: status?.status,
      startTime: status?.startTime,
      endTime: status?.endTime,
    })),
    operation: current?.metadata.name,
    status: current?.status?.status,
    queued: operations.filter((each) => !isFinal(each) && !isRunning(each)).length,
  };
}

export async function writeSummary({ kube, fleet }: Tools, name: string): Promise<void> {
  const cluster = fleet.cluster(name);
  const status = summaryOf(fleet.operationsOf(name));
  if (!cluster || (cluster.status?.format ?? FORMAT) > FORMAT || isSame(cluster.status, status)) return;
  const body = { ...cluster, status };
  const written = await kube.call<ManagedCluster>({ method: 'PUT', path: `${CLUSTERS}/${name}/status`, body });
  if (written) fleet.clusters.wrote(written);
}
