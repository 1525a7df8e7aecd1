import { isSame, stableJson } from '../base/digest.js';
import { ANNOTATIONS } from '../cluster/layout.js';
import { hasRole, type Host } from '../cluster/settings.js';
import { CONTROL_PLANE_LABEL, type Taint } from '../kube/objects.js';
import type { Managed, NodeState } from '../observe/observed.js';

const identityOf = ({ key, effect }: Taint): string => `${key}:${effect}`;

export function taintText({ key, value, effect }: Taint): string {
  return `${key}${value ? `=${value}` : ''}:${effect}`;
}

export function taintsOf(host: Host): Taint[] {
  const reserved =
    hasRole(host, 'control-plane') && !hasRole(host, 'worker') ? [`${CONTROL_PLANE_LABEL}:NoSchedule`] : [];
  const taints = [...reserved, ...(host.taints ?? [])].map((text): Taint => {
    const [, key = '', value, effect = ''] = /^([^=:]+)(?:=([^:]*))?:(\w+)$/.exec(text) ?? [];
    return { key, ...(value && { value }), effect };
  });
  return [...new Map(taints.map((taint) => [identityOf(taint), taint])).values()];
}

export interface LabelsAndTaintsChange {
  /** A JSON merge patch. */
  patch: { metadata: Record<string, unknown>; spec: { taints: Taint[] } };
  /** One line for each label and taint that comes or goes. */
  lines: string[];
}

/** Sets the file's labels and taints, and removes only those that Kubewright itself set before. */
export function labelsAndTaintsChange(host: Host, node: NodeState): LabelsAndTaintsChange | undefined {
  const own = host.labels ?? {};
  // kubeadm sets this when the host joins, and a Node that registers again, as after a restore, lacks it.
  const labels = {
    ...(hasRole(host, 'control-plane') && !(CONTROL_PLANE_LABEL in node.labels) && { [CONTROL_PLANE_LABEL]: '' }),
    ...own,
  };
  const taints = taintsOf(host);
  const managed: Managed = {
    labels: Object.keys(own).sort(),
    taints: taints.map(identityOf).sort(),
    ssh: { address: host.address, user: host.ssh?.user, port: host.ssh?.port },
  };
  const ours = new Set([...(node.managed?.taints ?? []), ...managed.taints]);
  const [before, after] = [
    node.taints.filter((taint) => ours.has(identityOf(taint))).map(taintText),
    taints.map(taintText),
  ];
  const gone = (node.managed?.labels ?? []).filter((key) => !(key in labels) && key in node.labels);
  const lines = [
    ...gone.map((key) => `-label ${key}=${node.labels[key] ?? ''}`),
    ...Object.entries(labels).flatMap(([key, value]) => (node.labels[key] === value ? [] : `+label ${key}=${value}`)),
    ...before.filter((text) => !after.includes(text)).map((text) => `-taint ${text}`),
    ...after.filter((text) => !before.includes(text)).map((text) => `+taint ${text}`),
  ];
  if (lines.length === 0 && isSame(managed, node.managed ?? null)) return undefined;
  return {
    lines,
    patch: {
      metadata: {
        labels: { ...Object.fromEntries(gone.map((key) => [key, null])), ...labels },
        annotations: { [ANNOTATIONS.managed]: stableJson(managed) },
      },
      spec: { taints: [...node.taints.filter((taint) => !ours.has(identityOf(taint))), ...taints] },
    },
  };
}
