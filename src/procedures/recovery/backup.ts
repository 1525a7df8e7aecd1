import { DEDICATED_CA, keyPaths } from '../../backup/format.js';
import type { Contents } from '../../backup/write.js';
import { sh } from '../../base/shell.js';
import { RECORDS } from '../../cluster/layout.js';
import { takeSnapshot } from '../../etcd/snapshot.js';
import type { EtcdRoute } from '../../observe/access.js';
import type { ControlPlaneRecord, HostRecord } from '../../observe/records.js';
import { job, write, type Context } from '../context.js';
import { snapshot as saveSnapshot } from '../etcd-data.js';
import { awaitEtcd, etcdClientFor } from '../etcd-members.js';
import { writeFile } from '../prepare.js';
import { sendBackup } from './move-backups.js';
import { compactTime, saveNewest } from './saved-files.js';

export interface BackupWork {
  password?: string;
  /** Of the control plane that gives the keys. */
  host: HostRecord;
  controlPlane: ControlPlaneRecord;
}

/** How many backups from before an upgrade each control plane keeps. */
const KEPT_ON_HOSTS = 3;

/** All of a backup but its snapshot. */
async function describe(
  { access }: Context,
  { host, controlPlane }: BackupWork,
  route: EtcdRoute | undefined,
): Promise<Omit<Contents, 'snapshot'>> {
  const keys = {
    ...(await access.filesAt(host.name, keyPaths(controlPlane))),
    ...(route?.mode === 'dedicated' && (await access.filesAt(route.via, DEDICATED_CA))),
  };
  return { time: new Date().toISOString().replace(/\.\d+/, ''), host, controlPlane, keys };
}

export async function backUp(context: Context, work: BackupWork, to: string): Promise<void> {
  const { writeBackup } = await import('../../backup/write.js');
  const [route] = (await awaitEtcd(context, 'etcd')).routes;
  const about = await describe(context, work, route);
  const snapshot = await takeSnapshot(etcdClientFor(context, route), context.progress);
  await writeBackup(to, { ...about, snapshot }, work.password);
  context.notice(`Saved ${work.password === undefined ? 'a backup, not encrypted,' : 'an encrypted backup'} to ${to}`);
  await write(context, work.host.name, writeFile(`${RECORDS}/last-manual-backup`, `${about.time} ${to}\n`));
}

export async function backUpBeforeReset(context: Context, work: BackupWork): Promise<void> {
  await saveNewest(context, 'reset.backup', (to) => backUp(context, work, to));
}

/** The workstation may be a pod that is thrown away, so each control plane gets the snapshot too, as a full backup. */
export async function backUpBeforeUpgrade(
  context: Context,
  work: BackupWork,
  version: string,
  keepers: { host: string; stem: string }[],
): Promise<void> {
  const [{ backupBytes }, { plainSource }] = await Promise.all([
    import('../../backup/write.js'),
    import('../../backup/read.js'),
  ]);
  const about = await describe(context, work, (await awaitEtcd(context, 'etcd')).routes[0]);
  const { path, size } = await saveSnapshot(context, `before-${version}`, work.password);
  const content = await plainSource(path, () => work.password);
  for (const { host, stem } of keepers) {
    const target = `${stem}-${compactTime()}-before-${version}.backup`;
    await sendBackup(context, host, target, () =>
      backupBytes({ ...about, snapshot: { size, content } }, work.password),
    );
    const prune = sh`own=(${stem}-????????T??????Z-before-*.backup)
      for ((index = 0; index < \${#own[@]} - ${KEPT_ON_HOSTS}; index++)); do
        [ "\${own[index]}" = ${target} ] || rm -f -- "\${own[index]}"
      done`;
    await write(context, host, prune);
    context.notice(`Kept a backup in ${host}:${target}`);
  }
}

/** The backups themselves stay. */
export async function removeSchedule(context: Context, host: string): Promise<void> {
  await job(context, host, sh`kw_remove backup; rm -f ${RECORDS}/backup-error; systemctl daemon-reload`);
}
