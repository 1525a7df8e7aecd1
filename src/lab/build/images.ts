import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { componentVersionsFor, NEWEST_MINOR, OLDEST_MINOR } from '../../cluster/versions.js';
import { run, together } from '../system.js';
import type { BuildCache } from './cache.js';
import { buildImage, type ImageRecipe } from './oci.js';
import { condaPrograms, CONTROL_PLANE_PROGRAMS, kubernetesPrograms, runtime, tools } from './packages.js';
import { PLATFORM, VERSIONS } from './versions.js';

// kubeadm's upgrade check runs the pause image with -v and expects success.
const PAUSE = `#!/bin/sh
if [ "$1" = -v ]; then echo "pause ${VERSIONS.pause}"; exit 0; fi
exec /bin/catatonit -P
`;

function programsIn(target: string, source: string, names: string[]): Record<string, string> {
  return Object.fromEntries(names.map((name) => [join(target, name), join(source, name)]));
}

function linksIn(folder: string, target: string, names: string[]): Record<string, string> {
  return Object.fromEntries(names.map((name) => [join(folder, name), target]));
}

async function busybox(cache: BuildCache): Promise<ImageRecipe> {
  const program = join(await tools(cache), 'bin/busybox');
  const applets = (await run(program, ['--list'])).split('\n').filter((name) => name !== 'busybox');
  return {
    repository: 'library/busybox',
    tags: ['lab'],
    programs: { 'bin/busybox': program },
    texts: { 'etc/passwd': 'root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n' },
    links: linksIn('bin', 'busybox', applets),
    command: ['sh'],
  };
}

/** The image answers to the tag of every supported Kubernetes version. */
function pauseTags(): string[] {
  const minors = Array.from({ length: NEWEST_MINOR - OLDEST_MINOR + 1 }, (_, index) => OLDEST_MINOR + index);
  return [...new Set([VERSIONS.pause, ...minors.map((minor) => componentVersionsFor(`1.${minor}.0`).pause)])];
}

async function pause(cache: BuildCache): Promise<ImageRecipe> {
  const debian = await tools(cache);
  return {
    repository: 'pause',
    tags: pauseTags(),
    programs: { 'bin/sh': join(debian, 'bin/busybox'), 'bin/catatonit': join(debian, 'usr/bin/catatonit') },
    texts: { pause: PAUSE },
    entrypoint: ['/pause'],
    user: '65535:65535',
  };
}

async function etcd(cache: BuildCache): Promise<ImageRecipe> {
  return {
    repository: 'etcd',
    tags: [`${VERSIONS.etcd}-0`],
    programs: programsIn('usr/local/bin', join(await runtime(cache), 'usr/bin'), ['etcd', 'etcdctl', 'etcdutl']),
    command: ['etcd'],
  };
}

export function corednsPrograms(cache: BuildCache): Promise<string> {
  const recipe = { packages: ['coredns'], version: VERSIONS.coredns, programs: ['coredns'], strip: true };
  return condaPrograms(cache, 'coredns', recipe);
}

async function coredns(cache: BuildCache): Promise<ImageRecipe> {
  return {
    repository: 'coredns/coredns',
    tags: [`v${VERSIONS.coredns}`],
    programs: programsIn('.', await corednsPrograms(cache), ['coredns']),
    entrypoint: ['/coredns'],
  };
}

async function controlPlane(cache: BuildCache, version: string, name: string): Promise<ImageRecipe> {
  const programs = programsIn('usr/local/bin', await kubernetesPrograms(cache, version), [name]);
  return { repository: name, tags: [`v${version}`], programs, command: [name] };
}

async function kubeProxy(cache: BuildCache, version: string): Promise<ImageRecipe> {
  const [kubernetes, debian] = await together([kubernetesPrograms(cache, version), tools(cache)]);
  const extensions = `usr/lib/${PLATFORM.triplet}/xtables`;
  const commands = ['iptables', 'ip6tables'].flatMap((name) => [name, `${name}-save`, `${name}-restore`]);
  return {
    repository: 'kube-proxy',
    tags: [`v${version}`],
    programs: {
      ...programsIn('usr/local/bin', kubernetes, ['kube-proxy']),
      ...programsIn('usr/sbin', join(debian, 'usr/sbin'), ['xtables-nft-multi', 'conntrack']),
      ...programsIn(extensions, join(debian, extensions), await readdir(join(debian, extensions))),
    },
    links: linksIn('usr/sbin', 'xtables-nft-multi', commands),
    command: ['kube-proxy'],
  };
}

function buildAll(cache: BuildCache, recipes: Promise<ImageRecipe>[]): Promise<string[]> {
  return together(recipes.map(async (recipe) => buildImage(cache, await recipe)));
}

/** Images that no upstream registry has. */
export function ownImages(cache: BuildCache): Promise<string[]> {
  return buildAll(cache, [busybox(cache)]);
}

/** Stand-ins for upstream's images, under the same names. To add one, write its recipe and list it here. */
export function upstreamImages(cache: BuildCache, versions: readonly string[]): Promise<string[]> {
  return buildAll(cache, [
    pause(cache),
    etcd(cache),
    coredns(cache),
    ...versions.flatMap((version) => [
      ...CONTROL_PLANE_PROGRAMS.map((name) => controlPlane(cache, version, name)),
      kubeProxy(cache, version),
    ]),
  ]);
}
