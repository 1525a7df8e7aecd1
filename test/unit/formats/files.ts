import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished } from 'vitest';
import { settingsOf, type Settings } from '../../../src/cluster/settings.js';
import type { LoadOptions } from '../../../src/formats/load-options.js';
import { load, type Loaded } from '../../../src/formats/load.js';

export type Files = Record<string, string | Buffer>;

export const SEED = 20_240;

export function fixture(path: string): string {
  return fileURLToPath(new URL(`../../fixtures/${path}`, import.meta.url));
}

export const PUBLIC_INVENTORIES = fixture('../../../shared/data/inventories');
export const hasPublicInventories = existsSync(PUBLIC_INVENTORIES);

/** In CI a missing Ansible fails the tests that compare with it. */
export function lacksAnsible(): boolean {
  return process.env.CI !== 'true' && spawnSync('sh', ['-c', 'command -v ansible-inventory']).status !== 0;
}

/** A folder with these files, removed after the test. */
export function folderOf(files: Files): string {
  const folder = mkdtempSync(join(tmpdir(), 'kubewright-input-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** Loads the first of the files. */
export async function loadFiles(files: Files, options?: LoadOptions): Promise<Loaded> {
  return load(join(folderOf(files), Object.keys(files)[0] ?? ''), options);
}

export function settingsIn({ cluster, problems }: Loaded): Settings {
  expect(problems).toEqual([]);
  if (!cluster) throw new Error('There is no cluster, and no problem says why.');
  return settingsOf(cluster);
}

export const TWO_HOSTS = '[kube_control_plane]\ncp1\n[etcd]\ncp1\n[kube_node]\nw1\n';

/** Loads a Kubespray inventory of two hosts with these variables for all of them. */
export async function loadVars(yaml: string, options?: LoadOptions): Promise<Loaded> {
  return loadFiles({ hosts: TWO_HOSTS, 'group_vars/all.yml': yaml }, options);
}
