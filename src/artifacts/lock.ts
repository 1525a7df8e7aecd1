import { readFile, rm, stat, writeFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { hasCode } from '../base/errors.js';
import { waitFor } from '../base/wait.js';

/** Covers a holder on another machine, or one whose process id has been reused. */
const LONGEST_HOLD_MS = 10 * 60_000;

function isGone(pid: number): boolean {
  try {
    process.kill(pid, 0);
    return false;
  } catch (error) {
    return hasCode(error, 'ESRCH');
  }
}

async function isStale(path: string): Promise<boolean> {
  try {
    const [holder, { mtimeMs }] = await Promise.all([readFile(path, 'utf8'), stat(path)]);
    const [pid, machine] = holder.split(' ');
    return (machine === hostname() && isGone(Number(pid))) || Date.now() - mtimeMs > LONGEST_HOLD_MS;
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return false;
    throw error;
  }
}

async function take(path: string): Promise<boolean> {
  try {
    await writeFile(path, `${process.pid} ${hostname()}`, { flag: 'wx' });
    return true;
  } catch (error) {
    if (!hasCode(error, 'EEXIST')) throw error;
    if (await isStale(path)) await rm(path, { force: true });
    return false;
  }
}

/** Saves a second process from doing the same work. Two may get in after a stale lock, so the work must bear that. */
export async function withLock<T>(path: string, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
  await waitFor(() => take(path), { timeoutMs: Infinity, signal, explain: () => new Error(`${path} stays locked`) });
  try {
    return await work();
  } finally {
    await rm(path, { force: true });
  }
}
