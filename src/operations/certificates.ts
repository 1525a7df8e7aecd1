import type { Cluster } from '../cluster/cluster.js';
import { foreignHosts } from '../plan/ownership.js';
import { certificatesOf, expiryProblems, isExpiring } from '../plan/recovery/expiry.js';
import { worldOf } from '../plan/world.js';
import { withSession } from './session.js';
import type { CertificateReport, ConnectOptions } from './types.js';

/** Every certificate on every host, and which of them expire within `days`. It needs no API. */
export function checkCertificates(
  cluster: Cluster,
  days?: number,
  options: ConnectOptions = {},
): Promise<CertificateReport> {
  return withSession(cluster, options, async (session) => {
    const world = worldOf(cluster, await session.observe({ action: 'apply' }), session.materials, undefined);
    const held = certificatesOf(world);
    const unknown = [...world.hosts.flatMap(({ problem }) => problem ?? []), ...foreignHosts(world)];
    const none = {
      code: 'no-cluster',
      message: 'No host of the file has a certificate.',
      next: 'Run kubewright status.',
    };
    return {
      certificates: held.map((each) => ({
        host: each.host,
        path: each.path,
        expires: new Date(each.notAfter).toISOString(),
        state: each.notAfter <= world.observed.time ? 'expired' : isExpiring(world, each, days) ? 'expiring' : 'valid',
      })),
      problems: [...expiryProblems(world, held, days), ...(held.length + unknown.length > 0 ? unknown : [none])],
    };
  });
}
