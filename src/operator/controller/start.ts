import { Refusal } from '../../base/errors.js';
import { refusal } from '../../formats/source.js';
import { badReference } from '../job/freeze.js';
import { decoded, FILES, parseFrozen, type Frozen } from '../job/frozen.js';
import { jobFor } from '../job/job.js';
import { leading } from '../job/report.js';
import {
  accountName,
  belongsTo,
  hostKeysName,
  inputsName,
  jobNames,
  marksOf,
  ownerOf,
  pathIn,
} from '../resources/names.js';
import { grant, rule } from '../resources/rbac.js';
import type { DataObject, ManagedCluster, Operation, OperationStatus } from '../resources/schema.js';
import { refused } from './conclusion.js';
import { asRefusal } from './denial.js';
import type { Tools } from './fleet.js';
import { timestamp, type Job } from './objects.js';
import { pendingSteps } from './step-status.js';
import { writeStatus } from './writes.js';

/** A cluster's Jobs have an account of their own, which reaches the running operation's report and the host keys. */
async function equip({ kube }: Tools, operation: Operation, cluster: ManagedCluster, frozen: Frozen): Promise<void> {
  const { namespace, report, cluster: name } = frozen;
  const ofCluster = { ownerReferences: [ownerOf('Cluster', cluster)] };
  const ofOperation = { ownerReferences: [ownerOf('ClusterOperation', operation)] };
  const account = { name: accountName(name), namespace };
  const metadata = { ...account, ...marksOf('account', name), ...ofCluster };
  const rules = [
    rule('', ['secrets'], 'get patch', [report]),
    rule('', ['configmaps'], 'get patch', [hostKeysName(name)]),
  ];
  const [role, binding] = grant({ metadata, account, rules });
  await kube.apply(pathIn(namespace, 'serviceaccounts'), { apiVersion: 'v1', kind: 'ServiceAccount', metadata });
  await kube.apply(pathIn(namespace, 'roles'), role);
  await kube.apply(pathIn(namespace, 'rolebindings'), binding);
  await kube.create(pathIn(namespace, 'configmaps'), {
    metadata: { name: hostKeysName(name), ...marksOf('host-keys', name), ...ofCluster },
  });
  await kube.create(pathIn(namespace, 'secrets'), {
    metadata: { name: report, ...marksOf('report', name, operation), ...ofOperation },
  });
}

async function createJob({ kube, settings }: Tools, operation: Operation, frozen: Frozen): Promise<string> {
  const { namespace } = settings;
  for (const name of jobNames(operation)) {
    await kube.create(pathIn(namespace, 'jobs'), jobFor(name, operation, frozen, settings));
    const job = await kube.get<Job>(pathIn(namespace, 'jobs', name));
    if (job && belongsTo(job, operation)) return name;
  }
  throw refusal({ code: 'job-refused', message: "Other Jobs have both names of this operation's Job." });
}

async function launch(tools: Tools, operation: Operation): Promise<OperationStatus> {
  const { namespace } = tools.settings;
  const inputs = await tools.kube.get<DataObject>(pathIn(namespace, 'secrets', inputsName(operation)));
  const frozen = parseFrozen(decoded(inputs?.data, FILES.plan));
  const cluster = tools.fleet.cluster(frozen.cluster);
  if (cluster?.metadata.uid !== frozen.clusterUid)
    throw badReference(`The Cluster ${frozen.cluster} was deleted while the operation waited.`);
  await equip(tools, operation, cluster, frozen);
  const name = await createJob(tools, operation, frozen);
  return {
    status: 'Running',
    jobRef: { namespace, name },
    startTime: timestamp(),
    steps: pendingSteps(frozen.steps),
    message: `Created the Job ${name}.`,
  };
}

/** Makes an operation's Job and names it in the status. Every part may be repeated. */
export async function start(tools: Tools, operation: Operation): Promise<void> {
  const { status = {} } = operation;
  const launched = await launch(tools, operation).catch(asRefusal);
  if (!(launched instanceof Refusal)) {
    await writeStatus(tools, operation, { ...status, ...launched });
    return;
  }
  const error = leading(launched.problems) ?? { code: 'job-refused', message: launched.message };
  await writeStatus(tools, operation, refused(status, timestamp(), error));
}
