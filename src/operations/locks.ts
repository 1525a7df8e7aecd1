import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import pLimit from 'p-limit';
import { attempt, Failure, Refusal } from '../base/errors.js';
import { now } from '../runner/events.js';
import { HostLock, type Holder } from '../ssh/lock.js';
import { Writer } from '../ssh/writer.js';
import type { Session } from './session.js';

/** The writer locks of one run. */
export class Locks {
  private readonly locks = new Map<string, HostLock>();
  private readonly holder: Holder;

  constructor(
    private readonly session: Session,
    action: string,
  ) {
    this.holder = {
      runId: randomUUID(),
      description: `kubewright ${action} by ${process.env.USER ?? process.env.LOGNAME ?? 'a user'} on ${hostname()} (process ${process.pid}, since ${now()})`,
      onWait: (host) =>
        session.options.onEvent?.({
          type: 'notice',
          time: now(),
          text: `${host}: waiting for a command of an earlier run to end.`,
        }),
    };
  }

  holds(host: string): boolean {
    return this.locks.has(host);
  }

  /** The first host is locked alone, so that of two runs that start together one goes ahead. */
  async acquire(hosts: string[]): Promise<void> {
    const missing = hosts.filter((host) => !this.holds(host));
    const slots = pLimit(this.session.concurrency);
    for (const group of [missing.slice(0, 1), missing.slice(1)]) {
      const results = await slots.map(group, (host) => attempt(this.lockOf(host).hold()));
      const failure = results.find((result) => result instanceof Failure);
      if (failure) throw new Refusal([failure.problem]);
    }
  }

  writer(host: string): Writer {
    return new Writer(this.session.access.connections.shell(host), this.lockOf(host));
  }

  async release(): Promise<void> {
    await Promise.all([...this.locks.values()].map((lock) => lock.release()));
  }

  private lockOf(host: string): HostLock {
    const lock = this.locks.get(host) ?? new HostLock(this.session.access.connections.shell(host), this.holder);
    this.locks.set(host, lock);
    return lock;
  }
}
