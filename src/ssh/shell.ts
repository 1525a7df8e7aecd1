import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import pLimit from 'p-limit';
import { Failure, hasCode } from '../base/errors.js';
import { connectionLost, isSessionRefusal, noSessions, startFailure } from './diagnose.js';
import { skipTo, startChild, stopChild, type Child } from './process.js';
import type { Seat, SessionPool } from './sessions.js';
import type { Target } from './target.js';

export interface Output {
  status: number;
  stdout: string;
  stderr: string;
}

/** Writes by `send`, which ends when its chunk may be used again. */
export type Feeder = (send: (chunk: Buffer) => Promise<void>) => Promise<void>;

export interface ExecOptions {
  /** Becomes the script's standard input. */
  input?: Readable | Feeder;
  timeoutMs?: number;
  signal?: AbortSignal;
}

const FRAME = 'kubewright-frame';
const DEFAULT_TIMEOUT_MS = 120_000;
/** With the connection's own session, the lock and the tunnels, this fits on one connection under sshd's default MaxSessions of 10. */
const COMMANDS_AT_ONCE = 4;

/**
 * Reads a script from standard input, so that nothing in it shows in a process list. Lines before the frame are a
 * password that sudo did not need. Status 255 is left to ssh.
 */
const LOADER = [
  'export LC_ALL=C PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin',
  'umask 022',
  'cd /',
  `while read -r line && [ "$line" != ${FRAME} ]; do :; done`,
  `echo ${FRAME}`,
  `echo ${FRAME} >&2`,
  'read -r size && read -r -N "$size" script || exit 0',
  '(eval "$script")',
  'status=$?',
  'exit $((status == 255 ? 254 : status))',
].join('; ');

/** Written without nested quotes, so that any login shell reads it alike. */
function asRoot(sudoFlags: string): string {
  return `/bin/sh -c 'test $(id -u) = 0 && exec "$@"; exec sudo ${sudoFlags} -- "$@"' sh /bin/bash --norc -c '${LOADER}'`;
}

/** Runs bash scripts as root on one host. */
export class Shell {
  readonly name: string;
  private readonly sessions = pLimit(COMMANDS_AT_ONCE);
  private readonly children = new Set<Child>();
  private passwordChecked = false;
  private everAnswered = false;

  /** Without a pool, the host is this machine. */
  constructor(
    private readonly target: Target,
    private readonly pool: SessionPool | undefined,
  ) {
    this.name = target.name;
  }

  /** Runs a script to its end. Throws only when it could not be run; its own status is in the output. */
  exec(script: string, options: ExecOptions = {}): Promise<Output> {
    return this.sessions(async () => {
      const { timeoutMs = DEFAULT_TIMEOUT_MS, signal } = options;
      signal?.throwIfAborted();
      const child = await this.start(script);
      const deadline = AbortSignal.timeout(timeoutMs);
      const stop = (): void => stopChild(child);
      for (const source of [deadline, signal]) source?.addEventListener('abort', stop);
      const [stdout, fed] = await Promise.allSettled([text(child.stdout), feed(child, options.input)]);
      const status = await child.exited;
      for (const source of [deadline, signal]) source?.removeEventListener('abort', stop);
      signal?.throwIfAborted();
      if (deadline.aborted) throw this.timedOut(timeoutMs);
      const stderr = child.stderr().split(`${FRAME}\n`).at(-1) ?? '';
      if (status === 255 || stdout.status === 'rejected') throw connectionLost(this.name, stderr);
      if (status === 0 && fed.status === 'rejected') throw fed.reason;
      return { status, stdout: stdout.value, stderr };
    });
  }

  /** Starts a script whose standard input and output stay with the caller. */
  async start(script: string): Promise<Child> {
    const { sudoPassword } = this.target;
    if (sudoPassword !== undefined && !this.passwordChecked) {
      // Sent alone, since sudo would take each line of a script for another try and lock the account.
      const trial = await this.launch((child) => child.process.stdin.end(`${sudoPassword}\n`));
      stopChild(trial);
      this.passwordChecked = true;
    }
    const password = sudoPassword === undefined ? '' : `${sudoPassword}\n`;
    return this.launch((child) =>
      child.process.stdin.write(`${password}${FRAME}\n${Buffer.byteLength(script)}\n${script}`),
    );
  }

  close(): void {
    this.children.forEach(stopChild);
    this.pool?.close();
  }

  private async launch(write: (child: Child) => void): Promise<Child> {
    const seat = this.pool?.take();
    const child = startChild(await this.commandLine(seat));
    this.children.add(child);
    void child.exited.then(() => {
      this.children.delete(child);
      seat?.leave();
    });
    write(child);
    const timer = setTimeout(() => stopChild(child), DEFAULT_TIMEOUT_MS);
    const started = await skipTo(child, `${FRAME}\n`);
    clearTimeout(timer);
    if (started) {
      this.everAnswered = true;
      seat?.granted();
      return child;
    }
    if ((await child.exited) !== 255) throw startFailure(this.name, child.stderr());
    if (!seat || !isSessionRefusal(child.stderr())) throw connectionLost(this.name, child.stderr());
    if (!seat.refused()) throw noSessions(this.name);
    // Nothing has run, so the command can start again on another connection.
    return this.launch(write);
  }

  private async commandLine(seat: Seat | undefined): Promise<string[]> {
    const command = asRoot(this.target.sudoPassword === undefined ? '-n' : '-S');
    if (!seat) return ['/bin/sh', '-c', command];
    try {
      return await seat.master.commandLine(command);
    } catch (error) {
      seat.leave();
      // A host that has answered in this run is probably restarting.
      if (!this.everAnswered || !(error instanceof Failure) || !hasCode(error, 'host-unreachable')) throw error;
      throw new Failure(error.problem, { transient: true, cause: error });
    }
  }

  private timedOut(timeoutMs: number): Failure {
    return new Failure({
      code: 'command-timeout',
      host: this.name,
      message: `A command on ${this.name} did not end within ${Math.round(timeoutMs / 1000)} s.`,
      next: 'Look for a hung disk or mount on the host, then run the same command.',
    });
  }
}

async function feed({ process: { stdin } }: Child, input: ExecOptions['input']): Promise<void> {
  if (typeof input === 'object') return pipeline(input, stdin);
  const send = (chunk: Buffer): Promise<void> =>
    new Promise((resolve, reject) => stdin.write(chunk, (error) => (error ? reject(error) : resolve())));
  try {
    await input?.(send);
  } finally {
    stdin.end();
  }
}
