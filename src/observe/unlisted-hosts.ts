import { identitiesOf } from '../cluster/identity.js';
import type { Host, Settings } from '../cluster/settings.js';
import type { Observed } from './observed.js';

/** Nodes and etcd members that the cluster has and the file does not, described as the file would. */
export function unlistedHostsOf({ hosts, cluster, etcd }: Observed, mode: Settings['etcd']['mode']): Host[] {
  const unlistedHosts = new Map<string, Host>();
  for (const node of cluster?.nodes.values() ?? []) {
    if (hosts.has(node.name)) continue;
    const [nodeAddress] = node.addresses;
    const { address = nodeAddress ?? node.name, ...ssh } = node.managed?.ssh ?? {};
    unlistedHosts.set(node.name, {
      name: node.name,
      address,
      nodeAddress,
      ssh,
      roles: [node.controlPlane ? 'control-plane' : 'worker'],
    });
  }
  for (const [name, address] of Object.entries(cluster?.leaving ?? {})) {
    if (!hosts.has(name)) unlistedHosts.set(name, { name, address, roles: ['etcd'] });
  }
  if (mode === 'external') return [...unlistedHosts.values()];
  const known = new Set(
    [...hosts.values()].flatMap(({ host, facts }) => [...identitiesOf(host), ...(facts?.record?.nodeAddresses ?? [])]),
  );
  for (const { name, address } of etcd.members) {
    if (hosts.has(name) || (name === '' && known.has(address))) continue;
    const node = unlistedHosts.get(name);
    const role = mode === 'stacked' ? 'control-plane' : 'etcd';
    if (node) node.roles = [...new Set([...node.roles, role] as const)];
    else unlistedHosts.set(name || address, { name: name || address, address, nodeAddress: address, roles: [role] });
  }
  return [...unlistedHosts.values()];
}
