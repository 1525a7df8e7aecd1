import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpus } from 'node:os';
import { text } from 'node:stream/consumers';
import { MemoryWatch } from './memory.js';
import { OWN_FOLDERS } from './paths.js';

export interface Measurement {
  seconds: number;
  /** Processor time that the whole machine spent meanwhile, lab hosts and strangers included. */
  cpuSeconds: number;
  peakMb?: number;
}

/** Aborted by Ctrl-C, so that what has been started is taken down. */
export const interruption = new AbortController();

function busySeconds(): number {
  return cpus().reduce((sum, { times }) => sum + times.user + times.nice + times.sys + times.irq, 0) / 1000;
}

/** Times a command from its start to its exit. It must succeed. */
export async function measure([program = '', ...args]: string[]): Promise<Measurement & { output: string }> {
  const [start, busy] = [performance.now(), busySeconds()];
  const child = spawn(program, args, {
    // Extra certificates make every start of Node.js slow, which would flatter the ratios to `node -e 0`.
    env: { ...process.env, ...OWN_FOLDERS, NODE_EXTRA_CA_CERTS: undefined },
    stdio: ['ignore', 'pipe', 'pipe'],
    signal: interruption.signal,
  });
  const memory = new MemoryWatch(child.pid ?? -1);
  const [output, errors] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]).finally(
    () => memory.stop(),
  );
  const seconds = (performance.now() - start) / 1000;
  if (child.exitCode !== 0) throw new Error(`${args.join(' ')} failed:\n${output.slice(-2000)}${errors.slice(-2000)}`);
  return { seconds, cpuSeconds: busySeconds() - busy, peakMb: memory.peakMb || undefined, output };
}
