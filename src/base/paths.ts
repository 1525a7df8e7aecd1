import { homedir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

function userDirectory(override: string, xdg: string, fallback: string): string {
  return process.env[override] || join(process.env[xdg] || join(homedir(), fallback), 'kubewright');
}

/** Downloads and other things that can be fetched again. */
export function cacheDirectory(): string {
  return userDirectory('KUBEWRIGHT_CACHE_DIR', 'XDG_CACHE_HOME', '.cache');
}

/** Run logs and etcd snapshots. */
export function stateDirectory(): string {
  return userDirectory('KUBEWRIGHT_STATE_DIR', 'XDG_STATE_HOME', '.local/state');
}

/** A file that ships in the package, by its path from the package's root. */
export function packageFile(path: string): string {
  return fileURLToPath(new URL(`../../${path}`, import.meta.url));
}
