import { hasCode } from '../base/errors.js';
import { base64, hostAsset, sh } from '../base/shell.js';
import { connectionLost } from './diagnose.js';
import type { HostLock } from './lock.js';
import type { ExecOptions, Output, Shell } from './shell.js';

const NOT_OURS = 253;
const JOB_TIMEOUT_MS = 30 * 60_000;

/** Runs commands that change a host: only under its lock, and so that the next run can wait for them. */
export class Writer {
  constructor(
    private readonly shell: Shell,
    private readonly lock: HostLock,
  ) {}

  /** For short commands and transfers. */
  async exec(script: string, options?: ExecOptions): Promise<Output> {
    await this.lock.hold();
    const guard = sh`{ exec 9>>/run/kubewright/busy && flock -s 9 && read -r run </run/kubewright/run && [ "$run" = ${this.lock.holder.runId} ]; } || exit ${NOT_OURS}\n`;
    const output = await this.shell.exec(guard + script, options).catch((error: unknown) => {
      // Taking the lock again waits for whatever is still running there.
      if (hasCode(error, 'connection-lost')) this.lock.forget();
      throw error;
    });
    if (output.status !== NOT_OURS) return output;
    this.lock.forget();
    throw connectionLost(this.shell.name, output.stderr);
  }

  /** For commands that must not be cut off: they run as a transient unit, which outlives the connection. */
  job(script: string): Promise<Output> {
    const inner = `cd / && umask 022; export LC_ALL=C HOME=/root PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin\n${script}`;
    const given = sh`SCRIPT=${base64(inner)} LIMIT=${JOB_TIMEOUT_MS / 1000} GOING_DOWN=${NOT_OURS}\n`;
    return this.exec(given + hostAsset('job.sh'), { timeoutMs: JOB_TIMEOUT_MS + 60_000 });
  }
}
