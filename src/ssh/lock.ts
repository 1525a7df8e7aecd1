import { createInterface } from 'node:readline';
import { Failure } from '../base/errors.js';
import { hostAsset, lastLines, sh } from '../base/shell.js';
import { connectionLost } from './diagnose.js';
import { stopChild, type Child } from './process.js';
import type { Shell } from './shell.js';

export interface Holder {
  runId: string;
  /** Shown to a second writer. */
  description: string;
  onWait: (host: string) => void;
}

const HEARTBEAT_MS = 5000;

export function lockedProblem(host: string, holder: string): Failure['problem'] {
  return {
    code: 'locked',
    host,
    message: `Another run is changing this cluster: ${holder}.`,
    next: 'Wait for it to end. The lock ends with its process, or 45 s after its machine falls silent.',
  };
}

/** The writer lock of one host. It is a process on the host, so it ends with the connection. */
export class HostLock {
  private holding: Promise<void> | undefined;
  private child: Child | undefined;
  private heldBefore = false;

  constructor(
    private readonly shell: Shell,
    readonly holder: Holder,
  ) {}

  /** Takes the lock, or takes it back after a lost connection unless another run came between. */
  hold(): Promise<void> {
    this.holding ??= this.acquire().catch((error: unknown) => {
      this.forget();
      throw error;
    });
    return this.holding;
  }

  forget(): void {
    if (this.child) stopChild(this.child);
    this.child = undefined;
    this.holding = undefined;
  }

  async release(): Promise<void> {
    const { child } = this;
    if (!child) return;
    const timer = setTimeout(() => stopChild(child), HEARTBEAT_MS);
    child.process.stdin.end();
    await child.exited;
    clearTimeout(timer);
  }

  private async acquire(): Promise<void> {
    const { name } = this.shell;
    const given = sh`RUN=${this.holder.runId} HOLDER=${this.holder.description} AGAIN=${this.heldBefore ? 1 : 0}\n`;
    const child = await this.shell.start(given + hostAsset('lock.sh'));
    this.child = child;
    const heartbeat = setInterval(() => child.process.stdin.write('\n'), HEARTBEAT_MS);
    void child.exited.then(() => {
      clearInterval(heartbeat);
      if (this.child === child) this.forget();
    });
    for await (const line of createInterface({ input: child.stdout })) {
      if (line === 'waiting') this.holder.onWait(name);
      if (line.startsWith('refused ')) throw new Failure(lockedProblem(name, line.slice('refused '.length)));
      if (line === 'locked') {
        this.heldBefore = true;
        return;
      }
    }
    if ((await child.exited) === 255) throw connectionLost(name, child.stderr());
    throw new Failure({
      code: 'lock-failed',
      host: name,
      message: 'The lock in /run/kubewright cannot be taken.',
      evidence: lastLines(child.stderr(), 3),
      next: 'Check that /run is writable and that flock is installed.',
    });
  }
}
