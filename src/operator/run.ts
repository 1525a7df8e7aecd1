import { setMaxListeners } from 'node:events';
import { Kube } from '../kube/client.js';
import { retrying } from '../runner/retry.js';
import { ManagementConnection } from './client/connection.js';
import { credentialsFrom } from './client/credentials.js';
import { Informer } from './client/informer.js';
import { Controller } from './controller/controller.js';
import { Election } from './election.js';
import { Endpoints, type Address } from './endpoints.js';
import { checkReadiness, kubeanWatch } from './readiness.js';
import type { Log, OperatorSettings } from './settings.js';

export interface RunOptions extends OperatorSettings {
  kubeconfig?: string;
  listen: Address;
}

const FIRST_CONTACT_MS = 60_000;

/** Runs until the signal is aborted. Throws when it may not start or go on. */
export async function runOperator(options: RunOptions, log: Log, interrupt: AbortSignal): Promise<void> {
  const { namespace } = options;
  const credentials = await credentialsFrom(options.kubeconfig);
  let leading = false;
  const endpoints: Endpoints = new Endpoints({
    isLeader: () => leading,
    isReady: () => (leading ? controller.synced : election.synced),
    fleet: () => controller.fleet,
  });
  // The controller's connection is cut the moment that it must stop; the other still hands over the Lease.
  const work = new ManagementConnection(credentials, endpoints.countRequest);
  const leases = new ManagementConnection(credentials, endpoints.countRequest);
  const controller = new Controller(work, options, log, endpoints.countError);
  const election = new Election(leases, namespace, log);

  const stop = new AbortController();
  const { signal } = stop;
  const errors: unknown[] = [];
  const fail = (error: unknown): void => {
    if (!signal.aborted) errors.push(error);
    stop.abort();
  };
  setMaxListeners(0, signal);
  signal.addEventListener('abort', () => work.close());
  interrupt.addEventListener('abort', () => stop.abort());
  if (interrupt.aborted) return;

  const watches: Promise<void>[] = [];
  const lead = async (): Promise<void> => {
    log(`Serving /healthz, /readyz and /metrics on port ${await endpoints.listen(options.listen)}.`);
    const onRetry = ({ message }: Error): void => log(message);
    await retrying(() => checkReadiness(new Kube([work]), namespace), {
      deadlineMs: FIRST_CONTACT_MS,
      signal,
      onRetry,
    });
    watches.push(
      election.watch(signal).catch(fail),
      new Informer(work, kubeanWatch(fail)).run(signal, log).catch(fail),
    );
    log('Waiting for the lead.');
    await election.win(signal);
    if (signal.aborted) return;
    leading = true;
    log('Leading.');
    await Promise.all([election.hold(signal).catch(fail), controller.run(signal).catch(fail)]);
  };
  await lead().catch(fail);
  await election.resign();
  leases.close();
  endpoints.close();
  await Promise.all(watches);
  if (errors.length > 0) throw errors[0];
}
