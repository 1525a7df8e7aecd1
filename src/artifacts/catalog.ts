import { isBehind } from '../cluster/versions.js';

export type Arch = 'amd64' | 'arm64';

export type ArtifactName = 'kubeadm' | 'kubelet' | 'kubectl' | 'containerd' | 'runc' | 'cni-plugins' | 'etcd';

/** One file of an upstream release. */
export interface Artifact {
  name: string;
  /** Without a leading `v`. */
  version: string;
  arch: Arch;
  url: string;
  checksumUrl: string;
  /** Where the executables lie inside the gzipped tar archive; absent for a bare binary. */
  archive?: { directory: string };
  /** The name of the artifact that this is another build of. On a host, both have the same place. */
  standsFor?: string;
  /** A Helm chart's name. `url` is then its repository's index, which gives the archive's address and checksum. */
  chart?: string;
}

/** A plain file, the same for every architecture, whose checksum is known before it is fetched. */
export interface PinnedFile {
  name: string;
  version: string;
  url: string;
  sha256: string;
}

export type Fetchable = Artifact | PinnedFile;

type Location = Pick<Artifact, 'url' | 'checksumUrl' | 'archive'>;

function locate(name: ArtifactName, version: string, arch: Arch): Location {
  const release = (repository: string, file: string): string =>
    `https://github.com/${repository}/releases/download/v${version}/${file}`;

  switch (name) {
    case 'kubeadm':
    case 'kubelet':
    case 'kubectl': {
      const url = `https://dl.k8s.io/release/v${version}/bin/linux/${arch}/${name}`;
      return { url, checksumUrl: `${url}.sha256` };
    }
    case 'containerd': {
      const url = release('containerd/containerd', `containerd-${version}-linux-${arch}.tar.gz`);
      return { url, checksumUrl: `${url}.sha256sum`, archive: { directory: 'bin' } };
    }
    case 'runc':
      return {
        url: release('opencontainers/runc', `runc.${arch}`),
        checksumUrl: release('opencontainers/runc', 'runc.sha256sum'),
      };
    case 'cni-plugins': {
      const url = release('containernetworking/plugins', `cni-plugins-linux-${arch}-v${version}.tgz`);
      return { url, checksumUrl: `${url}.sha256`, archive: { directory: '.' } };
    }
    case 'etcd': {
      const directory = `etcd-v${version}-linux-${arch}`;
      return {
        url: release('etcd-io/etcd', `${directory}.tar.gz`),
        checksumUrl: release('etcd-io/etcd', 'SHA256SUMS'),
        archive: { directory },
      };
    }
  }
}

export function artifact(name: ArtifactName, version: string, arch: Arch): Artifact {
  const bare = version.replace(/^v/, '');
  return { name, version: bare, arch, ...locate(name, bare, arch) };
}

/** From this version on, containerd's usual build needs glibc 2.34. */
const CONTAINERD_FOR_NEW_GLIBC = '2.1';
export const NEW_GLIBC = '2.34';

/** The build of an artifact for hosts whose glibc is before `NEW_GLIBC`, if they need one of their own. */
export function staticBuildOf(usual: Fetchable): Artifact | undefined {
  if (usual.name !== 'containerd' || 'sha256' in usual || isBehind(usual.version, CONTAINERD_FOR_NEW_GLIBC))
    return undefined;
  const url = usual.url.replace(/containerd-(?=[^/]+$)/, 'containerd-static-');
  return { ...usual, name: 'containerd-static', standsFor: usual.name, url, checksumUrl: `${url}.sha256sum` };
}
