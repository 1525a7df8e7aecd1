export interface ComponentVersions {
  containerd: string;
  runc: string;
  cniPlugins: string;
  etcd: string;
  coredns: string;
  pause: string;
}

interface Release extends ComponentVersions {
  /** The patch that an upgrade passes through unless the user names another. */
  patch: string;
  calico: string;
  /** Flags that make this release's kubelet exit. */
  removedKubeletFlags: string[];
}

const runtime21 = { containerd: '2.1.9', runc: '1.3.6', cniPlugins: '1.9.1' };
const runtime23 = { containerd: '2.3.4', runc: '1.4.3', cniPlugins: '1.9.1' };

// prettier-ignore
const RELEASES: Record<number, Release> = {
  31: { patch: '1.31.14', ...runtime21, etcd: '3.5.31', coredns: '1.11.3', pause: '3.10', calico: '3.30.7', removedKubeletFlags: ['keep-terminated-pod-volumes', 'iptables-masquerade-bit', 'iptables-drop-bit'] },
  32: { patch: '1.32.10', ...runtime21, etcd: '3.5.31', coredns: '1.11.3', pause: '3.10', calico: '3.31.7', removedKubeletFlags: [] },
  33: { patch: '1.33.7', ...runtime21, etcd: '3.5.31', coredns: '1.12.0', pause: '3.10', calico: '3.31.7', removedKubeletFlags: [] },
  34: { patch: '1.34.11', ...runtime21, etcd: '3.6.12', coredns: '1.12.1', pause: '3.10.1', calico: '3.32.1', removedKubeletFlags: ['register-schedulable', 'cloud-config'] },
  35: { patch: '1.35.8', ...runtime23, etcd: '3.6.12', coredns: '1.12.4', pause: '3.10.1', calico: '3.32.1', removedKubeletFlags: ['pod-infra-container-image'] },
  36: { patch: '1.36.4', ...runtime23, etcd: '3.6.12', coredns: '1.14.2', pause: '3.10.2', calico: '3.32.1', removedKubeletFlags: [] },
  37: { patch: '1.37.3', ...runtime23, etcd: '3.7.0', coredns: '1.14.2', pause: '3.10.2', calico: '3.32.1', removedKubeletFlags: ['containerd', 'containerd-namespace', 'machine-id-file', 'boot-id-file', 'storage-driver-*'] },
};

/** The SHA-256 of manifests/calico.yaml at each tag. Entries stay for good, because running clusters keep their version. */
export const CALICO_MANIFESTS: Record<string, string> = {
  '3.30.7': 'ed105288f27c7ba4cae143bcaa3f6425f02d84fa94a4786cc8e3d371412c1a36',
  '3.31.7': 'd6d8a489a4ed8e5b8efd8b339047b496ca657b55ee2e3618e791507b0a853e8d',
  '3.32.1': 'a1df919d9721cf667accdc3e72848911b0cb25cfab7d2478ad0c996302c95744',
};

/** By etcd minor version: the oldest patch that may go on to the next minor, and the one we pass through. */
export const ETCD_EXITS: Record<number, { oldest: string; through: string }> = {
  5: { oldest: '3.5.26', through: '3.5.31' },
  6: { oldest: '3.6.12', through: '3.6.12' },
};

export const OLDEST_MINOR = 31;
export const NEWEST_MINOR = 37;
export const SUPPORTED = `1.${OLDEST_MINOR} to 1.${NEWEST_MINOR}`;
/** What `init` writes. */
export const SUGGESTED_VERSION = '1.34.3';
/** From this minor version on, the kubelet refuses cgroup v1 unless told otherwise. */
export const CGROUP_V2_MINOR = 35;

export function minorOf(version: string): number {
  return Number(version.split('.')[1]);
}

export function compareVersions(left: string, right: string): number {
  return left.localeCompare(right, 'en', { numeric: true });
}

export function newest(first: string, ...rest: string[]): string {
  return rest.reduce((best, version) => (compareVersions(version, best) > 0 ? version : best), first);
}

export function isSupported(version: string): boolean {
  return version.startsWith('1.') && minorOf(version) in RELEASES;
}

/** The facts about a minor version; for an unsupported one, those of the nearest. */
export function releaseOf(minor: number): Release {
  const release = RELEASES[Math.min(Math.max(minor, OLDEST_MINOR), NEWEST_MINOR)];
  if (!release) throw new RangeError(`${minor} is not a minor version`);
  return release;
}

export function componentVersionsFor(kubernetes: string): ComponentVersions {
  const { patch, calico, removedKubeletFlags, ...versions } = releaseOf(minorOf(kubernetes));
  return versions;
}

export function isRemovedKubeletFlag(flag: string, kubernetes: string): boolean {
  return Object.entries(RELEASES)
    .filter(([minor]) => Number(minor) <= minorOf(kubernetes))
    .flatMap(([, release]) => release.removedKubeletFlags)
    .some((name) => (name.endsWith('*') ? flag.startsWith(name.slice(0, -1)) : flag === name));
}

export function isBehind(version: string | undefined, target: string): boolean {
  return version !== undefined && compareVersions(version, target) < 0;
}
