import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { open, readdir, readFile } from 'node:fs/promises';
import { Failure } from '../../base/errors.js';
import { waitFor } from '../../base/wait.js';
import { accepts, kill, lastLines, unlessGone } from '../system.js';

export interface Daemon {
  /** Becomes the process's first argument. It is unique to the lab, so there is no pid file to go stale. */
  title: string;
  program: string;
  args: string[];
  address: string;
  port: number;
  log: string;
}

export async function daemonPids(title: string): Promise<number[]> {
  const pids: number[] = [];
  for (const entry of (await readdir('/proc')).filter((name) => /^\d+$/.test(name))) {
    const commandLine = await unlessGone(readFile(`/proc/${entry}/cmdline`, 'utf8'));
    if (commandLine?.startsWith(`${title}\0`)) pids.push(Number(entry));
  }
  return pids;
}

/** Starts a server that outlives this process, and waits until it listens. */
export async function startDaemon(daemon: Daemon): Promise<void> {
  const failure = async (reason: string): Promise<Failure> =>
    new Failure({
      code: 'lab-service-failed',
      message: `The lab's server on ${daemon.address}:${daemon.port} ${reason}.`,
      evidence: lastLines((await unlessGone(readFile(daemon.log, 'utf8'))) ?? ''),
    });
  if (await accepts(daemon.address, daemon.port)) throw await failure('cannot start: another program has its port');
  const log = await open(daemon.log, 'a');
  const child = spawn(daemon.program, daemon.args, {
    argv0: daemon.title,
    cwd: '/',
    detached: true,
    stdio: ['ignore', log.fd, log.fd],
  });
  await once(child, 'spawn').finally(() => log.close());
  child.unref();
  await waitFor(
    async () => {
      if (child.exitCode !== null) throw await failure(`exited with status ${child.exitCode}`);
      return accepts(daemon.address, daemon.port);
    },
    { timeoutMs: 30_000, explain: () => failure('does not listen') },
  );
}

export async function stopDaemon(title: string): Promise<void> {
  const pids = await daemonPids(title);
  pids.forEach(kill);
  // A server's port is free only when its last thread has ended; one entry is left while it is a zombie.
  const ended = async (pid: number): Promise<boolean> =>
    ((await unlessGone(readdir(`/proc/${pid}/task`))) ?? []).length <= 1;
  await waitFor(async () => (await Promise.all(pids.map(ended))).every(Boolean), {
    timeoutMs: 30_000,
    explain: () => new Failure({ code: 'lab-service-failed', message: `The process ${title} does not end.` }),
  });
}
