import { createHash } from 'node:crypto';
import { statSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { hasCode } from '../base/errors.js';
import type { Fetchable } from './catalog.js';
import { sha256Of } from './checksum.js';
import { withLock } from './lock.js';
import { shown } from './sources.js';

export interface ArtifactFile {
  name: string;
  path: string;
  size: number;
  sha256: string;
}

const SUMS = '.sha256sums';
const ABANDONED_AFTER_MS = 24 * 3600_000;

/** The URL is part of the name, because two sources may serve different builds of one version. */
export function entryName(artifact: Fetchable, url: URL): string {
  const key = createHash('sha256')
    .update(shown(url) + url.search)
    .digest('hex');
  const variant = 'sha256' in artifact ? artifact.sha256.slice(0, 16) : artifact.arch;
  return `${artifact.name}-${artifact.version}-${variant}-${key.slice(0, 24)}`.replace(/[^\w.-]/g, '_');
}

async function describe(folder: string): Promise<ArtifactFile[]> {
  const names = (await readdir(folder)).filter((name) => !name.startsWith('.')).sort();
  return Promise.all(
    names.map(async (name) => {
      const path = join(folder, name);
      return { name, path, size: (await stat(path)).size, sha256: await sha256Of(path) };
    }),
  );
}

function sumsOf(files: ArtifactFile[]): string {
  return files.map((file) => `${file.sha256}  ${file.name}\n`).join('');
}

/** Undefined for an entry that is missing or damaged. */
async function intact(entry: string): Promise<ArtifactFile[] | undefined> {
  try {
    const sums = await readFile(join(entry, SUMS), 'utf8');
    const files = await describe(entry);
    return files.length > 0 && sumsOf(files) === sums ? files : undefined;
  } catch (error) {
    if (['ENOENT', 'ENOTDIR', 'EISDIR'].some((code) => hasCode(error, code))) return undefined;
    throw error;
  }
}

/** Removes what killed processes left. A recent folder may still be in use. */
async function sweep(directory: string): Promise<void> {
  const partials = (await readdir(directory)).filter((name) => name.includes('.partial-'));
  for (const path of partials.map((name) => join(directory, name))) {
    const age = Date.now() - (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Date.now());
    if (age > ABANDONED_AFTER_MS) await rm(path, { recursive: true, force: true });
  }
}

async function create(entry: string, fill: (folder: string) => Promise<void>): Promise<ArtifactFile[]> {
  await sweep(dirname(entry));
  const partial = await mkdtemp(`${entry}.partial-`);
  try {
    await fill(partial);
    const files = await describe(partial);
    await writeFile(join(partial, SUMS), sumsOf(files));
    const theirs = await intact(entry);
    if (theirs) return theirs;
    await rm(entry, { recursive: true, force: true });
    await rename(partial, entry);
    return files.map((file) => ({ ...file, path: join(entry, file.name) }));
  } finally {
    await rm(partial, { recursive: true, force: true });
  }
}

/** The files in the folder `entry`, which `fill` makes if they are not all there and whole. */
export async function cached(
  entry: string,
  signal: AbortSignal,
  fill: (folder: string) => Promise<void>,
): Promise<ArtifactFile[]> {
  const files = await intact(entry);
  if (files) return files;
  await mkdir(dirname(entry), { recursive: true });
  return withLock(`${entry}.lock`, signal, async () => (await intact(entry)) ?? create(entry, fill));
}
