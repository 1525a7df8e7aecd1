import type { Problem } from '../../base/errors.js';
import { isNode } from '../../cluster/settings.js';
import type { Machine } from '../../components/machine.js';
import type { PlanInputs } from '../inputs.js';

const INSTALLERS: [RegExp, string][] = [
  [/kubelet\.env|kubelet-config\.yaml/, 'Kubespray'],
  [/kube-lb|\/opt\/kube\/|kubelet\.kubeconfig/, 'kubeasz'],
  [/\/etc\/origin/, 'openshift-ansible'],
  [/k3s/, 'k3s'],
  [/rke2/, 'RKE2'],
  [/k0s/, 'k0s'],
  [/microk8s/, 'MicroK8s'],
  [/admin\.conf|kubelet\.conf/, 'kubeadm'],
];

/** Why a host belongs to another cluster, if it does. */
export function foreignCluster({ settings, clusterId }: PlanInputs, machine: Machine): Problem | undefined {
  const { name: host, facts } = machine;
  const { record, foreign } = facts;
  if (record && (record.clusterId !== clusterId || record.clusterName !== settings.name)) {
    return {
      code: 'foreign-cluster',
      host,
      message: `${host} belongs to another cluster, "${record.clusterName}" with the id ${record.clusterId}.`,
      next: "Take it out of this file, or remove it with that cluster's file first. A cluster cannot be renamed.",
    };
  }
  if (record && record.name !== host) {
    return {
      code: 'host-renamed',
      host,
      message: `The machine at ${machine.address} is this cluster's host ${record.name}.`,
      next: `Correct the address. To rename a host, remove it as ${record.name} first.`,
    };
  }
  if (foreign.cluster.length === 0) return undefined;
  const installer =
    INSTALLERS.find(([pattern]) => foreign.cluster.some((path) => pattern.test(path)))?.[1] ?? 'another tool';
  return {
    code: 'foreign-cluster',
    host,
    message: `${host} is part of a cluster that ${installer} built, which Kubewright leaves untouched.`,
    evidence: foreign.cluster.slice(0, 4).map((path) => `found ${path}`),
    next: 'Use blank hosts, or remove that cluster with the tool that built it.',
  };
}

/** The same, for every host that answered. */
export function foreignHosts(inputs: PlanInputs): Problem[] {
  return inputs.machines.flatMap((machine) => foreignCluster(inputs, machine) ?? []);
}

export function foreignRuntime(machine: Machine): Problem | undefined {
  const { runtime } = machine.facts.foreign;
  if (runtime.length === 0 || !isNode(machine)) return undefined;
  return {
    code: 'foreign-runtime',
    host: machine.name,
    message: `${machine.name} already has ${runtime.some((path) => path.includes('docker')) ? 'Docker' : 'a container runtime'}, which Kubewright did not install and will not replace.`,
    evidence: runtime.slice(0, 4).map((path) => `found ${path}`),
    next: 'Move its containers elsewhere and uninstall it, or use another host.',
  };
}
