import { mkdir, readdir, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { create as createTar } from 'tar';
import { put, together } from '../system.js';
import type { BuildCache } from './cache.js';
import { copy, fileDigest } from './files.js';
import { kubernetesPrograms, NODE_PROGRAMS, runtime, tools } from './packages.js';
import { PLATFORM, VERSIONS } from './versions.js';

const ARCH = PLATFORM.architecture;

export const CONTAINERD_PROGRAMS = ['containerd', 'containerd-shim-runc-v2', 'ctr'];

/** One file of an upstream release. */
interface Release {
  /** The upstream URL without its scheme. */
  path: string;
  /** The file itself, or for a gzipped tar, the source of each member. */
  content: string | Record<string, string>;
  /** The name of the checksum file beside it. */
  checksums: string;
  /** The checksum file holds the digest alone, without the file's name. */
  bare?: boolean;
}

function github(project: string, version: string, file: string): string {
  return `github.com/${project}/releases/download/v${version}/${file}`;
}

function members(prefix: string, folder: string, names: string[]): Record<string, string> {
  return Object.fromEntries(names.map((name) => [`${prefix}/${name}`, join(folder, name)]));
}

/** Folders in the mirror's layout, with the files that a node of this Kubernetes version downloads. */
export async function kubernetesReleases(cache: BuildCache, version: string): Promise<string[]> {
  const programs = await kubernetesPrograms(cache, version);
  return together(
    NODE_PROGRAMS.map((name) =>
      publish(cache, `${name}-${version}`, {
        path: `dl.k8s.io/release/v${version}/bin/linux/${ARCH}/${name}`,
        content: join(programs, name),
        checksums: `${name}.sha256`,
        bare: true,
      }),
    ),
  );
}

/** The same for the container runtime, the CNI plugins and etcd. */
export async function runtimeReleases(cache: BuildCache): Promise<string[]> {
  const [debian12, debian13] = await together([tools(cache), runtime(cache)]);
  const [programs, plugins] = [join(debian13, 'usr/bin'), join(debian13, 'usr/lib/cni')];
  const cni = `cni-plugins-linux-${ARCH}-v${VERSIONS.cniPlugins}.tgz`;
  const etcd = `etcd-v${VERSIONS.etcd}-linux-${ARCH}`;
  return together([
    containerdRelease(cache, debian13, VERSIONS.containerd),
    publish(cache, 'runc', {
      path: github('opencontainers/runc', VERSIONS.runc, `runc.${ARCH}`),
      content: join(debian12, 'usr/sbin/runc'),
      checksums: 'runc.sha256sum',
    }),
    publish(cache, 'cni-plugins', {
      path: github('containernetworking/plugins', VERSIONS.cniPlugins, cni),
      content: members('.', plugins, await readdir(plugins)),
      checksums: `${cni}.sha256`,
    }),
    publish(cache, 'etcd', {
      path: github('etcd-io/etcd', VERSIONS.etcd, `${etcd}.tar.gz`),
      content: members(etcd, programs, ['etcd', 'etcdctl', 'etcdutl']),
      checksums: 'SHA256SUMS',
    }),
  ]);
}

/** The release that holds the containerd of a Debian tree. */
export function containerdRelease(cache: BuildCache, tree: string, version: string): Promise<string> {
  const file = `containerd-${version}-linux-${ARCH}.tar.gz`;
  return publish(cache, 'containerd', {
    path: github('containerd/containerd', version, file),
    content: members('bin', join(tree, 'usr/bin'), CONTAINERD_PROGRAMS),
    checksums: `${file}.sha256sum`,
  });
}

export function publish(cache: BuildCache, name: string, release: Release): Promise<string> {
  return cache.folder(`release-${name}`, release, async (folder) => {
    const file = join(folder, release.path);
    if (typeof release.content === 'string') await copy(release.content, file);
    else await archive(file, release.content);
    const digest = await fileDigest(file);
    await put(join(dirname(file), release.checksums), release.bare ? digest : `${digest}  ${basename(file)}\n`);
  });
}

async function archive(file: string, content: Record<string, string>): Promise<void> {
  const staging = `${file}.members`;
  await mkdir(staging, { recursive: true });
  for (const [member, source] of Object.entries(content)) await copy(source, join(staging, member));
  await createTar({ file, cwd: staging, gzip: { level: 1 }, portable: true }, Object.keys(content));
  await rm(staging, { recursive: true });
}
