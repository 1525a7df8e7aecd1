import { readdir, readFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { packageFile } from '../../base/paths.js';
import { pathIn, requireRecord } from '../record.js';
import { exists, run } from '../system.js';
import { BuildCache } from './cache.js';
import { merge, share } from './files.js';
import { buildImage, type ImageRecipe } from './oci.js';
import { tools, unpacked } from './packages.js';

const OPERATOR_IMAGE = 'docker.io/library/kubewright:lab';

const HOME = 'opt/kubewright';
const USER = 65532;

async function filesBelow(folder: string): Promise<string[]> {
  const entries = await readdir(packageFile(folder), { withFileTypes: true });
  const lists = entries.map(async (entry) => {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) return entry.name === 'node_modules' ? [] : filesBelow(path);
    return /\.(d\.[cm]?ts|map|md)$/.test(entry.name) ? [] : [path];
  });
  return (await Promise.all(lists)).flat();
}

/** The build and the packages that it needs to run, as the lock file of a checkout lists them. */
async function packageFiles(): Promise<Record<string, string>> {
  const lock = JSON.parse(await readFile(packageFile('package-lock.json'), 'utf8')) as {
    packages: Record<string, { dev?: boolean }>;
  };
  const folders = ['dist', 'assets'];
  for (const [path, { dev }] of Object.entries(lock.packages))
    if (path !== '' && !dev && (await exists(packageFile(path)))) folders.push(path);
  const paths = ['package.json', ...(await Promise.all(folders.map(filesBelow))).flat()];
  return Object.fromEntries(paths.map((path) => [join(HOME, path), packageFile(path)]));
}

/** What the Dockerfile makes: Node.js, OpenSSH, a shell and this package, for a user who is not root. */
async function recipe(cache: BuildCache): Promise<ImageRecipe> {
  const libraries = await unpacked(cache, 'openssh', 'bookworm', ['openssh-client', 'libstdc++6']);
  const busybox = join(await tools(cache), 'bin/busybox');
  const applets = (await run(busybox, ['--list'])).split('\n').filter((name) => name !== 'busybox');
  return {
    repository: 'library/kubewright',
    tags: ['lab'],
    libraries,
    programs: {
      'usr/local/bin/node': process.execPath,
      'usr/bin/ssh': join(libraries, 'usr/bin/ssh'),
      'bin/busybox': busybox,
    },
    files: await packageFiles(),
    texts: {
      'etc/passwd': `root:x:0:0::/root:/bin/sh\nkubewright:x:${USER}:${USER}::/tmp:/bin/sh\n`,
      'usr/local/bin/kubewright': `#!/bin/sh\nexec node /${HOME}/dist/bin/kubewright.js "$@"\n`,
    },
    links: Object.fromEntries(applets.map((name) => [`bin/${name}`, 'busybox'])),
    entrypoint: ['kubewright'],
    user: `${USER}:${USER}`,
  };
}

/** Puts an image of this checkout's build in a lab's registry, and gives its name. It is made once for each lab. */
export async function addOperatorImage(directory: string, report: (message: string) => void): Promise<string> {
  const lab = await requireRecord(resolve(directory));
  // The image changes with every build, so it goes with the lab and not into the shared cache.
  const own = new BuildCache(report, pathIn(lab, 'services', 'images'));
  const image = await buildImage(own, await recipe(new BuildCache(report)));
  await merge(image, pathIn(lab, 'services', 'registry'), share);
  return OPERATOR_IMAGE;
}
