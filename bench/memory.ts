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

const SAMPLE_MS = 200;
/** Looking at hundreds of processes is slow, and must take little of a core from what is being timed. */
const REST_PER_WORK = 30;

/** Follows the memory of a process and all that it starts. */
export class MemoryWatch {
  peakMb = 0;
  private parents = new Map<number, number>();
  private timer = setTimeout(() => this.tick(), SAMPLE_MS);

  constructor(private readonly root: number) {}

  stop(): void {
    clearTimeout(this.timer);
  }

  private tick(): void {
    const before = process.cpuUsage();
    this.sample();
    const { user, system } = process.cpuUsage(before);
    this.timer = setTimeout(() => this.tick(), Math.max(SAMPLE_MS, (REST_PER_WORK * (user + system)) / 1000));
  }

  /** Hundreds of SSH clients share one copy of their program, so each counts with its proportional share (PSS). */
  private sample(): void {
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
