import { readFileSync, writeFileSync } from 'node:fs';
import { attempt, Failure } from '../../base/errors.js';
import { base64 } from '../../base/shell.js';
import { refusal } from '../../formats/source.js';
import type { Kube } from '../../kube/client.js';
import { retrying } from '../../runner/retry.js';
import { pause, WakeSignal } from '../client/wake-signal.js';
import type { Frozen } from '../job/frozen.js';
import { REPORT_KEY, reportIn, type Report } from '../job/report.js';
import { FORMAT_ANNOTATION, hostKeysName, pathIn } from '../resources/names.js';
import { FORMAT, type DataObject } from '../resources/schema.js';
import type { Log } from '../settings.js';

const PROGRESS_INTERVAL_MS = 2000;
const API_PATIENCE_MS = 5 * 60_000;

/** A step's line to the management cluster: its report, and the host keys that are remembered. */
export class Link {
  readonly changed = new WakeSignal();
  private readonly reportPath: string;
  private readonly keysPath: string;
  private storedKeys = '';

  constructor(
    private readonly kube: Kube,
    { namespace, report, cluster }: Frozen,
    private readonly knownHosts: string,
    private readonly log: Log,
  ) {
    this.reportPath = pathIn(namespace, 'secrets', report);
    this.keysPath = pathIn(namespace, 'configmaps', hostKeysName(cluster));
  }

  /** Gives what the earlier steps reported. No host is contacted without the keys that it had before. */
  async open(signal: AbortSignal): Promise<Report> {
    const [report, keys] = await this.insist(
      () => Promise.all([this.kube.get<DataObject>(this.reportPath), this.kube.get<DataObject>(this.keysPath)]),
      signal,
    );
    if (!report || !keys || Number(keys.metadata.annotations?.[FORMAT_ANNOTATION]) > FORMAT) {
      const message = `The operation's report or the cluster's host keys are gone, or not of format ${FORMAT}.`;
      throw refusal({ code: 'inputs-lost', message, next: 'Create the operation again.' });
    }
    this.storedKeys = (keys.data?.known_hosts ?? '').replace(/[^\n]$/, '$&\n');
    writeFileSync(this.knownHosts, this.storedKeys);
    return reportIn(report.data);
  }

  /** Sends the report whenever it has changed, until the signal is aborted. The work goes on without the API. */
  async keepSending(report: Report, signal: AbortSignal): Promise<void> {
    for (;;) {
      await this.changed.wait(signal);
      if (signal.aborted) return;
      const failure = await attempt(this.send(report));
      if (failure instanceof Failure) this.log(`Progress was not reported: ${failure.message}`);
      await pause(PROGRESS_INTERVAL_MS, signal);
    }
  }

  async sendLast(report: Report): Promise<void> {
    const failure = await attempt(this.insist(() => this.send(report)));
    if (failure instanceof Failure) this.log(`The result was not reported: ${failure.message}`);
  }

  private insist<T>(work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    return retrying(work, { deadlineMs: API_PATIENCE_MS, signal, onRetry: ({ message }) => this.log(message) });
  }

  private async send(report: Report): Promise<void> {
    const keys = readFileSync(this.knownHosts, 'utf8');
    if (keys !== this.storedKeys) await this.kube.patch(this.keysPath, { data: { known_hosts: keys } });
    this.storedKeys = keys;
    await this.kube.patch(this.reportPath, { data: { [REPORT_KEY]: base64(JSON.stringify(report)) } });
  }
}
