import { hasRole } from '../cluster/settings.js';
import type { PlanInputs } from './inputs.js';
import { installedVersion } from './installed.js';
import { isEtcdMember, isJoined } from './members.js';
import type { Versions } from './safety/skew.js';

/** What every member of the cluster runs: by its own word where it answered, and otherwise by the API server's and etcd's. */
export function fleetOf(inputs: PlanInputs, leaving: ReadonlySet<string>): Versions[] {
  const { observed, settings } = inputs;
  const members = new Map(
    settings.etcd.mode === 'external' ? [] : observed.etcd.members.map((member) => [member.name, member]),
  );
  return inputs.hosts.flatMap(({ host }): Versions[] => {
    const { name } = host;
    const machine = inputs.machine(name);
    const node = observed.cluster?.nodes.get(name);
    if (leaving.has(name) && !node?.ready) return [];
    if (!machine)
      return [
        {
          name,
          changeable: false,
          apiServer: node?.controlPlane || hasRole(host, 'control-plane') ? node?.version : undefined,
          kubelet: node?.version,
          etcd: members.get(name)?.version,
        },
      ];
    const { installed } = machine.facts;
    const joined = isJoined(inputs, machine);
    const record = joined ? machine.facts.controlPlane : undefined;
    const etcd = isEtcdMember(inputs, machine)
      ? installedVersion(installed, 'etcd')
      : record?.etcd.mode === 'stacked'
        ? record.versions.etcd
        : undefined;
    const kubelet = joined ? (installedVersion(installed, 'kubelet') ?? node?.version) : undefined;
    const containerd = joined ? installedVersion(installed, 'containerd') : undefined;
    return [
      { name, changeable: inputs.inLimit(name), apiServer: record?.kubernetes.version, kubelet, etcd, containerd },
    ];
  });
}
