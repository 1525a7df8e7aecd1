import { readdir, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { DEDICATED_CA, keyPaths } from '../../backup/format.js';
import { sh } from '../../base/shell.js';
import { RECORDS } from '../../cluster/layout.js';
import { takeSnapshot } from '../../etcd/snapshot.js';
import type { ControlPlaneRecord, HostRecord } from '../../observe/records.js';
import { job, write, type Context } from '../context.js';
import { savedPath } from '../etcd-data.js';
import { awaitEtcd, through } from '../etcd-members.js';
import { writeFile } from '../prepare.js';

export interface BackupWork {
  to: string;
  password?: string;
  /** Of the control plane that gives the keys. */
  host: HostRecord;
  controlPlane: ControlPlaneRecord;
}

export async function backUp(context: Context, { to, password, host, controlPlane }: BackupWork): Promise<void> {
  const { writeBackup } = await import('../../backup/write.js');
  const [route] = (await awaitEtcd(context, 'etcd')).routes;
  const keys = {
    ...(await context.access.filesAt(host.name, keyPaths(controlPlane))),
    ...(route?.mode === 'dedicated' && (await context.access.filesAt(route.via, DEDICATED_CA))),
  };
  const time = new Date().toISOString().replace(/\.\d+/, '');
  const snapshot = await takeSnapshot(through(context, route), context.progress);
  await writeBackup(to, { time, host, controlPlane, keys, snapshot }, password);
  context.notice(`Saved ${password === undefined ? 'a backup, not encrypted,' : 'an encrypted backup'} to ${to}`);
  await write(context, host.name, writeFile(`${RECORDS}/last-manual-backup`, `${time} ${to}\n`));
}

/** How many backups from before a reset this machine keeps of clusters of one name. */
const RESET_BACKUPS_KEPT = 10;

export async function backUpBeforeReset(context: Context, work: Omit<BackupWork, 'to'>): Promise<void> {
  const to = savedPath(context, 'reset.backup');
  await backUp(context, { ...work, to });
  const untimed = (name: string): string => name.replace(/\d{8}T\d{6}Z(?=-reset\.backup$)/, '');
  const own = (await readdir(dirname(to))).filter((name) => untimed(name) === untimed(basename(to)));
  const old = own.sort().slice(0, -RESET_BACKUPS_KEPT);
  for (const name of old.filter((each) => each !== basename(to))) await rm(join(dirname(to), name));
}

/** The backups themselves stay. */
export async function removeSchedule(context: Context, host: string): Promise<void> {
  await job(context, host, sh`kw_remove backup; rm -f ${RECORDS}/backup-error; systemctl daemon-reload`);
}
