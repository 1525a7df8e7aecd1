import { mkdir, rename, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { Failure } from '../../base/errors.js';
import { cacheDirectory } from '../../base/paths.js';
import { exists, run, sha256, withLock } from '../system.js';

/** Folders that are built once. One is either whole or absent, wherever its build was killed. */
export class BuildCache {
  private readonly builds = new Map<string, Promise<string>>();

  constructor(
    readonly report: (message: string) => void,
    private readonly root: string = resolve(cacheDirectory(), 'lab'),
  ) {}

  /** The folder that `build` fills. A change in `recipe` makes a new one, and running labs keep the old. */
  folder(name: string, recipe: unknown, build: (folder: string) => Promise<void>): Promise<string> {
    const folder = join(this.root, `${name}-${sha256(JSON.stringify(recipe)).slice(0, 10)}`);
    const result = this.builds.get(folder) ?? this.ensure(name, folder, build);
    this.builds.set(folder, result);
    return result;
  }

  private async ensure(name: string, folder: string, build: (folder: string) => Promise<void>): Promise<string> {
    if (await exists(folder)) return folder;
    return withLock(folder, async () => {
      if (await exists(folder)) return folder;
      this.report(`Building ${name}`);
      const draft = `${folder}.partial`;
      await rm(draft, { recursive: true, force: true, maxRetries: 5 });
      await mkdir(draft, { recursive: true });
      try {
        await build(draft);
      } catch (error) {
        await rm(draft, { recursive: true, force: true, maxRetries: 5 });
        throw error;
      }
      await rename(draft, folder);
      return folder;
    });
  }
}

const CONFINED = ['--pdeathsig=KILL', 'unshare', '--mount', '--pid', '--mount-proc', '--kill-child'];

/** Runs a package tool so that its processes and mounts end with this process, even on SIGKILL. */
export async function runConfined(program: string, args: string[], env?: Record<string, string>): Promise<void> {
  try {
    await run('setpriv', [...CONFINED, program, ...args], { env });
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    const problem = {
      code: 'lab-build-failed',
      message: `${program} could not fetch or unpack the lab's packages.`,
      evidence: error.problem.evidence,
      next: 'Check the versions named and the connection to the package mirror, then run the same command.',
    };
    throw new Failure(problem, { cause: error });
  }
}
