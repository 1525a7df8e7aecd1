import { copyFile, mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { run } from '../system.js';
import { runConfined, type BuildCache } from './cache.js';

/** Makes a Debian tree from mmdebstrap's default mirror. */
export async function bootstrap(suite: string, folder: string, options: string[]): Promise<void> {
  // mmdebstrap ignores this machine's apt configuration, which may be what makes the mirror reachable.
  const settings = (await run('apt-config', ['dump', 'Acquire']))
    .split('\n')
    .filter((line) => /^Acquire::(https?::Proxy|Check-Valid-Until|Check-Date)\b/i.test(line));
  const inherited = settings.map((line) => `--aptopt=${line}`);
  await runConfined('mmdebstrap', ['--mode=root', '--format=directory', ...inherited, ...options, suite, folder]);
  await rm(join(folder, 'etc/apt/apt.conf.d/99mmdebstrap'), { force: true });
}

/** Packages and their dependencies, unpacked but not installed. */
export function unpacked(cache: BuildCache, name: string, suite: string, packages: string[]): Promise<string> {
  return cache.folder(name, [suite, packages], (folder) =>
    bootstrap(suite, folder, ['--variant=extract', `--include=${packages.join(',')}`]),
  );
}

/** From the hosts' own release: the registry, what goes into images, and a runc that suits the hosts' C library. */
export function tools(cache: BuildCache): Promise<string> {
  const packages = ['busybox-static', 'catatonit', 'conntrack', 'docker-registry', 'iptables', 'runc'];
  return unpacked(cache, 'tools', 'bookworm', packages);
}

/** From the next release, because Debian 12's containerd and etcd are too old for Kubernetes. */
export function runtime(cache: BuildCache): Promise<string> {
  return unpacked(cache, 'runtime', 'trixie', [
    'containerd',
    'containernetworking-plugins',
    'etcd-client',
    'etcd-server',
  ]);
}

export interface CondaRecipe {
  packages: string[];
  version: string;
  programs: string[];
  /** For programs whose upstream build has no symbols, while conda-forge's has. */
  strip?: boolean;
}

/** A folder that holds the named programs of some conda-forge packages. */
export function condaPrograms(cache: BuildCache, name: string, recipe: CondaRecipe): Promise<string> {
  return cache.folder(`${name}-${recipe.version}`, recipe, async (folder) => {
    // With a root of its own, a killed download cannot damage the user's package cache.
    const root = join(folder, 'micromamba');
    const prefix = join(root, 'prefix');
    await mkdir(root);
    const specs = recipe.packages.map((entry) => `${entry}==${recipe.version}`);
    const args = ['create', '--yes', '--no-deps', '--override-channels', '-c', 'conda-forge', '-p', prefix];
    await runConfined('micromamba', [...args, ...specs], {
      MAMBA_ROOT_PREFIX: root,
      CONDA_PKGS_DIRS: join(root, 'pkgs'),
    });
    for (const program of recipe.programs) {
      await copyFile(join(prefix, 'bin', program), join(folder, program));
      if (recipe.strip) await run('strip', [join(folder, program)]);
    }
    await rm(root, { recursive: true });
  });
}

export const NODE_PROGRAMS = ['kubeadm', 'kubelet', 'kubectl'];
export const CONTROL_PLANE_PROGRAMS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];

export function kubernetesPrograms(cache: BuildCache, version: string): Promise<string> {
  return condaPrograms(cache, 'kubernetes', {
    packages: ['kubernetes-server', 'kubernetes-node', 'kubernetes-client'],
    version,
    programs: [...NODE_PROGRAMS, ...CONTROL_PLANE_PROGRAMS, 'kube-proxy'],
  });
}
