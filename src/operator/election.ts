import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { attempt, Failure } from '../base/errors.js';
import { ApiFailure, Kube } from '../kube/client.js';
import type { ManagementConnection } from './client/connection.js';
import { Informer } from './client/informer.js';
import { pause, WakeSignal } from './client/wake-signal.js';
import { OPERATOR, pathIn } from './resources/names.js';
import type { Stored } from './resources/schema.js';
import type { Log } from './settings.js';

export interface Lease extends Stored {
  spec?: { holderIdentity?: string; leaseDurationSeconds?: number; renewTime?: string };
}

const LEASE_SECONDS = 30;
const RENEW_MS = 10_000;
/** A leader that cannot renew stops well before another may take over. */
const GIVE_UP_MS = 24_000;
const RETRY_MS = 1000;
const REQUEST_TIMEOUT_MS = 5000;

const microseconds = (): string => new Date().toISOString().replace('Z', '000Z');

/** Leader election on a Lease. Only elapsed time on this machine counts, so clocks need not agree. */
export class Election {
  private readonly identity = `${hostname()}_${randomBytes(4).toString('hex')}`;
  private readonly kube: Kube;
  private readonly wakeSignal = new WakeSignal();
  private readonly leases: Informer<Lease>;
  private changedAt = 0;
  private held?: Lease;

  constructor(
    connection: ManagementConnection,
    private readonly namespace: string,
    private readonly log: Log,
  ) {
    this.kube = new Kube([connection]);
    this.leases = new Informer(connection, {
      path: pathIn(namespace, 'leases'),
      query: { fieldSelector: `metadata.name=${OPERATOR}` },
      onChange: () => {
        this.changedAt = performance.now();
        this.wakeSignal.ring();
      },
    });
  }

  get synced(): boolean {
    return this.leases.synced;
  }

  watch(signal: AbortSignal): Promise<void> {
    return this.leases.run(signal, this.log, this.wakeSignal.ring);
  }

  /** Returns as the leader, or when the signal is aborted. */
  async win(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const [lease] = this.leases.all();
      const { holderIdentity: holder, leaseDurationSeconds: seconds = LEASE_SECONDS } = lease?.spec ?? {};
      // A Lease that was deleted still has a holder, until that one fails to renew it.
      const isFree = lease ? !holder || holder === this.identity : this.changedAt === 0;
      let wait = !this.synced ? Infinity : isFree ? 0 : this.changedAt + seconds * 1000 - performance.now();
      if (wait <= 0) {
        const failure = await attempt(this.write(lease, this.identity));
        if (!(failure instanceof Failure)) return;
        if (!(failure instanceof ApiFailure && failure.status === 409)) this.log(failure.message);
        wait = RETRY_MS;
      }
      await this.wakeSignal.wait(signal, wait);
    }
  }

  /** Renews until the signal is aborted. Throws when the lead is lost. */
  async hold(signal: AbortSignal): Promise<void> {
    let renewedAt = performance.now();
    let wait = RENEW_MS;
    for (;;) {
      await pause(wait, signal);
      if (signal.aborted) return;
      const began = performance.now();
      const lease = this.held && this.leases.current(this.held);
      const isOurs = lease?.spec?.holderIdentity === this.identity;
      const failure = isOurs ? await attempt(this.write(lease, this.identity)) : undefined;
      if (isOurs && !failure) renewedAt = began;
      wait = failure ? RETRY_MS : RENEW_MS;
      if (isOurs && performance.now() + REQUEST_TIMEOUT_MS - renewedAt < GIVE_UP_MS) continue;
      this.held = undefined;
      const evidence = failure ? [failure.message] : [];
      const next = 'Nothing is lost: running Jobs go on, and the next leader follows them.';
      throw new Failure({ code: 'lead-lost', message: 'This operator is no longer the leader.', evidence, next });
    }
  }

  /** Lets the next leader start at once. */
  async resign(): Promise<void> {
    const lease = this.held && this.leases.current(this.held);
    if (lease?.spec?.holderIdentity !== this.identity) return;
    const failure = await attempt(this.write(lease, ''));
    if (failure) this.log(`The Lease is left to run out: ${failure.message}`);
  }

  /** The Lease's version makes this fail for all but one of those who try. */
  private async write(lease: Lease | undefined, holderIdentity: string): Promise<undefined> {
    const spec = { holderIdentity, leaseDurationSeconds: LEASE_SECONDS, renewTime: microseconds() };
    this.held = await this.kube.call<Lease>({
      method: lease ? 'PUT' : 'POST',
      path: pathIn(this.namespace, 'leases', lease && OPERATOR),
      body: { metadata: lease?.metadata ?? { name: OPERATOR }, spec },
      timeoutMs: REQUEST_TIMEOUT_MS,
    });
    if (this.held) this.leases.wrote(this.held);
  }
}
