import type { Group, Inventory } from '../ansible/inventory.js';
import { refusal } from '../source.js';
import type { Dialect } from './dialect.js';
import { kubeasz } from './kubeasz/index.js';
import { kubespray } from './kubespray/index.js';
import { openshift } from './openshift.js';

export const DIALECTS = [kubespray, kubeasz, openshift];

const KUBEASZ_VARIABLE = /^(CLUSTER_(NETWORK|CIDR)|SERVICE_CIDR|CONTAINER_RUNTIME|K8S_NODENAME)$/i;

/** Group names differ in letter case, and older releases wrote dashes. */
function fold(name: string): string {
  return name.toLowerCase().replaceAll('-', '_');
}

function groupsNamed(inventory: Inventory, name: string): Group[] {
  return [...inventory.groups.values()].filter((group) => fold(group.name) === name);
}

export function recognise(inventory: Inventory): Dialect {
  const has = (...names: string[]): boolean => names.some((name) => groupsNamed(inventory, name).length > 0);
  if (has('osev3')) return openshift;
  if (has('kube_control_plane', 'k8s_cluster')) return kubespray;
  const variables = [inventory.all, ...inventory.hosts.values()].flatMap(({ vars }) => [...vars.keys()]);
  const easz = has('ex_lb', 'harbor', 'chrony') || variables.some((name) => KUBEASZ_VARIABLE.test(name));
  // Kubespray went from kube-master straight to kube_control_plane.
  if (inventory.groups.has('kube_master') || (easz && has('kube_master'))) return kubeasz;
  if (has('kube_master', 'kube_node')) return kubespray;
  if (has('masters')) return openshift;
  throw refusal({
    code: 'unknown-format',
    message: 'This inventory has none of the groups of Kubespray, kubeasz or openshift-ansible.',
    ...inventory.at,
    next: 'Put the control planes in the group kube_control_plane and the workers in kube_node.',
  });
}

/** Fills the groups that the tool derives at run time, so that their group_vars apply. */
export function deriveGroups(inventory: Inventory, dialect: Dialect): void {
  for (const [name, sources] of Object.entries(dialect.groups)) {
    const others = [name, ...sources].flatMap((source) => groupsNamed(inventory, source));
    if (others.length === 0) continue;
    const group = inventory.group(name, others[0]?.at ?? inventory.at);
    for (const host of others.flatMap((other) => inventory.members(other))) inventory.addMember(group, host);
  }
}
