import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { quote } from 'shlex';
import { packageFile } from '../../base/paths.js';
import type { BuildCache } from './cache.js';
import { bootstrap } from './packages.js';

const INSTALLED = [
  ...['systemd', 'systemd-sysv', 'dbus', 'openssh-server', 'sudo', 'ca-certificates'],
  ...['iproute2', 'iptables', 'nftables', 'kmod', 'procps'],
];

/** Left for `apt-get install` on a host, from the lab's mirror. */
const INSTALLABLE = ['haproxy', 'conntrack', 'ethtool', 'ipset', 'socat'];

/** A folder with `root`, a blank Debian 12, and `mirror`, which holds its apt repository. */
export async function hostImage(cache: BuildCache): Promise<string> {
  const script = packageFile('assets/lab/customize-image.sh');
  return cache.folder('host-image', [INSTALLED, INSTALLABLE, await readFile(script, 'utf8')], (folder) =>
    bootstrap('bookworm', join(folder, 'root'), [
      '--variant=apt',
      `--include=${INSTALLED.join(',')}`,
      '--dpkgopt=force-unsafe-io',
      ...['doc', 'info', 'locale', 'man'].map((name) => `--dpkgopt=path-exclude=/usr/share/${name}/*`),
      `--customize-hook=sh ${quote(script)} "$1" ${quote(join(folder, 'mirror/apt'))} ${INSTALLABLE.join(' ')}`,
    ]),
  );
}
