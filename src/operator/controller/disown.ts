import { attempt } from '../../base/errors.js';
import { ApiFailure, type Kube } from '../../kube/client.js';
import { isName, pathIn } from '../resources/names.js';
import type { DataObject } from '../resources/schema.js';
import { isDenial } from './denial.js';
import type { Tools } from './fleet.js';

async function disown(kube: Kube, path: string, ownerUid: string): Promise<undefined> {
  const { resourceVersion, ownerReferences = [] } = (await kube.get<DataObject>(path))?.metadata ?? {};
  const others = ownerReferences.filter(({ uid }) => uid !== ownerUid);
  if (others.length < ownerReferences.length)
    await kube.patch(path, { metadata: { resourceVersion, ownerReferences: others } });
}

/**
 * Kubean makes a Cluster the owner of the user's ConfigMaps and Secret, so that they are deleted with it.
 * This is undone once for each Cluster, before its first status is written.
 */
export async function disownInputs({ kube, fleet, log }: Tools, name: string): Promise<void> {
  const cluster = fleet.cluster(name);
  if (!cluster || cluster.status?.format !== undefined) return;
  for (const field of ['hostsConfRef', 'varsConfRef', 'sshAuthRef'] as const) {
    const ref = cluster.spec[field];
    if (!ref || !isName(ref.namespace) || !isName(ref.name)) continue;
    const path = pathIn(ref.namespace, field === 'sshAuthRef' ? 'secrets' : 'configmaps', ref.name);
    const failure = await attempt(disown(kube, path, cluster.metadata.uid));
    if (!failure) continue;
    if (!isDenial(failure) && !(failure instanceof ApiFailure && failure.status === 403)) throw failure;
    log(`If the Cluster ${name} is an owner of ${ref.namespace}/${ref.name}, it stays one: no access to change that.`);
  }
}
