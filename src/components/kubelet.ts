import { stringify } from 'yaml';
import { merge } from '../base/merge.js';
import { CONFIG, CRI_SOCKET } from '../cluster/layout.js';
import { hasRole, type Settings } from '../cluster/settings.js';
import type { Facts } from '../observe/facts.js';
import { BIN, file, type Component, type Program } from './component.js';
import { CONTAINERD_UNIT } from './containerd.js';
import { artifactFor, type Machine } from './machine.js';
import { OS_UNIT } from './os.js';
import { commandLine, daemon } from './systemd.js';

export const KUBELET_UNIT = 'kubelet.service';
/** Holds the flags to register with, while a node joins. */
export const REGISTRATION_FILE = '/run/kubewright/kubelet.env';
const DROP_INS = `${CONFIG}/kubelet.conf.d`;
export const KUBELET_DROP_IN = `${DROP_INS}/50-kubewright.conf`;
export const OWN_RESOLVER = `${CONFIG}/resolv.conf`;

const isLoopback = (server: string): boolean => server.startsWith('127.') || server === '::1';

/** A resolver file whose servers pods can reach. A loopback server would send CoreDNS's questions back to itself. */
export function resolverFile(facts: Facts, { network }: Settings): string | undefined {
  const usable = (servers: string[]): boolean => servers.length > 0 && !servers.some(isLoopback);
  if (network.dns.upstreams?.length) return OWN_RESOLVER;
  if (usable(facts.nameservers)) return '/etc/resolv.conf';
  return usable(facts.resolvedNameservers) ? '/run/systemd/resolve/resolv.conf' : undefined;
}

export function kubeadmProgram(machine: Machine, version: string): Program {
  return { artifact: artifactFor(machine, 'kubeadm', version), file: 'kubeadm', directory: BIN };
}

export function kubernetesPrograms(machine: Machine, version: string): Program[] {
  const needsKubectl = hasRole(machine, 'control-plane') || machine.needs.kubectl;
  return [
    kubeadmProgram(machine, version),
    { artifact: artifactFor(machine, 'kubelet', version), file: 'kubelet', directory: BIN, affects: KUBELET_UNIT },
    ...(needsKubectl ? [{ artifact: artifactFor(machine, 'kubectl', version), file: 'kubectl', directory: BIN }] : []),
  ];
}

/**
 * kubeadm owns the base configuration and rewrites it at each upgrade, so our settings lie over it in a drop-in.
 * kubeadm-flags.env is not read: it keeps flags that later kubelets refuse.
 */
export function kubeletComponent(machine: Machine, settings: Settings, joined: boolean): Component {
  const { kubelet, featureGates, version } = settings.kubernetes;
  const upstreams = settings.network.dns.upstreams ?? [];
  const config = merge(
    {
      apiVersion: 'kubelet.config.k8s.io/v1beta1',
      kind: 'KubeletConfiguration',
      containerRuntimeEndpoint: CRI_SOCKET,
      resolvConf: resolverFile(machine.facts, settings) ?? '/etc/resolv.conf',
      failSwapOn: settings.os.swap === 'disable',
      featureGates,
    },
    kubelet?.config,
  );
  const flags = {
    'bootstrap-kubeconfig': '/etc/kubernetes/bootstrap-kubelet.conf',
    kubeconfig: '/etc/kubernetes/kubelet.conf',
    config: '/var/lib/kubelet/config.yaml',
    'config-dir': DROP_INS,
    'hostname-override': machine.name,
    'node-ip': machine.nodeAddresses.join(','),
    ...kubelet?.args,
  };
  return {
    name: 'kubelet',
    title: 'kubelet',
    programs: kubernetesPrograms(machine, version),
    files: [
      file(KUBELET_DROP_IN, stringify(config, { version: '1.1' }), KUBELET_UNIT),
      ...(upstreams.length > 0
        ? [file(OWN_RESOLVER, upstreams.map((server) => `nameserver ${server}\n`).join(''))]
        : []),
      daemon(KUBELET_UNIT, 'kubelet', [OS_UNIT, CONTAINERD_UNIT, ...machine.needs.units], {
        EnvironmentFile: `-${REGISTRATION_FILE}`,
        // Until kubeadm has run there is nothing to start.
        ExecCondition: '/usr/bin/test -f /var/lib/kubelet/config.yaml',
        ExecStart: `${commandLine(`${BIN}/kubelet`, flags)} $REGISTRATION`,
      }),
    ],
    units: [{ name: KUBELET_UNIT, running: joined }],
  };
}
