import { attempt, Failure } from '../../base/errors.js';
import { Kube } from '../../kube/client.js';
import type { Stored } from '../resources/schema.js';
import type { Log } from '../settings.js';
import type { ManagementConnection } from './connection.js';
import { pause } from './wake-signal.js';

export interface Watched<T> {
  path: string;
  query?: Record<string, string>;
  /** Drops what is never read, before an object is kept. */
  slim?: (object: T) => T;
  /** Hears of the old and the new form of an object that came, changed or went. */
  onChange: (object: T) => void;
}

interface Page<T> {
  items: T[];
  metadata: { resourceVersion: string; continue?: string };
}

/** A watch may miss events without a sign, so each ends after this long and the list is read again. */
const RELIST_SECONDS = 600;
const PAGE_SIZE = '250';
const FIRST_BACKOFF_MS = 500;
const LONGEST_BACKOFF_MS = 15_000;

const versionOf = ({ metadata }: Stored): bigint => BigInt(metadata.resourceVersion);

/** A copy of a collection, kept current by a watch. */
export class Informer<T extends Stored> {
  /** By uid. */
  private readonly objects = new Map<string, T>();
  synced = false;

  constructor(
    private readonly connection: Pick<ManagementConnection, 'send' | 'lines'>,
    private readonly watched: Watched<T>,
  ) {}

  all(): T[] {
    return [...this.objects.values()];
  }

  current(object: T): T {
    return this.objects.get(object.metadata.uid) ?? object;
  }

  /** Takes the reply to a write, so that the next decision does not rest on the state before it. */
  wrote(object: T): void {
    if (this.objects.has(object.metadata.uid)) this.put(object);
  }

  forget({ metadata }: Stored): void {
    const known = this.objects.get(metadata.uid);
    this.objects.delete(metadata.uid);
    if (known) this.watched.onChange(known);
  }

  /** Ends once the signal is aborted and the connection closed. */
  async run(signal: AbortSignal, log: Log, onSynced?: () => void): Promise<void> {
    const follow = async (): Promise<void> => {
      const version = await this.list();
      this.synced = true;
      onSynced?.();
      await this.watch(version);
    };
    const stopped = (): boolean => signal.aborted;
    for (let backoff = FIRST_BACKOFF_MS; !stopped(); backoff = Math.min(backoff * 2, LONGEST_BACKOFF_MS)) {
      const began = Date.now();
      const failure = await attempt(follow());
      if (failure instanceof Failure && !stopped()) log(`A watch failed and starts again: ${failure.message}`);
      if (Date.now() - began > LONGEST_BACKOFF_MS) backoff = FIRST_BACKOFF_MS;
      await pause(backoff, signal);
    }
  }

  private pathWith(query: Record<string, string>): string {
    return `${this.watched.path}?${new URLSearchParams({ ...this.watched.query, ...query }).toString()}`;
  }

  private async list(): Promise<string> {
    const kube = new Kube([this.connection]);
    const items = new Map<string, T>();
    let page: Page<T> | undefined;
    do {
      page = await kube.call({ path: this.pathWith({ limit: PAGE_SIZE, continue: page?.metadata.continue ?? '' }) });
      for (const item of page?.items ?? []) items.set(item.metadata.uid, this.slimmed(item));
    } while (page?.metadata.continue);
    // Only a whole list is taken in: half of one could show a queue without its head.
    for (const known of this.all()) if (!items.has(known.metadata.uid)) this.forget(known);
    for (const item of items.values()) this.put(item);
    return page?.metadata.resourceVersion ?? '';
  }

  private async watch(resourceVersion: string): Promise<void> {
    const path = this.pathWith({ watch: 'true', resourceVersion, timeoutSeconds: String(RELIST_SECONDS) });
    for await (const line of this.connection.lines({ path, timeoutMs: (RELIST_SECONDS + 30) * 1000 })) {
      const { type, object } = JSON.parse(line) as { type: string; object: T };
      // The server no longer has the events since that version.
      if (type === 'ERROR') return;
      if (type === 'DELETED') this.forget(object);
      else this.put(object);
    }
  }

  private slimmed(object: T): T {
    Reflect.deleteProperty(object.metadata, 'managedFields');
    return this.watched.slim?.(object) ?? object;
  }

  private put(object: T): void {
    const known = this.objects.get(object.metadata.uid);
    if (known && versionOf(known) >= versionOf(object)) return;
    const kept = this.slimmed(object);
    this.objects.set(object.metadata.uid, kept);
    if (known) this.watched.onChange(known);
    this.watched.onChange(kept);
  }
}
