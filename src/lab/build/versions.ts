/** The upstream versions of the packaged programs, under the names that a cluster file gives them. */
export const VERSIONS = {
  /** This one is Debian 13's. The version of containerd 2 is read from its package. */
  containerd: '1.7.24',
  runc: '1.1.5',
  cniPlugins: '1.1.1',
  etcd: '3.5.16',
  coredns: '1.8.4',
  pause: '3.10',
} as const;

/** This machine's architecture, as releases and images name it, and as its C library does. */
export const PLATFORM =
  process.arch === 'arm64'
    ? { architecture: 'arm64', triplet: 'aarch64-linux-gnu', loader: 'lib/ld-linux-aarch64.so.1' }
    : { architecture: 'amd64', triplet: 'x86_64-linux-gnu', loader: 'lib64/ld-linux-x86-64.so.2' };
