import type { Problem } from '../../base/errors.js';
import { isNode, type Settings } from '../../cluster/settings.js';
import { isBehind, minorOf } from '../../cluster/versions.js';
import type { Machine } from '../../components/machine.js';

export type Objection = Pick<Problem, 'message' | 'evidence' | 'next'> | false;

/** By the ID in os-release. The kubelet's unit needs ExecCondition, which RHEL's systemd has from 8.3 on. */
const OLDEST_RELEASES: Record<string, { name: string; version: string }> = {
  debian: { name: 'Debian', version: '11' },
  ubuntu: { name: 'Ubuntu', version: '20.04' },
  rhel: { name: 'RHEL', version: '8.3' },
  rocky: { name: 'Rocky Linux', version: '8.3' },
  almalinux: { name: 'AlmaLinux', version: '8.3' },
};

/** A derivative counts its releases in its own way, so its age is told by its C library. */
const FAMILIES = {
  rhel: { glibc: '2.28', kernel: '4.18', oldest: 'RHEL 8.3' },
  debian: { glibc: '2.31', kernel: '5.4', oldest: 'Debian 11 or Ubuntu 20.04' },
};

/** The kubeadm of these minor versions refuses a kernel before 4.19; later ones only warn. */
const STRICT_KUBEADM_MINORS = [32, 33];
const NFTABLES_KERNEL = '5.13';
function familyOf({ facts: { os } }: Machine): (typeof FAMILIES)['rhel'] | undefined {
  const names = [os.id, ...os.like];
  if (names.some((name) => ['rhel', 'rocky', 'almalinux'].includes(name))) return FAMILIES.rhel;
  return names.some((name) => ['debian', 'ubuntu'].includes(name)) ? FAMILIES.debian : undefined;
}

export function unsupportedSystem(machine: Machine): Objection {
  const { os, glibc } = machine.facts;
  const family = familyOf(machine);
  if (!family) {
    const next = `Use ${Object.values(OLDEST_RELEASES)
      .map(({ name, version }) => `${name} ${version}`)
      .join(', ')}, or a later release.`;
    return { message: `${os.name || 'This system'} is not supported.`, next };
  }
  const oldest = OLDEST_RELEASES[os.id];
  // Debian's testing and unstable have no number.
  const isOld = oldest && os.version !== '' ? isBehind(os.version, oldest.version) : isBehind(glibc, family.glibc);
  return (
    isOld && {
      message: `${os.name} is too old.`,
      next: `Use ${oldest ? `${oldest.name} ${oldest.version}` : `a release as new as ${family.oldest}`}, or a later one.`,
    }
  );
}

export function unsupportedKernel(machine: Machine, { kubernetes, preflight }: Settings): Objection {
  const { kernel: release } = machine.facts;
  const kernel = /^\d+\.\d+/.exec(release ?? '')?.[0];
  const needs = (who: string, version: string, instead = ''): Objection =>
    isBehind(kernel, version) && {
      message: `${who} needs Linux ${version} or later, and the host runs ${release ?? ''}.`,
      next: `Boot a later kernel${instead}.`,
    };
  const minor = minorOf(kubernetes.version);
  const isStrict = STRICT_KUBEADM_MINORS.includes(minor) && !preflight?.waive?.includes('SystemVerification');
  return (
    isNode(machine) &&
    (needs('A node', (familyOf(machine) ?? FAMILIES.debian).kernel) ||
      (kubernetes.kubeProxy.mode === 'nftables' &&
        needs("kube-proxy's nftables mode", NFTABLES_KERNEL, ', or set kubernetes.kubeProxy.mode to iptables')) ||
      (isStrict &&
        needs(`kubeadm 1.${minor}`, '4.19', ', use Kubernetes 1.34, or add SystemVerification to preflight.waive')))
  );
}

export function unsupportedProcessor(machine: Machine): Objection {
  const { x86V2For } = machine.needs;
  if (!isNode(machine) || !machine.facts.lacksX86V2 || x86V2For === undefined) return false;
  return {
    message: `${x86V2For} needs an x86-64-v2 processor, and the host's lacks SSE4.2 or POPCNT.`,
    next: 'Give the virtual machine the CPU type host or x86-64-v2, or set network.plugin to bridge.',
  };
}
