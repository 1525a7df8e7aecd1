import { basename, join } from 'node:path';
import { attempt, Failure, Refusal } from '../../base/errors.js';
import type { LabRecord, Source } from '../record.js';
import { run, together } from '../system.js';
import type { BuildCache } from './cache.js';
import { packagedVersion, withDebs } from './debian-package.js';
import { tools } from './packages.js';
import { CONTAINERD_PROGRAMS, containerdRelease } from './releases.js';
import { PLATFORM, VERSIONS } from './versions.js';

export type ContainerdSeries = '2' | '1.7';

interface Packaged {
  version: string;
  /** A folder in the mirror's layout. */
  release: string;
}

/** Debian testing's containerd. That suite changes daily, so the lab must be able to do without. */
export async function containerd2(cache: BuildCache): Promise<Packaged | undefined> {
  const result = await attempt(fromTesting(cache));
  if (!(result instanceof Failure)) return result;
  const cause = result.problem.evidence?.at(-1) ?? result.message;
  cache.report(
    `Debian testing's containerd is of no use, so the lab has only Debian 13's ${VERSIONS.containerd}: ${cause}`,
  );
  return undefined;
}

async function fromTesting(cache: BuildCache): Promise<Packaged> {
  const [tree, debian12] = await together([withDebs(cache, 'containerd', 'testing', ['containerd']), tools(cache)]);
  // The hosts' loader fails on a program that needs a newer C library.
  const libraries = join(debian12, 'lib', PLATFORM.triplet);
  for (const program of CONTAINERD_PROGRAMS) {
    await run(join(libraries, basename(PLATFORM.loader)), [
      '--library-path',
      libraries,
      join(tree, 'usr/bin', program),
      '-v',
    ]);
  }
  const version = await packagedVersion(tree, 'containerd');
  return { version, release: await containerdRelease(cache, tree, version) };
}

/** The version that a new lab's cluster file pins, if any. */
export function chooseContainerd(
  asked: ContainerdSeries | undefined,
  source: Source,
  packaged2: string | undefined,
): string | undefined {
  if (asked === '1.7') return VERSIONS.containerd;
  if (source === 'upstream') return undefined;
  if (packaged2 !== undefined || asked === undefined) return packaged2 ?? VERSIONS.containerd;
  const next =
    'Use --containerd 1.7. To run another containerd, supply it with --artifacts and name it under versions.';
  throw new Refusal([{ code: 'lab-build-failed', message: 'The lab could not get containerd 2 from Debian.', next }]);
}

export function seriesOf({ source, containerd }: LabRecord): ContainerdSeries {
  return (containerd?.startsWith('1.7.') ?? source === 'packages') ? '1.7' : '2';
}
