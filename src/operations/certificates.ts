import type { Cluster } from '../cluster/cluster.js';
import { planInputs } from '../flows/plan-inputs.js';
import { certificatesOf, expiryProblems, isExpiring } from '../planning/safety/certificate-expiry.js';
import { foreignHosts } from '../planning/safety/ownership.js';
import { withSession } from './session.js';
import type { CertificateReport, ConnectOptions } from './types.js';

/** Every certificate on every host, and which of them expire within `days`. It needs no API. */
export function checkCertificates(
  cluster: Cluster,
  days?: number,
  options: ConnectOptions = {},
): Promise<CertificateReport> {
  return withSession(cluster, options, async (session) => {
    const inputs = planInputs(cluster, await session.observe({ action: 'apply' }), session.localFiles, undefined);
    const held = certificatesOf(inputs);
    const unknown = [...inputs.hosts.flatMap(({ problem }) => problem ?? []), ...foreignHosts(inputs)];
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
        state:
          each.notAfter <= inputs.observed.time ? 'expired' : isExpiring(inputs, each, days) ? 'expiring' : 'valid',
      })),
      problems: [...expiryProblems(inputs, held, days), ...(held.length + unknown.length > 0 ? unknown : [none])],
    };
  });
}
