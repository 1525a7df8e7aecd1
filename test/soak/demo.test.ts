import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync, utimesSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { execa } from 'execa';
import { expect, it, onTestFinished } from 'vitest';
import { cacheDirectory, packageFile } from '../../src/base/paths.js';
import { buildArtifacts } from '../../src/lab/build/artifacts.js';
import { BuildCache } from '../../src/lab/build/cache.js';
import { labDown, labStatus } from '../../src/lab/index.js';
import { DEFAULT_SHAPE } from '../../src/lab/layout.js';
import { installPrerequisites } from '../../src/lab/prerequisites.js';
import { startSlowUpstream } from '../support/slow-upstream.js';
import { buildStandIns } from '../support/stand-ins.js';

/** A folder with links to all that another has, except for some names. */
function linkAll(from: string, to: string, isLeftOut: (name: string) => boolean) {
  mkdirSync(to, { recursive: true });
  for (const name of readdirSync(from)) if (!isLeftOut(name)) symlinkSync(join(from, name), join(to, name));
  return to;
}

/** The demo runs in a copy, so that it cannot meet a demo lab of this checkout. */
function copyCheckout(to: string) {
  const configs = readdirSync(packageFile('')).filter((name) => /^(package|tsconfig).*\.json$/.test(name));
  for (const name of ['src', 'assets', 'scripts', 'dist', ...configs]) {
    cpSync(packageFile(name), join(to, name), { recursive: true });
  }
  symlinkSync(packageFile('node_modules'), join(to, 'node_modules'));
  // A lock file that is newer than the shared modules would have the demo install them again.
  utimesSync(join(to, 'package-lock.json'), 0, 0);
  return to;
}

it('runs the demo without micromamba or Docker Hub, over a line of 25 Mbit/s', async () => {
  const root = mkdtempSync(join(tmpdir(), 'kubewright-demo-'));
  const directory = join(root, 'checkout/.lab/demo');
  onTestFinished(async () => {
    await labDown(directory);
    rmSync(root, { recursive: true });
  });
  await installPrerequisites(console.log);
  await buildArtifacts(new BuildCache(console.log), { source: 'upstream' }, []);
  await buildStandIns(join(root, 'upstream'), DEFAULT_SHAPE.kubernetes[0]!);
  const upstream = await startSlowUpstream(join(root, 'upstream'), 25);
  onTestFinished(upstream.close);

  const folders = process.env.PATH!.split(delimiter).map((folder, index) => {
    if (!existsSync(join(folder, 'micromamba'))) return folder;
    return linkAll(folder, join(root, `path${index}`), (name) => name === 'micromamba');
  });
  // The stand-ins must stay out of the real cache of downloads. Only the lab's Debian trees are shared.
  linkAll(join(cacheDirectory(), 'lab'), join(root, 'cache/lab'), (name) => name.endsWith('.partial'));
  const env = {
    ...upstream.env,
    PATH: folders.join(delimiter),
    KUBEWRIGHT_CACHE_DIR: join(root, 'cache'),
    KUBEWRIGHT_STATE_DIR: join(root, 'state'),
  };
  const cwd = copyCheckout(join(root, 'checkout'));
  const demo = await execa('bash', ['scripts/demo.sh'], { cwd, env, all: true, reject: false, stdin: 'ignore' });

  expect(demo.exitCode, demo.all).toBe(0);
  expect(demo.stdout).toContain('Hello from the pod web on w2');
  expect((await labStatus(directory)).source).toBe('upstream');
  expect(upstream.refused).toEqual([]);
  const large = upstream.sent.filter(({ bytes }) => bytes > 2 ** 20);
  expect(large.map(({ url }) => url)).toEqual([...new Set(large.map(({ url }) => url))]);
  // A download that is shorter than the client's patience would prove nothing.
  expect(Math.max(...large.map(({ seconds }) => seconds))).toBeGreaterThan(30);
});
