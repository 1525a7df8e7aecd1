import { mkdtemp, readdir, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { BuildCache } from '../../../src/lab/build/cache.js';

describe.runIf(process.platform === 'linux')('the build cache', () => {
  let root: string;
  const cache = (): BuildCache => new BuildCache(() => undefined, root);
  const writes = (name: string) => (folder: string) => writeFile(join(folder, name), '');
  beforeEach(async () => void (root = await mkdtemp(join(tmpdir(), 'kubewright-cache-'))));
  afterEach(() => rm(root, { recursive: true }));

  it('builds once for two commands at the same time, and again for a new recipe', async () => {
    const build = vi.fn(writes('file'));
    await Promise.all([cache().folder('thing', 1, build), cache().folder('thing', 1, build)]);
    expect(build).toHaveBeenCalledTimes(1);
    await cache().folder('thing', 2, build);
    expect(build).toHaveBeenCalledTimes(2);
  });

  it('keeps nothing of a build that broke off', async () => {
    const broken = cache().folder('thing', 1, async (folder) => {
      await writes('half')(folder);
      throw new Error('broke off');
    });
    await expect(broken).rejects.toThrow('broke off');
    expect(await readdir(await cache().folder('thing', 1, writes('whole')))).toEqual(['whole']);
  });
});
