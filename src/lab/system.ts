import { createHash } from 'node:crypto';
import { access, mkdir, writeFile } from 'node:fs/promises';
import { createServer, Socket, type Server } from 'node:net';
import { delimiter, dirname, join } from 'node:path';
import { execa } from 'execa';
import { Failure, hasCode } from '../base/errors.js';
import { waitFor } from '../base/wait.js';

export interface RunOptions {
  cwd?: string;
  input?: string;
  env?: Record<string, string>;
}

// `su` without a login shell leaves the sbin folders out.
export const PATH = [process.env.PATH, '/usr/sbin', '/usr/bin', '/sbin', '/bin'].filter(Boolean).join(delimiter);

/** Runs a program on this machine and gives its output. */
export async function run(program: string, args: string[], options: RunOptions = {}): Promise<string> {
  const result = await execa(program, args, {
    cwd: options.cwd,
    input: options.input ?? '',
    env: { PATH, LC_ALL: 'C', ...options.env },
    reject: false,
  });
  if (!result.failed) return result.stdout;
  throw new Failure({
    code: 'lab-command-failed',
    message: `This machine could not run: ${[program, ...args].join(' ').slice(0, 200)}`,
    evidence: lastLines(result.stderr || result.stdout || (result.shortMessage ?? '')),
  });
}

export function lastLines(text: string): string[] {
  return text.split('\n').filter(Boolean).slice(-8);
}

/** Gives `undefined` where the file, or the process behind it, is gone. */
export async function unlessGone<T>(work: Promise<T>): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if (['ENOENT', 'ENOTDIR', 'ESRCH', 'ENODEV'].some((code) => hasCode(error, code))) return undefined;
    throw error;
  }
}

export async function exists(path: string): Promise<boolean> {
  return (await unlessGone(access(path).then(() => true))) ?? false;
}

export async function isInstalled(program: string): Promise<boolean> {
  const found = await Promise.all(PATH.split(delimiter).map((folder) => exists(join(folder, program))));
  return found.includes(true);
}

export async function put(path: string, content: string, mode = 0o644): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, content, { mode });
}

/** Undoes a strict umask in a tree that other users will see as their root file system. */
export async function makeReadable(...paths: string[]): Promise<void> {
  await run('chmod', ['-R', 'go+rX', ...paths]);
}

export function sha256(text: string): string {
  return createHash('sha256').update(text).digest('hex');
}

export function kill(pid: number): void {
  try {
    process.kill(pid, 'SIGKILL');
  } catch (error) {
    if (!hasCode(error, 'ESRCH')) throw error;
  }
}

/** Like `Promise.all`, but lets all the work end before it fails, so that nothing runs on behind a released lock. */
export async function together<T extends readonly unknown[] | []>(
  work: T,
): Promise<{ -readonly [K in keyof T]: Awaited<T[K]> }> {
  await Promise.allSettled(work);
  return Promise.all(work);
}

export function accepts(address: string, port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = new Socket();
    const answer = (open: boolean) => (): void => {
      socket.destroy();
      resolve(open);
    };
    socket.setTimeout(500, answer(false)).once('error', answer(false)).connect(port, address, answer(true));
  });
}

/** The lock is an abstract socket, so it ends with its holder and leaves no file. */
export async function withLock<T>(subject: string, work: () => Promise<T>): Promise<T> {
  const lock = await waitFor(() => tryLock(`\0kubewright-lab-${sha256(subject)}`), {
    timeoutMs: 30 * 60_000,
    explain: () => new Failure({ code: 'lab-busy', message: `Another lab command still holds ${subject}.` }),
  });
  try {
    return await work();
  } finally {
    lock.close();
  }
}

function tryLock(name: string): Promise<Server | undefined> {
  return new Promise((resolve, reject) => {
    const server = createServer();
    server.once('error', (error) => (hasCode(error, 'EADDRINUSE') ? resolve(undefined) : reject(error)));
    server.listen(name, () => resolve(server));
  });
}
