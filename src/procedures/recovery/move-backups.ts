import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import { Failure } from '../../base/errors.js';
import { sh } from '../../base/shell.js';
import { DEFAULT_BACKUP_DIRECTORY, RECORDS } from '../../cluster/layout.js';
import { BACKUP_SETTINGS } from '../../components/backup.js';
import { connectionLost } from '../../ssh/diagnose.js';
import type { Feeder } from '../../ssh/shell.js';
import { inspect, job, TRANSFER_TIMEOUT_MS, write, type Context } from '../context.js';

export interface BackupMove {
  from: string;
  to: string;
  /** Where the file puts backups. The host's schedule may name another folder. */
  directory: string;
  /** What the names of the cluster's backups start with. */
  prefix: string;
}

/** Writes a file on a host, and leaves nothing of it unless it arrived whole. */
export async function sendBackup(
  context: Context,
  host: string,
  target: string,
  content: () => AsyncIterable<Buffer>,
): Promise<void> {
  const hash = createHash('sha256');
  const input: Feeder = async (send) => {
    for await (const chunk of content()) {
      hash.update(chunk);
      await send(chunk);
    }
  };
  const folder = posix.dirname(target);
  const part = posix.join(folder, `.${host}.arriving`);
  const receive = sh`umask 077; mkdir -p ${folder}; cat >${part} || { rm -f ${part}; exit 1; }; sha256sum <${part}`;
  const arrived = await write(context, host, receive, {
    input,
    timeoutMs: TRANSFER_TIMEOUT_MS,
    signal: context.signal,
  });
  const isWhole = arrived.startsWith(hash.digest('hex'));
  await write(context, host, isWhole ? sh`sync -d ${part}; mv -fT ${part} ${target}` : sh`rm -f ${part}`);
  if (isWhole) return;
  const message = `The copy of ${posix.basename(target)} did not arrive whole.`;
  throw new Failure({ code: 'checksum-mismatch', host, message, next: 'Run the same command.' }, { transient: true });
}

async function* outputOf(context: Context, host: string, script: string): AsyncGenerator<Buffer> {
  const child = await context.access.connections.shell(host).start(script);
  child.process.stdin.end();
  yield* child.stdout as AsyncIterable<Buffer>;
  if ((await child.exited) !== 0) throw connectionLost(host, child.stderr());
}

/** The two hosts may share a folder, so a file never keeps its path. */
function targetOf(path: string, { from, prefix }: BackupMove): string {
  const [folder, name] = [posix.dirname(path), posix.basename(path)];
  if (folder === '/var/lib/etcd') return `${DEFAULT_BACKUP_DIRECTORY}/removed/${prefix}-${from}-${name}.tar`;
  return posix.join(folder, /\/removed(\/|$)/.test(folder) ? from : 'removed', name);
}

/** Backups hold the cluster's keys, and etcd's data its Secrets, so a host that leaves hands them to one that stays. */
export async function moveBackups(context: Context, move: BackupMove): Promise<void> {
  const { from, to, directory, prefix } = move;
  await job(context, from, 'systemctl stop kubewright-backup.timer kubewright-backup.service 2>/dev/null || true');
  const listing = await inspect(
    context,
    from,
    sh`shopt -s nullglob globstar
      DIRECTORY=${directory}
      [ ! -f ${BACKUP_SETTINGS} ] || . ${BACKUP_SETTINGS}
      mapfile -t earlier < <(cat ${RECORDS}/backup-folders 2>/dev/null; sed -E 's#^[^ ]+ (.*)/.*#\\1#' ${RECORDS}/last-backup 2>/dev/null)
      for folder in "$DIRECTORY" ${directory} ${DEFAULT_BACKUP_DIRECTORY} "\${earlier[@]}"; do
        printf '%s\n' "$folder"/${prefix}-${from}-????????T??????Z*.backup "$folder"/removed/**/${prefix}-*.{backup,tar}
      done
      printf '%s\n' /var/lib/etcd/before-restore-*`,
  );
  for (const path of new Set(
    listing
      .split('\n')
      .filter(Boolean)
      .map((each) => posix.normalize(each)),
  )) {
    const target = targetOf(path, move);
    const read = path.startsWith('/var/lib/etcd/') ? sh`exec tar c -C ${path} .` : sh`exec cat -- ${path}`;
    context.activity(`moving ${posix.basename(path)}`);
    await sendBackup(context, to, target, () => outputOf(context, from, read));
    await write(context, from, sh`rm -rf -- ${path}`);
    context.notice(`Moved a backup from ${from} to ${to}:${target}`);
  }
}
