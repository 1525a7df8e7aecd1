import { isIP } from 'node:net';
import { stringify } from 'yaml';
import { Refusal } from '../base/errors.js';
import { base64 } from '../base/shell.js';
import { joinEndpoint } from '../cluster/addresses.js';
import type { Cluster } from '../cluster/cluster.js';
import { API_PORT } from '../cluster/layout.js';
import type { Settings } from '../cluster/settings.js';
import { apiEndpoint, type Machine } from '../components/machine.js';
import { planInputs } from '../flows/plan-inputs.js';
import { controlPlanesOf } from '../planning/members.js';
import { foreignCluster, foreignHosts } from '../planning/safety/ownership.js';
import { apiUnavailable } from '../planning/unavailable.js';
import { withSession } from './session.js';
import type { ConnectOptions } from './types.js';

function serverOf({ kubernetes, ssh }: Settings, machine: Machine): Record<string, string> {
  const endpoint = kubernetes.externalEndpoint ?? kubernetes.endpoint;
  if (endpoint !== undefined) return { server: `https://${apiEndpoint({ endpoint })}` };
  const [nodeAddress] = machine.nodeAddresses;
  // Where SSH goes straight to a real address, this machine can probably reach that address and not the node's.
  const direct =
    (machine.ssh?.bastion ?? ssh?.bastion) === undefined &&
    (isIP(machine.address) !== 0 || machine.address.includes('.')) &&
    !machine.address.startsWith('127.');
  if (!direct || machine.address === nodeAddress) return { server: `https://${joinEndpoint(nodeAddress, API_PORT)}` };
  return { server: `https://${joinEndpoint(machine.address, API_PORT)}`, 'tls-server-name': 'kubernetes' };
}

/** An administrator's kubeconfig that names a server that is alive. */
export function kubeconfig(cluster: Cluster, options: ConnectOptions = {}): Promise<string> {
  return withSession(cluster, options, async (session) => {
    const observed = await session.observe({ action: 'apply' }, new Set());
    const inputs = planInputs(cluster, observed, session.localFiles, undefined);
    const ours = controlPlanesOf(inputs).filter((machine) => !foreignCluster(inputs, machine));
    const machine = ours.find(({ name }) => observed.hosts.get(name)?.api?.health === 'healthy');
    if (!machine) {
      const reasons = [...inputs.hosts.flatMap(({ problem }) => problem ?? []), ...foreignHosts(inputs)];
      const absent = {
        code: 'no-cluster',
        message: 'No control plane of the file has this cluster.',
        next: 'Run kubewright apply.',
      };
      throw new Refusal(ours.length > 0 ? [apiUnavailable(inputs)] : reasons.length > 0 ? reasons : [absent]);
    }
    const { ca, cert, key } = await session.access.adminCredentials(machine.name);
    const { name } = inputs.settings;
    const user = `${name}-admin`;
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [
        { name, cluster: { ...serverOf(inputs.settings, machine), 'certificate-authority-data': base64(ca) } },
      ],
      users: [{ name: user, user: { 'client-certificate-data': base64(cert), 'client-key-data': base64(key) } }],
      contexts: [{ name, context: { cluster: name, user } }],
      'current-context': name,
    };
    return stringify(config, { version: '1.1', lineWidth: 0 });
  });
}
