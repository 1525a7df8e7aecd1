import { mkdir, readFile, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { parseDocument } from 'yaml';
import { artifact } from '../dist/artifacts/catalog.js';
import { ArtifactStore } from '../dist/artifacts/store.js';
import { Refusal } from '../dist/base/errors.js';
import { packageFile } from '../dist/base/paths.js';
import { sh } from '../dist/base/shell.js';
import { settingsOf, type Settings } from '../dist/cluster/settings.js';
import { load } from '../dist/index.js';
import { labDown, labUp, type Lab, type LabOptions } from '../dist/lab/index.js';
import { interruption } from './measure.js';
import { inScratchFolder, OWN_FOLDERS } from './paths.js';

const ARCH = process.arch === 'arm64' ? 'arm64' : 'amd64';

/** Fresh lab hosts, with every program already downloaded and unpacked for both sides. */
export class Site {
  constructor(
    readonly lab: Lab,
    private readonly folder: string,
  ) {}

  /** The command line of the baseline script. */
  script(...args: string[]): string[] {
    return ['bash', packageFile('bench/baseline.sh'), this.folder, ...args];
  }

  async on(host: string, script: string): Promise<string> {
    return (await execa('ssh', ['-F', this.lab.sshConfig, host, script], { stdin: 'ignore' })).stdout;
  }

  async addWorkerToFile(name: string): Promise<void> {
    const file = parseDocument(await readFile(this.lab.clusterFile, 'utf8'));
    const address = this.lab.hosts.find((host) => host.name === name)?.address;
    file.addIn(['hosts'], { name, address, roles: ['worker'] });
    await writeFile(this.lab.clusterFile, file.toString());
  }
}

/** Fills Kubewright's cache, and links the same files into a folder for each Kubernetes version. */
async function fetchPrograms(lab: Lab, settings: Settings, folder: string): Promise<void> {
  const store = new ArtifactStore(settings, { directory: join(OWN_FOLDERS.KUBEWRIGHT_CACHE_DIR, 'artifacts') });
  const { containerd, runc, cniPlugins } = settings.versions;
  const wanted = [
    ['containerd', containerd, 'runtime'],
    ['runc', runc, 'runtime'],
    ['cni-plugins', cniPlugins, 'cni'],
    ...lab.kubernetes.flatMap((version) =>
      (['kubeadm', 'kubelet', 'kubectl'] as const).map((name) => [name, version, version] as const),
    ),
  ] as const;
  const options = { signal: interruption.signal, onProgress: (): void => undefined };
  try {
    for (const [name, version, group] of wanted) {
      await mkdir(join(folder, group), { recursive: true });
      for (const file of await store.files(artifact(name, version, ARCH), options))
        await symlink(file.path, join(folder, group, file.name));
    }
  } finally {
    await store.close();
  }
}

function scriptSettings(lab: Lab, { kubernetes, versions, network, artifacts, preflight }: Settings): string {
  return [
    ...lab.hosts.map(({ name, address }) => sh`address[${name}]=${address}`),
    sh`control_planes=(${lab.hosts.filter(({ kind }) => kind === 'control-plane').map(({ name }) => name)})`,
    sh`workers=(${lab.hosts.filter(({ kind }) => kind === 'worker').map(({ name }) => name)})`,
    sh`ssh_config=${lab.sshConfig}`,
    sh`version=${kubernetes.version} etcd=${versions.etcd} coredns=${versions.coredns} pause=${versions.pause}`,
    sh`registry=${artifacts?.registries?.['registry.k8s.io']?.mirrors?.[0] ?? ''}`,
    sh`corefile=${network.dns.corefile ?? ''}`,
    sh`waived=${preflight?.waive?.join(',') ?? ''}\n`,
  ].join('\n');
}

export function onFreshHosts(shape: Omit<LabOptions, 'directory'>, work: (site: Site) => Promise<void>): Promise<void> {
  return inScratchFolder(async (folder) => {
    const directory = join(folder, 'lab');
    try {
      const lab = await labUp({ ...shape, directory, onProgress: console.error });
      const { cluster, problems } = await load(lab.clusterFile);
      if (!cluster) throw new Refusal(problems);
      const settings = settingsOf(cluster);
      await fetchPrograms(lab, settings, folder);
      await writeFile(join(folder, 'settings.sh'), scriptSettings(lab, settings));
      // What the set-up wrote must not be flushed on the clock.
      await execa('sync', ['-f', folder]);
      await work(new Site(lab, folder));
    } finally {
      await labDown(directory);
    }
  });
}
