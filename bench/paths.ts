import { existsSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { packageFile } from '../dist/base/paths.js';

export const KUBEWRIGHT = [process.execPath, packageFile('dist/bin/kubewright.js')];

/** Keeps the benchmark's downloads and run logs apart from the user's. */
export const OWN_FOLDERS = {
  KUBEWRIGHT_CACHE_DIR: packageFile('.bench/cache'),
  KUBEWRIGHT_STATE_DIR: packageFile('.bench/state'),
};

export async function inScratchFolder(work: (folder: string) => Promise<void>): Promise<void> {
  const folder = await mkdtemp(join(tmpdir(), 'kubewright-bench-'));
  try {
    await work(folder);
  } finally {
    // A lab that could not be taken down needs its record.
    if (!existsSync(join(folder, 'lab'))) await rm(folder, { recursive: true });
  }
}
