import { chmod, mkdir, readFile, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { attempt, Failure } from '../../base/errors.js';
import { makeReadable, put, run } from '../system.js';
import type { BuildCache } from './cache.js';
import { withDebs } from './debian-package.js';
import { copy } from './files.js';
import { librariesFor } from './libraries.js';
import { PLATFORM } from './versions.js';

/** Debian 12 has no sudo-rs and a very old rust-coreutils. sudo-rs uses the PAM and sudoers files of sudo. */
const PACKAGES = {
  'rust-coreutils': { depends: 'libc6', setuid: [] },
  'sudo-rs': { depends: 'libpam0g, sudo', setuid: ['usr/lib/cargo/bin/sudo', 'usr/lib/cargo/bin/su'] },
} as const;

type Name = keyof typeof PACKAGES;
const NAMES = Object.keys(PACKAGES) as Name[];

/** A folder whose `mirror` has an apt repository of newer packages, which leave a host's own libraries as they are. */
export async function backports(cache: BuildCache): Promise<string> {
  const tree = await newestTree(cache);
  return cache.folder('backports', [tree, PACKAGES], async (folder) => {
    const repository = join(folder, 'mirror/backports');
    await mkdir(repository, { recursive: true });
    for (const name of NAMES) await repack(tree, name, join(folder, name), repository);
    await put(join(repository, 'Packages'), `${await run('apt-ftparchive', ['packages', '.'], { cwd: repository })}\n`);
    await put(join(repository, 'Release'), `${await run('apt-ftparchive', ['release', '.'], { cwd: repository })}\n`);
  });
}

async function newestTree(cache: BuildCache): Promise<string> {
  const tree = await attempt(withDebs(cache, 'rust-tools', 'testing', NAMES));
  if (!(tree instanceof Failure)) return tree;
  const cause = tree.problem.evidence?.at(-1) ?? tree.message;
  cache.report(`Debian testing has no ${NAMES.join(' and ')} to give, so the lab takes Debian 13's: ${cause}`);
  return withDebs(cache, 'rust-tools', 'trixie', NAMES);
}

/** The programs stay Debian's own builds, pointed at private copies of the libraries that they were built for. */
async function repack(tree: string, name: Name, root: string, repository: string): Promise<void> {
  await run('dpkg-deb', ['--raw-extract', join(tree, `${name}.deb`), root]);
  const programs = await programsIn(root);
  const own = `/usr/lib/${name}-libraries`;
  for (const [path, source] of Object.entries(await librariesFor(programs, tree))) {
    // The host's PAM library goes with the host's PAM modules.
    if (!basename(path).startsWith('libpam')) await copy(source, join(root, own, basename(path)));
  }
  for (const program of programs) {
    await run('patchelf', ['--set-interpreter', join(own, basename(PLATFORM.loader)), program]);
    // Unlike a RUNPATH, an RPATH also holds for the libraries of libraries.
    await run('patchelf', ['--force-rpath', '--set-rpath', own, program]);
  }
  await makeReadable(root);
  for (const path of PACKAGES[name].setuid) await chmod(join(root, path), 0o4755);

  const control = join(root, 'DEBIAN/control');
  const fields = (await readFile(control, 'utf8')).replaceAll(/^(Pre-)?Depends:.*\n/gm, '');
  await put(control, `Depends: ${PACKAGES[name].depends}\n${fields}`);
  await rm(join(root, 'DEBIAN/md5sums'), { force: true });
  await run('dpkg-deb', ['-Znone', '--build', root, join(repository, `${name}.deb`)]);
  await rm(root, { recursive: true });
}

async function programsIn(root: string): Promise<string[]> {
  const files = await run('find', [join(root, 'usr'), '-type', 'f', '-perm', '-u+x', '!', '-name', '*.so']);
  const programs: string[] = [];
  for (const file of files.split('\n')) {
    if ((await readFile(file)).toString('latin1', 0, 4) === '\x7fELF') programs.push(file);
  }
  return programs;
}
