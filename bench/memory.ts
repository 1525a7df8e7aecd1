import { readdirSync, readFileSync } from 'node:fs';
import { hasCode } from '../dist/base/errors.js';

/** Empty once the process has ended. */
function procFile(pid: number, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'utf8');
  } catch (error) {
    if (hasCode(error, 'ENOENT') || hasCode(error, 'ESRCH')) return '';
    throw error;
  }
}

function megabytes(pid: number, file: string, field: string): number {
  return Number(new RegExp(`^${field}:\\s+(\\d+)`, 'm').exec(procFile(pid, file))?.[1] ?? 0) / 1024;
}

/** Follows the memory of a process and all that it starts. */
export class MemoryWatch {
  peakMb = 0;
  private parents = new Map<number, number>();

  constructor(private readonly root: number) {}

  /** Hundreds of SSH clients share one copy of their program, so each counts with its proportional share (PSS). */
  sample(): void {
    const pids = readdirSync('/proc').map(Number).filter(Number.isInteger);
    const parentOf = (pid: number): number => Number(/.*\) \S (\d+)/s.exec(procFile(pid, 'stat'))?.[1] ?? 0);
    this.parents = new Map(pids.map((pid) => [pid, this.parents.get(pid) ?? parentOf(pid)]));
    const started = pids.filter((pid) => this.descends(pid));
    const theirs = started.reduce((sum, pid) => sum + megabytes(pid, 'smaps_rollup', 'Pss'), 0);
    this.peakMb = Math.max(this.peakMb, megabytes(this.root, 'status', 'VmHWM') + theirs);
  }

  private descends(pid: number): boolean {
    const parent = this.parents.get(pid);
    return parent !== undefined && (parent === this.root || this.descends(parent));
  }
}
