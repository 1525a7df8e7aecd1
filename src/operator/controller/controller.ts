import pLimit from 'p-limit';
import { problemOf } from '../../base/errors.js';
import { ApiFailure, Kube } from '../../kube/client.js';
import type { ManagementConnection } from '../client/connection.js';
import { WakeSignal } from '../client/wake-signal.js';
import { CLUSTER_ANNOTATION } from '../resources/names.js';
import { clusterNameOf } from '../resources/schema.js';
import type { Log, OperatorSettings } from '../settings.js';
import { Fleet, type Tools } from './fleet.js';
import { aliveUntil } from './objects.js';
import { isRunning, startable } from './queue.js';
import { reconcile } from './reconcile.js';
import { start } from './start.js';

const CLUSTERS_AT_ONCE = 8;
const FIRST_BACKOFF_MS = 100;
const LONGEST_BACKOFF_MS = 60_000;

/** Works in passes: first each cluster that is due, then the starts. So the queue is decided in one place. */
export class Controller {
  readonly fleet: Fleet;
  private readonly tools: Tools;
  private readonly wakeSignal = new WakeSignal();
  private readonly slots = pLimit(CLUSTERS_AT_ONCE);
  /** When each cluster is to be looked at. */
  private readonly due = new Map<string, number>();
  /** By the work that failed, and its cluster. */
  private readonly setbacks = new Map<string, { count: number; until: number }>();

  constructor(
    connection: ManagementConnection,
    settings: OperatorSettings,
    log: Log,
    private readonly onError: () => void,
  ) {
    const recheck = (cluster: string, at: number): void => {
      this.due.set(cluster, Math.min(at, this.due.get(cluster) ?? Infinity));
      this.wakeSignal.ring();
    };
    this.fleet = new Fleet(connection, settings.namespace, (cluster) => recheck(cluster, 0));
    this.tools = { kube: new Kube([connection]), fleet: this.fleet, settings, log, recheck };
  }

  get synced(): boolean {
    return this.fleet.informers.every(({ synced }) => synced);
  }

  /** Ends once the signal is aborted and the connection closed. */
  async run(signal: AbortSignal): Promise<void> {
    const watches = this.fleet.informers.map((informer) => informer.run(signal, this.tools.log, this.wakeSignal.ring));
    await Promise.all([...watches, this.work(signal)]);
  }

  private async work(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      if (this.synced) await this.pass(signal);
      const next = [...this.due.values()].reduce((left, right) => Math.min(left, right), Infinity);
      await this.wakeSignal.wait(signal, this.synced ? next - Date.now() : Infinity);
    }
  }

  private async pass(signal: AbortSignal): Promise<void> {
    const { tools, fleet } = this;
    const clusters = [...this.due].filter(([, at]) => at <= Date.now()).map(([cluster]) => cluster);
    await this.slots.map(clusters, (cluster) => {
      this.due.delete(cluster);
      return this.guarded('reconcile', cluster, signal, () => reconcile(tools, cluster));
    });
    const alive = fleet.pods.all().filter((pod) => aliveUntil(pod) > Date.now());
    const occupied = new Set(alive.map(({ metadata }) => metadata.annotations?.[CLUSTER_ANNOTATION] ?? ''));
    // A cluster whose start keeps failing must not hold a place that others could use.
    const operations = fleet.operations
      .all()
      .filter((each) => isRunning(each) || this.waitsUntil('start', clusterNameOf(each)) === undefined);
    await this.slots.map(startable(operations, occupied, tools.settings.parallel), (operation) =>
      this.guarded('start', clusterNameOf(operation), signal, () => start(tools, operation)),
    );
  }

  private waitsUntil(task: string, cluster: string): number | undefined {
    const until = this.setbacks.get(`${task} ${cluster}`)?.until ?? 0;
    if (until <= Date.now()) return undefined;
    if (!this.due.has(cluster)) this.due.set(cluster, until);
    return until;
  }

  /** One cluster's trouble is logged and tried again, and holds up no other. */
  private async guarded(task: string, cluster: string, signal: AbortSignal, work: () => Promise<void>): Promise<void> {
    const key = `${task} ${cluster}`;
    try {
      await work();
      this.setbacks.delete(key);
    } catch (error) {
      if (signal.aborted) return;
      const count = this.setbacks.get(key)?.count ?? 0;
      const until = Date.now() + Math.min(FIRST_BACKOFF_MS * 2 ** count, LONGEST_BACKOFF_MS);
      this.setbacks.set(key, { count: count + 1, until });
      this.tools.recheck(cluster, until);
      // The object changed meanwhile, and the watch is about to bring it.
      if (error instanceof ApiFailure && error.status === 409) return;
      const { message, evidence = [] } = problemOf(error);
      this.tools.log([`Cluster ${cluster}: ${message}`, ...evidence].join(' | '));
      this.onError();
    }
  }
}
