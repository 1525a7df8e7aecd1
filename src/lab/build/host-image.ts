import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { join as commandLine } from 'shlex';
import { packageFile } from '../../base/paths.js';
import { run } from '../system.js';
import type { BuildCache } from './cache.js';
import { bootstrap, tools } from './packages.js';

const INSTALLED = [
  ...['systemd', 'systemd-sysv', 'dbus', 'openssh-server', 'sudo', 'ca-certificates'],
  ...['iproute2', 'iptables', 'nftables', 'kmod', 'procps'],
];
const INSTALLED_IN_VM = [...INSTALLED, 'udev', 'apparmor'];

/** Left for `apt-get install` on a host, from the lab's mirror. */
const INSTALLABLE = ['haproxy', 'conntrack', 'ethtool', 'ipset', 'socat', 'firewalld', 'fish', 'zram-tools'];

const DISK_SIZE = '40G';

const asset = (name: string): string => packageFile(`assets/lab/${name}.sh`);
const textsOf = (...names: string[]): Promise<string[]> =>
  Promise.all(names.map((name) => readFile(asset(name), 'utf8')));

function hook(name: string, ...args: string[]): string {
  return `--customize-hook=sh ${commandLine([asset(name)])} "$1" ${commandLine(args)}`;
}

function blankSystem(suite: string, folder: string, packages: string[], ownHook: string): Promise<void> {
  return bootstrap(suite, join(folder, 'root'), [
    '--variant=apt',
    `--include=${packages.join(',')}`,
    '--dpkgopt=force-unsafe-io',
    ...['doc', 'info', 'locale', 'man'].map((name) => `--dpkgopt=path-exclude=/usr/share/${name}/*`),
    hook('customize-image', join(folder, 'mirror/apt'), ...INSTALLABLE),
    ownHook,
  ]);
}

/** A folder with `root`, a blank Debian 12, and `mirror`, which holds its apt repository. */
export async function hostImage(cache: BuildCache): Promise<string> {
  const recipe = [INSTALLED, INSTALLABLE, await textsOf('customize-image', 'container-image')];
  return cache.folder('host-image', recipe, (folder) =>
    blankSystem('bookworm', folder, INSTALLED, hook('container-image')),
  );
}

/** A folder with `disk`, a blank Debian 13 on ext4, with its `vmlinuz` and `initrd`, and `mirror` as above. */
export async function vmImage(cache: BuildCache): Promise<string> {
  const busybox = join(await tools(cache), 'bin/busybox');
  const recipe = [INSTALLED_IN_VM, INSTALLABLE, DISK_SIZE, await textsOf('customize-image', 'vm-image', 'vm-init')];
  return cache.folder('vm-image', recipe, async (folder) => {
    await blankSystem('trixie', folder, INSTALLED_IN_VM, hook('vm-image', folder, busybox, asset('vm-init')));
    // The inode tables are marked as zeroed, or else every host would spend its first minutes writing them.
    const options = ['-q', '-t', 'ext4', '-E', 'lazy_itable_init=0', '-d', join(folder, 'root')];
    await run('mke2fs', [...options, join(folder, 'disk'), DISK_SIZE]);
    await rm(join(folder, 'root'), { recursive: true });
  });
}
