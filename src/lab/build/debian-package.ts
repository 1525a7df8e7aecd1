import { join } from 'node:path';
import { run } from '../system.js';
import type { BuildCache } from './cache.js';
import { bootstrap } from './packages.js';

/** A tree with some packages and their dependencies unpacked, and those packages themselves as `/NAME.deb`. */
export function withDebs(cache: BuildCache, name: string, suite: string, packages: string[]): Promise<string> {
  const options = [
    '--variant=extract',
    `--include=${packages.join(',')}`,
    ...packages.map((each) => `--extract-hook=cp "$1"/var/cache/apt/archives/${each}_*.deb "$1/${each}.deb"`),
  ];
  return cache.folder(`${name}-${suite}`, options, (folder) => bootstrap(suite, folder, options));
}

export async function packagedVersion(tree: string, name: string): Promise<string> {
  return upstreamVersion(await run('dpkg-deb', ['--field', join(tree, `${name}.deb`), 'Version']));
}

/** Takes Debian's epoch, repacking mark and revision off a version, as in `1:2.1.9+ds1-1`. */
export function upstreamVersion(debian: string): string {
  const [, release = debian, stage, number = ''] =
    /(\d+\.\d+\.\d+)(?:~(alpha|beta|rc)\.?(\d+))?/.exec(debian.replace(/.*really/, '')) ?? [];
  return stage === undefined ? release : `${release}-${stage}.${number}`;
}
