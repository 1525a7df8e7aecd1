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
  helm: string;
  /** The minor versions of etcd that understand the flags which this release's kubeadm gives a stacked member. */
  etcdLines: string[];
  /** The oldest minor version of containerd that upstream supports with this release. */
  oldestContainerd: string;
}

const runtime = { containerd: '2.3.4', runc: '1.4.3', cniPlugins: '1.9.1' };

/** docs/versions.md names the record that each of these comes from. */
// prettier-ignore
const RELEASES: Record<number, Release> = {
  31: { patch: '1.31.14', ...runtime, etcd: '3.5.32', coredns: '1.11.3', pause: '3.10', calico: '3.30.7', helm: '3.19.0', etcdLines: ['3.5', '3.6'], oldestContainerd: '1.6' },
  32: { patch: '1.32.10', ...runtime, etcd: '3.5.32', coredns: '1.11.3', pause: '3.10', calico: '3.31.7', helm: '3.19.0', etcdLines: ['3.5', '3.6'], oldestContainerd: '1.6' },
  33: { patch: '1.33.7', ...runtime, etcd: '3.5.32', coredns: '1.12.0', pause: '3.10', calico: '3.31.7', helm: '3.19.0', etcdLines: ['3.5', '3.6'], oldestContainerd: '1.6' },
  34: { patch: '1.34.11', ...runtime, etcd: '3.6.11', coredns: '1.12.1', pause: '3.10.1', calico: '3.32.1', helm: '3.19.0', etcdLines: ['3.5', '3.6', '3.7'], oldestContainerd: '1.6' },
  35: { patch: '1.35.8', ...runtime, etcd: '3.6.11', coredns: '1.13.1', pause: '3.10.1', calico: '3.32.1', helm: '3.20.2', etcdLines: ['3.5', '3.6', '3.7'], oldestContainerd: '1.7' },
  36: { patch: '1.36.4', ...runtime, etcd: '3.6.11', coredns: '1.14.2', pause: '3.10.2', calico: '3.32.1', helm: '3.21.4', etcdLines: ['3.6', '3.7'], oldestContainerd: '2.2' },
  37: { patch: '1.37.3', ...runtime, etcd: '3.7.0', coredns: '1.14.6', pause: '3.10.2', calico: '3.32.1', helm: '3.22.1', etcdLines: ['3.6', '3.7'], oldestContainerd: '2.2' },
  38: { patch: '1.38.0', ...runtime, etcd: '3.7.1', coredns: '1.14.7', pause: '3.10.2', calico: '3.32.1', helm: '3.22.1', etcdLines: ['3.6', '3.7'], oldestContainerd: '2.2' },
};

/** The SHA-256 of manifests/calico.yaml at each tag. Entries stay for good, because running clusters keep their version. */
export const CALICO_MANIFESTS: Record<string, string> = {
  '3.30.7': 'ed105288f27c7ba4cae143bcaa3f6425f02d84fa94a4786cc8e3d371412c1a36',
  '3.31.7': 'd6d8a489a4ed8e5b8efd8b339047b496ca657b55ee2e3618e791507b0a853e8d',
  '3.32.1': 'a1df919d9721cf667accdc3e72848911b0cb25cfab7d2478ad0c996302c95744',
};

/** By etcd minor version: the oldest patch that may go on to the next minor, and the one we pass through. */
export const ETCD_EXITS: Record<number, { oldest: string; through: string }> = {
  5: { oldest: '3.5.26', through: '3.5.32' },
  6: { oldest: '3.6.11', through: '3.6.11' },
};

export const OLDEST_MINOR = 31;
export const NEWEST_MINOR = 38;
export const SUPPORTED = `1.${OLDEST_MINOR} to 1.${NEWEST_MINOR}`;
/** What `init` writes. */
export const SUGGESTED_VERSION = '1.36.4';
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
  const { containerd, runc, cniPlugins, etcd, coredns, pause } = releaseOf(minorOf(kubernetes));
  return { containerd, runc, cniPlugins, etcd, coredns, pause };
}

/** The oldest etcd that kubeadm accepts when it is not stacked. The limit rose in a patch of each older minor version. */
export function oldestOutsideEtcd(kubernetes: string): string {
  const raisedIn = ['1.31.14', '1.32.10', '1.33.6', '1.34.2'].find((each) => minorOf(each) === minorOf(kubernetes));
  return raisedIn !== undefined && compareVersions(kubernetes, raisedIn) < 0 ? '3.5.11' : '3.5.24';
}

export function isBehind(version: string | undefined, target: string): boolean {
  return version !== undefined && compareVersions(version, target) < 0;
}
