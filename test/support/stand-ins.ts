import { readdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { artifact, type ArtifactName } from '../../src/artifacts/catalog.js';
import { componentVersionsFor } from '../../src/cluster/versions.js';
import { BuildCache } from '../../src/lab/build/cache.js';
import { withDebs } from '../../src/lab/build/debian-package.js';
import { merge, share } from '../../src/lab/build/files.js';
import { corednsPrograms, upstreamImages } from '../../src/lab/build/images.js';
import { buildImage } from '../../src/lab/build/oci.js';
import { runtime, tools } from '../../src/lab/build/packages.js';
import { CONTAINERD_PROGRAMS, kubernetesReleases, publish } from '../../src/lab/build/releases.js';
import { PLATFORM } from '../../src/lab/build/versions.js';

// The packaged etcd and CoreDNS are older than their names here say, so these drop the settings that they reject.
const ETCD = `#!/bin/sh
for flag; do
  shift
  case $flag in --feature-gates=* | --watch-progress-notify-interval=*) ;; *) set -- "$@" "$flag" ;; esac
done
exec /real/etcd "$@"
`;
const COREDNS = `#!/bin/sh
busybox grep -v '^ *disable ' /etc/coredns/Corefile >/dev/shm/Corefile
exec /real/coredns -conf /dev/shm/Corefile
`;

/** Fills `files` and `images` in a folder with the lab's packaged programs, under the default versions' names. */
export async function buildStandIns(folder: string, kubernetes: string) {
  const cache = new BuildCache(console.log);
  const own = new BuildCache(() => undefined, join(folder, 'builds'));
  const versions = componentVersionsFor(kubernetes);
  const [debian12, debian13] = await Promise.all([tools(cache), runtime(cache)]);
  const testing = await withDebs(cache, 'containerd', 'testing', ['containerd']);
  const plugins = join(debian13, 'usr/lib/cni');

  const release = (name: ArtifactName, version: string, from: string, programs: string[]) => {
    const { url, checksumUrl, archive } = artifact(name, version, PLATFORM.architecture as 'amd64' | 'arm64');
    const content = archive
      ? Object.fromEntries(programs.map((program) => [`${archive.directory}/${program}`, join(from, program)]))
      : join(from, name);
    return publish(own, name, { path: url.replace('https://', ''), content, checksums: basename(checksumUrl) });
  };
  const releases = await Promise.all([
    kubernetesReleases(cache, kubernetes),
    release('containerd', versions.containerd, join(testing, 'usr/bin'), CONTAINERD_PROGRAMS),
    release('runc', versions.runc, join(debian12, 'usr/sbin'), []),
    release('cni-plugins', versions.cniPlugins, plugins, await readdir(plugins)),
    release('etcd', versions.etcd, join(debian13, 'usr/bin'), ['etcd', 'etcdctl', 'etcdutl']),
  ]);

  const wrapped = (repository: string, tag: string, program: string, script: string) => {
    const name = basename(program);
    return buildImage(own, {
      repository,
      tags: [tag],
      libraries: debian12,
      programs: { [`real/${name}`]: program, 'bin/busybox': join(debian12, 'bin/busybox') },
      links: { 'bin/sh': 'busybox' },
      texts: { [`bin/${name}`]: script },
      entrypoint: [name],
    });
  };
  const images = await Promise.all([
    wrapped('etcd', `${versions.etcd}-0`, join(debian13, 'usr/bin/etcd'), ETCD),
    wrapped('coredns/coredns', `v${versions.coredns}`, join(await corednsPrograms(cache), 'coredns'), COREDNS),
    upstreamImages(cache, [kubernetes]),
  ]);

  for (const built of releases.flat()) await merge(built, join(folder, 'files'), share);
  for (const built of images.flat()) await merge(built, join(folder, 'images'), share);
}
