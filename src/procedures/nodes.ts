import { Failure } from '../base/errors.js';
import { ANNOTATIONS } from '../cluster/layout.js';
import type { Host } from '../cluster/settings.js';
import { labelsAndTaintsChange } from '../components/labels-and-taints.js';
import { NODES, type Node } from '../kube/objects.js';
import { nodeState } from '../observe/api.js';
import type { NodeState } from '../observe/observed.js';
import { until, type Context } from './context.js';

type Patch = { metadata: Record<string, unknown>; spec: unknown } | undefined;

/** Patches a node only as it was read, so that a change by someone else in between is never overwritten. */
export async function editNode(context: Context, name: string, edit: (node: NodeState) => Patch): Promise<boolean> {
  const node = await context.kube.get<Node>(`${NODES}/${name}`);
  const patch = node && edit(nodeState(node));
  if (patch)
    await context.kube.patch(`${NODES}/${name}`, {
      ...patch,
      metadata: { ...patch.metadata, resourceVersion: node.metadata.resourceVersion },
    });
  return node !== undefined;
}

const missing = (name: string): Failure =>
  new Failure({
    code: 'node-not-ready',
    host: name,
    message: 'The kubelet has not registered its node.',
    next: `Look at journalctl -u kubelet on ${name}.`,
  });

export async function setLabelsAndTaints(context: Context, host: Host): Promise<void> {
  await until(context, {
    what: 'the node',
    check: () => editNode(context, host.name, (node) => labelsAndTaintsChange(host, node)?.patch),
    explain: () => missing(host.name),
  });
}

async function setCordon(context: Context, name: string, edit: (node: NodeState) => Patch): Promise<void> {
  await until(context, {
    what: 'the API',
    finish: true,
    check: () => editNode(context, name, edit).then(() => true),
    explain: () => missing(name),
  });
}

/** The mark goes on in the same write as the cordon, so any later run knows whose it is. */
export function cordon(context: Context, name: string): Promise<void> {
  const patch = { metadata: { annotations: { [ANNOTATIONS.cordoned]: 'true' } }, spec: { unschedulable: true } };
  return setCordon(context, name, (node) => (node.cordoned ? undefined : patch));
}

/** Leaves an administrator's cordon alone. */
export function uncordon(context: Context, name: string): Promise<void> {
  const patch = { metadata: { annotations: { [ANNOTATIONS.cordoned]: null } }, spec: { unschedulable: null } };
  return setCordon(context, name, (node) => (node.cordonedByUs ? patch : undefined));
}

/** Runs work on a cordoned node, and releases our cordon if the work fails for good. */
export async function releasingOnFailure(context: Context, name: string, work: () => Promise<void>): Promise<void> {
  try {
    await work();
  } catch (error) {
    if (!(error instanceof Failure && error.transient)) await uncordon(context, name);
    throw error;
  }
}
