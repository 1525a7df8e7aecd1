import { attempt } from '../../base/errors.js';
import { ApiFailure, type Kube } from '../../kube/client.js';
import { isName, pathIn } from '../resources/names.js';
import type { DataObject, Operation } from '../resources/schema.js';
import { isDenial } from './denial.js';
import type { Tools } from './fleet.js';

async function removeOwnerReference(kube: Kube, path: string, ownerUid: string): Promise<undefined> {
  const { resourceVersion, ownerReferences = [] } = (await kube.get<DataObject>(path))?.metadata ?? {};
  const others = ownerReferences.filter(({ uid }) => uid !== ownerUid);
  if (others.length < ownerReferences.length)
    await kube.patch(path, { metadata: { resourceVersion, ownerReferences: others } });
}

/** The user's own playbooks and scripts, which Kubean made an operation that it ran the owner of. */
export function sourcesOwnedBy({ spec, status }: Operation): { namespace: string; name: string }[] {
  if (status?.format !== undefined) return [];
  return [spec, ...(spec.preHook ?? []), ...(spec.postHook ?? [])].flatMap((each) => each.actionSourceRef ?? []);
}

/**
 * Kubean makes a Cluster and its operations the owners of the user's ConfigMaps and Secret, so that they are deleted
 * with them. This is undone once for each Cluster, before its first status is written.
 */
export async function removeOwnerReferences({ kube, fleet, log }: Tools, name: string): Promise<void> {
  const cluster = fleet.cluster(name);
  if (!cluster || cluster.status?.format !== undefined) return;
  const { hostsConfRef, varsConfRef, sshAuthRef } = cluster.spec;
  const held = [
    ...[hostsConfRef, varsConfRef].map((ref) => ({ ref, kind: 'configmaps' as const, owner: cluster })),
    { ref: sshAuthRef, kind: 'secrets' as const, owner: cluster },
    ...fleet
      .operationsOf(name)
      .flatMap((owner) => sourcesOwnedBy(owner).map((ref) => ({ ref, kind: 'configmaps' as const, owner }))),
  ];
  for (const { ref, kind, owner } of held) {
    if (!ref || !isName(ref.namespace) || !isName(ref.name)) continue;
    const failure = await attempt(
      removeOwnerReference(kube, pathIn(ref.namespace, kind, ref.name), owner.metadata.uid),
    );
    if (!failure) continue;
    if (!isDenial(failure) && !(failure instanceof ApiFailure && failure.status === 403)) throw failure;
    log(
      `If ${owner.metadata.name} is an owner of ${ref.namespace}/${ref.name}, it stays one: no access to change that.`,
    );
  }
}
