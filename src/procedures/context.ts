import type { ArtifactStore } from '../artifacts/store.js';
import { Failure } from '../base/errors.js';
import { hostAsset, sh } from '../base/shell.js';
import { waitFor } from '../base/wait.js';
import { milliseconds } from '../cluster/fields.js';
import type { Settings } from '../cluster/settings.js';
import type { Kube } from '../kube/client.js';
import type { Access, EtcdRoute } from '../observe/access.js';
import { isTransient } from '../runner/retry.js';
import type { Reporter } from '../runner/step.js';
import type { ExecOptions, Output } from '../ssh/shell.js';
import type { Writer } from '../ssh/writer.js';
import { scriptFailure } from './script-failure.js';

/** What runs the pod network on each node, and so has the reason when a node lacks one. */
export interface NetworkAgent {
  /** A DaemonSet in kube-system, by its label k8s-app. */
  pods?: { title: string; app: string };
  unit?: string;
}

/** What steps work with. None of it carries a value from one step to another. */
export interface Tools {
  settings: Settings;
  access: Access;
  kube: Kube;
  store: ArtifactStore;
  networkAgent: NetworkAgent;
  /** The ways to every host that holds, or will hold, an etcd member. */
  etcdRoutes: EtcdRoute[];
  writer: (host: string) => Writer;
}

export type Context = Tools & Reporter;

export const TRANSFER_TIMEOUT_MS = 3_600_000;

export function readyTimeoutMs({ settings }: Context): number {
  return milliseconds(settings.timeouts.ready);
}

/** Scripts stop at their first error, and have the functions of systemd.sh, reconcile.sh and node.sh. */
function withLibrary(context: Context, script: string): string {
  return `set -eo pipefail\n${sh`WAIT=${readyTimeoutMs(context) / 1000}`}\n${hostAsset('systemd.sh')}${hostAsset('reconcile.sh')}${hostAsset('node.sh')}${script}\n`;
}

function checked(context: Context, host: string, output: Output): string {
  context.log(output.stdout + output.stderr);
  if (output.status !== 0) throw scriptFailure(host, output);
  return output.stdout;
}

/** Runs a script that changes nothing. Its output is logged, so it must print no secret. */
export async function inspect(context: Context, host: string, script: string, signal?: AbortSignal): Promise<string> {
  const options = { timeoutMs: readyTimeoutMs(context) * 5, signal };
  return checked(
    context,
    host,
    await context.access.connections.shell(host).exec(withLibrary(context, script), options),
  );
}

/** Runs a short script that changes a host. */
export async function write(context: Context, host: string, script: string, options?: ExecOptions): Promise<string> {
  return checked(context, host, await context.writer(host).exec(withLibrary(context, script), options));
}

/** Runs a script that changes a host and goes on if this process or its connection ends. */
export async function job(context: Context, host: string, script: string): Promise<string> {
  return checked(context, host, await context.writer(host).job(withLibrary(context, script)));
}

export interface Wait<T> {
  /** For the live view. */
  what: string;
  check: () => Promise<T | undefined | false>;
  /** Fetches the reason once the time is up. */
  explain: () => Promise<Error> | Error;
  /** Ctrl-C does not end the wait, because a rollback depends on it. */
  finish?: boolean;
}

/** Waits for a condition. A transient failure counts as "not yet", and is the reason given if it lasts. */
export async function until<T>(context: Context, { what, check, explain, finish }: Wait<T>): Promise<T> {
  context.activity(`waiting for ${what}`);
  let last: Failure | undefined;
  const tolerant = async (): Promise<T | undefined | false> => {
    last = undefined;
    try {
      return await check();
    } catch (error) {
      if (!isTransient(error)) throw error;
      last = error;
      return undefined;
    }
  };
  const gaveUp = (): Promise<Error> | Error =>
    last
      ? new Failure({
          next: 'Run kubewright status.',
          ...last.problem,
          message: `Gave up waiting for ${what}: ${last.message}`,
        })
      : explain();
  return waitFor(tolerant, {
    timeoutMs: readyTimeoutMs(context),
    signal: finish ? undefined : context.signal,
    explain: gaveUp,
  });
}
