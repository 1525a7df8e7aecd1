import { attempt, Failure, type Problem } from '../../base/errors.js';
import { base64 } from '../../base/shell.js';
import { bounded, type Report } from '../job/report.js';
import { CLUSTERS, marksOf, ownerOf, PART_LABEL, pathIn } from '../resources/names.js';
import { FORMAT, type DataObject, type ManagedCluster, type Operation, type Ref } from '../resources/schema.js';
import { isDenial } from './denial.js';
import type { Tools } from './fleet.js';

interface Output {
  resource: 'secrets' | 'configmaps';
  suffix: string;
  /** The field of the Cluster that points to it. */
  field?: 'kubeconfRef' | 'preCheckRef';
  /** Null to remove it. */
  data: Record<string, string> | null;
}

function outputsOf({ kubeconfig, configMap, precheck }: Report): Output[] {
  const outputs: Output[] = [];
  if (kubeconfig !== undefined)
    outputs.push({ resource: 'secrets', suffix: 'kubeconf', data: kubeconfig ? { config: base64(kubeconfig) } : null });
  if (configMap !== undefined) {
    const data = configMap && kubeconfig ? { config: kubeconfig } : null;
    outputs.push({ resource: 'configmaps', suffix: 'kubeconf', field: 'kubeconfRef', data });
  }
  if (precheck) {
    const data = { 'result.json': JSON.stringify({ format: FORMAT, ...precheck }, null, 2) };
    outputs.push({ resource: 'configmaps', suffix: 'precheck-result', field: 'preCheckRef', data });
  }
  return outputs;
}

/** False if the name is taken by an object of the user's, which is left as it is. */
async function put({ kube, settings }: Tools, cluster: ManagedCluster, output: Output): Promise<boolean> {
  const { resource, suffix, field, data } = output;
  const { namespace } = settings;
  const ref: Ref = { namespace, name: `${cluster.metadata.name}-${suffix}` };
  const path = pathIn(namespace, resource, ref.name);
  const isRef = (other: Ref | undefined): boolean => other?.name === ref.name && other.namespace === namespace;
  const existing = await kube.get<DataObject>(path);
  // One that Kubean's own hook made has no label, and the Cluster points to it.
  const isPointedTo = field !== undefined && isRef(cluster.spec[field]);
  const isInput = resource === 'configmaps' && [cluster.spec.hostsConfRef, cluster.spec.varsConfRef].some(isRef);
  if (existing && existing.metadata.labels?.[PART_LABEL] !== suffix && (!isPointedTo || isInput)) return data === null;

  const metadata = {
    ...ref,
    ...marksOf(suffix, cluster.metadata.name),
    ownerReferences: [ownerOf('Cluster', cluster)],
  };
  if (data)
    await (existing ? kube.patch(path, { data }) : kube.create(pathIn(namespace, resource), { metadata, data }));
  else if (existing) await kube.delete(path);
  if (field && isPointedTo !== (data !== null))
    await kube.patch(`${CLUSTERS}/${cluster.metadata.name}`, { spec: { [field]: data && ref } });
  return true;
}

/**
 * Stores what the steps have left for the user, or takes it away after a reset. Gives what could not be stored:
 * a full quota must not keep an operation from ending.
 */
export async function publish(tools: Tools, operation: Operation, report: Report): Promise<Problem[]> {
  const outputs = outputsOf(report);
  if (outputs.length === 0) return [];
  const cluster = await tools.kube.get<ManagedCluster>(`${CLUSTERS}/${operation.status?.cluster ?? ''}`);
  if (!cluster) return [];
  const problems: Problem[] = [];
  for (const output of outputs) {
    const result = await attempt(put(tools, cluster, output));
    if (result === true) continue;
    if (result instanceof Failure && !isDenial(result)) throw result;
    const reason = result ? result.message : "An object that is not the operator's has that name.";
    const message = `${output.resource}/${cluster.metadata.name}-${output.suffix} was not written. ${reason}`;
    const next = 'Fix that, then run kubeconfig.yml or precheck.yml again.';
    problems.push(bounded({ code: 'output-not-stored', message, next }));
  }
  return problems;
}
