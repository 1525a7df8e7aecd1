import { posix } from 'node:path';
import { Failure } from '../../base/errors.js';
import { sh } from '../../base/shell.js';
import { BACKUP_SETTINGS } from '../../components/backup.js';
import { connectionLost } from '../../ssh/diagnose.js';
import type { Feeder } from '../../ssh/shell.js';
import { inspect, job, TRANSFER_TIMEOUT_MS, write, type Context } from '../context.js';

export interface BackupMove {
  from: string;
  to: string;
  /** Where the backups are if the host no longer has a schedule that says so. */
  directory: string;
  /** What their names start with. */
  prefix: string;
}

function contentOf(context: Context, host: string, path: string): Feeder {
  return async (send) => {
    const child = await context.access.connections.shell(host).start(sh`exec cat -- ${path}`);
    child.process.stdin.end();
    for await (const chunk of child.stdout) await send(chunk as Buffer);
    if ((await child.exited) !== 0) throw connectionLost(host, child.stderr());
  };
}

/** A backup holds the cluster's CA keys, so a control plane that leaves hands its own to one that stays. */
export async function moveBackups(context: Context, { from, to, directory, prefix }: BackupMove): Promise<void> {
  await job(context, from, 'systemctl stop kubewright-backup.timer kubewright-backup.service 2>/dev/null || true');
  const listing = await inspect(
    context,
    from,
    sh`DIRECTORY=${directory}
      [ ! -f ${BACKUP_SETTINGS} ] || . ${BACKUP_SETTINGS}
      for path in "$DIRECTORY"/${prefix}-????????T??????Z.backup; do [ ! -f "$path" ] || sha256sum "$path"; done`,
  );
  const backups = [...listing.matchAll(/^([0-9a-f]{64}) {2}(.+)$/gm)];
  for (const [, checksum = '', path = ''] of backups) {
    // A folder of their own, because the two hosts may share the one above it.
    const target = posix.join(posix.dirname(path), 'removed', posix.basename(path));
    context.activity(`moving ${posix.basename(path)}`);
    const arrived = await write(context, to, sh`umask 077; kw_write ${target} 600; sha256sum <${target}`, {
      input: contentOf(context, from, path),
      timeoutMs: TRANSFER_TIMEOUT_MS,
      signal: context.signal,
    });
    if (!arrived.startsWith(checksum)) {
      const message = `The copy of ${path} on ${to} differs from the original, which stays.`;
      throw new Failure({ code: 'checksum-mismatch', host: to, message, next: 'Run the same command.' });
    }
    await write(context, from, sh`rm -f -- ${path}`);
    context.notice(`Moved a backup from ${from} to ${to}:${target}`);
  }
}
