import { hostAsset, sh } from '../base/shell.js';
import { isV6 } from '../cluster/addresses.js';
import { API_PORT, CONFIG } from '../cluster/layout.js';
import { hasRole, isNode, type Host, type Settings } from '../cluster/settings.js';
import { minorOf } from '../cluster/versions.js';
import { file, type Component, type ManagedFile } from './component.js';
import { firewallOf, rulesKeeperOf } from './firewall.js';
import type { Machine } from './machine.js';
import { UNIT_DIRECTORY, unitFile, unitText } from './systemd.js';

export const OS_UNIT = 'kubewright-os.service';
const SCRIPT = `${CONFIG}/os-settings.sh`;
const ENVIRONMENT = `${CONFIG}/os.env`;
/** Services that turn swap on after swap.target. */
const LATE_SWAP = ['zramswap', 'zram-config', 'dphys-swapfile', 'cloud-init'].map((name) => `${name}.service`);
/** The last release whose kubeadm asks for the conntrack program. */
const CONNTRACK_MINOR = 31;

export function holdsEtcd(host: Host, settings: Settings): boolean {
  return hasRole(host, settings.etcd.mode === 'stacked' ? 'control-plane' : 'etcd');
}

/** What the cluster's users connect to. */
function clientPorts(host: Host, { network: { nodePorts } }: Settings): string[] {
  return [
    ...(isNode(host) ? ['10256/tcp', `${nodePorts}/tcp`, `${nodePorts}/udp`] : []),
    ...(hasRole(host, 'control-plane') ? [`${API_PORT}/tcp`] : []),
  ];
}

/** All that must be open on a host: ports such as 179/tcp, and the numbers of IP protocols. */
export function openingsOf(host: Machine, settings: Settings): string[] {
  return [
    ...(isNode(host) ? ['10250/tcp'] : []),
    ...clientPorts(host, settings),
    ...(isNode(host) ? host.needs.openings : []),
    ...(holdsEtcd(host, settings) ? ['2379-2380/tcp'] : []),
  ];
}

function kernelSettings(
  host: Host,
  { os, network, kubernetes }: Settings,
): { modules: string[]; sysctls: Record<string, string> } {
  if (!isNode(host)) return { modules: os.modules ?? [], sysctls: os.sysctls ?? {} };
  const ipvs = kubernetes.kubeProxy.mode === 'ipvs' ? ['ip_vs', 'ip_vs_rr', 'ip_vs_wrr', 'ip_vs_sh'] : [];
  return {
    modules: ['overlay', 'br_netfilter', ...ipvs, ...(os.modules ?? [])],
    sysctls: {
      'net.ipv4.ip_forward': '1',
      'net.bridge.bridge-nf-call-iptables': '1',
      ...(network.pods.some(isV6) && {
        'net.ipv6.conf.all.forwarding': '1',
        'net.bridge.bridge-nf-call-ip6tables': '1',
      }),
      ...os.sysctls,
    },
  };
}

/** Swap may come on at any time, and the kubelet looks only when it starts. As a drop-in, this restarts no kubelet. */
function swapGuard(): ManagedFile {
  const text = unitText({ Service: { ExecStartPre: `-/bin/bash ${SCRIPT} swap` } });
  return {
    ...file(`${UNIT_DIRECTORY}/kubelet.service.d/kubewright-swap.conf`, text),
    why: 'it turns swap off before each start of the kubelet',
  };
}

/** Modules, sysctls, swap, SELinux and firewalld. A unit applies them at each boot, so no file of the system is edited. */
export function osComponent(machine: Machine, settings: Settings, peers: readonly Machine[] = []): Component {
  const { facts } = machine;
  const { modules, sysctls } = kernelSettings(machine, settings);
  const { swap, selinux } = isNode(machine) ? settings.os : { swap: 'keep', selinux: 'keep' };
  const firewall = firewallOf(machine, settings, {
    openings: openingsOf(machine, settings),
    clients: clientPorts(machine, settings),
    peers,
    before: facts.installed.files[ENVIRONMENT]?.content ?? '',
  });
  const environment = [sh`SWAP=${swap}`, sh`SELINUX=${selinux}`, ...firewall.environment];
  const keeper = rulesKeeperOf(machine, settings);
  const drift = [
    ...(swap === 'disable' && facts.swapOn ? ['swap is on'] : []),
    ...(selinux === 'permissive' && facts.selinuxEnforcing ? ['SELinux is enforcing'] : []),
    ...facts.driftedSysctls.map((name) => `the sysctl ${name} has another value`),
    ...firewall.drift,
  ];
  const lines = (items: string[]): string => items.map((item) => `${item}\n`).join('');
  return {
    name: 'os',
    title: 'OS settings',
    programs: [],
    files: [
      file('/etc/modules-load.d/kubewright.conf', lines(modules), OS_UNIT),
      file(
        '/etc/sysctl.d/90-kubewright.conf',
        lines(Object.entries(sysctls).map(([name, value]) => `${name}=${value}`)),
        OS_UNIT,
      ),
      file(ENVIRONMENT, lines(environment), OS_UNIT),
      ...(isNode(machine) ? machine.needs.files : []),
      {
        ...file(SCRIPT, ['systemd.sh', 'firewalld.sh', 'os-settings.sh'].map(hostAsset).join('\n'), OS_UNIT),
        why: 'it handles firewalld and late swap',
      },
      unitFile(OS_UNIT, {
        Unit: {
          Description: 'OS settings for Kubernetes',
          After: ['swap.target systemd-sysctl.service firewalld.service', ...LATE_SWAP].join(' '),
        },
        Service: { Type: 'oneshot', RemainAfterExit: 'yes', ExecStart: `/bin/bash ${SCRIPT}` },
      }),
      ...(swap === 'disable' ? [swapGuard()] : []),
      ...keeper.files,
    ],
    units: [{ name: OS_UNIT, running: true, harmless: true, stale: drift.join(', ') || undefined }, ...keeper.units],
  };
}

/** The OS packages that the host lacks. */
export function missingPackages(machine: Machine, { kubernetes, etcd }: Settings): string[] {
  const { commands, membership } = machine.facts;
  const { mode } = kubernetes.kubeProxy;
  // Pods bring their own ipset and nft, but a reset needs the host's to take away what those made.
  const forReset = {
    ...(mode === 'ipvs' && { ipset: 'ipset' }),
    ...machine.needs.resetPackages,
    ...(mode === 'nftables' && { nft: 'nftables' }),
  };
  const byCommand = {
    iptables: 'iptables',
    ...(membership !== 'joined' && forReset),
    ...(hasRole(machine, 'control-plane') &&
      etcd.backup?.schedule && { tar: 'tar', ...(etcd.backup.password && { openssl: 'openssl' }) }),
    ...machine.needs.packages,
    ...(minorOf(kubernetes.version) <= CONNTRACK_MINOR && {
      conntrack: commands.includes('apt-get') ? 'conntrack' : 'conntrack-tools',
    }),
  };
  const needed = isNode(machine) ? Object.entries(byCommand).filter(([command]) => !commands.includes(command)) : [];
  return [...new Set([...needed.map(([, name]) => name), ...machine.facts.missingPackages])];
}
