import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { PassThrough, type Readable } from 'node:stream';

export interface Child {
  process: ChildProcessWithoutNullStreams;
  /** Keeps unread output, which Node.js drops from a process's own pipe when it exits. */
  stdout: Readable;
  /** The exit status; 255, as with ssh, when there was none. */
  exited: Promise<number>;
  /** The end of what was written to standard error so far. */
  stderr: () => string;
}

const STDERR_LIMIT = 256 * 1024;

/**
 * Starts a program in a session of its own, so that Ctrl-C reaches only Kubewright. Every such program ends when
 * its standard input closes, which is how none outlives a killed run.
 */
export function startChild(argv: string[], env?: NodeJS.ProcessEnv): Child {
  const [command = '', ...args] = argv;
  const child = spawn(command, args, { detached: true, env });
  let stderr = '';
  const note = (text: string): void => {
    stderr = (stderr + text).slice(-STDERR_LIMIT);
  };
  child.stderr.setEncoding('utf8').on('data', note);
  // A program that ends early breaks the pipe; its exit status then tells why.
  child.stdin.on('error', () => child.stdin.destroy());
  const exited = new Promise<number>((resolve) => {
    child.on('error', (error) => {
      note(`${command} cannot be started: ${error.message}\n`);
      resolve(255);
    });
    child.on('close', (status) => resolve(status ?? 255));
  });
  const stdout = child.stdout.pipe(new PassThrough());
  child.stdout.on('close', () => stdout.end());
  return { process: child, stdout, exited, stderr: () => stderr };
}

/** Ends a program at once. ssh hands its pipes to the shared connection, so they are closed here too. */
export function stopChild({ process: child }: Child): void {
  child.kill();
  for (const stream of [child.stdin, child.stdout, child.stderr]) stream.destroy();
}

/**
 * Drops standard output up to and including `marker`, and leaves the rest unread. Login scripts print banners before
 * it. Gives false when the program ends without printing it.
 */
export function skipTo(child: Child, marker: string): Promise<boolean> {
  const { stdout } = child;
  return new Promise((resolve) => {
    let seen = Buffer.alloc(0);
    const onData = (chunk: Buffer): void => {
      seen = Buffer.concat([seen.subarray(-marker.length), chunk]);
      const at = seen.indexOf(marker);
      if (at < 0) return;
      stdout.pause().off('data', onData);
      if (seen.length > at + marker.length) stdout.unshift(seen.subarray(at + marker.length));
      resolve(true);
    };
    stdout.on('data', onData).resume();
    stdout.once('end', () => void child.exited.then(() => resolve(false)));
  });
}
