import { hostAsset, sh } from '../base/shell.js';
import { CONFIG, DEFAULT_BACKUP_DIRECTORY, RECORDS } from '../cluster/layout.js';
import type { Settings } from '../cluster/settings.js';
import { file, SECRET, type Component } from './component.js';
import { artifactFor, type Machine } from './machine.js';
import { unitText, UNIT_DIRECTORY, unitWord } from './systemd.js';

const HOME = `${CONFIG}/backup`;
export const BACKUP_SETTINGS = `${HOME}/settings.env`;
const TIMER = 'kubewright-backup.timer';

const FAILED = 'kubewright-backup-failed.service';

export interface Schedule {
  settings: Settings;
  clusterId: string;
  password?: string;
}

export function backupDirectory({ etcd }: Settings): string {
  return etcd.backup?.directory ?? DEFAULT_BACKUP_DIRECTORY;
}

/** With the id, a new cluster of the same name never deletes the backups of the old one. */
export function backupPrefix({ settings, clusterId }: Schedule): string {
  return `${settings.name}-${clusterId.slice(0, 8)}`;
}

/** The timer that backs the cluster up on a control plane. Undefined when the file has no schedule. */
export function backupComponent(machine: Machine, { settings, clusterId, password }: Schedule): Component | undefined {
  const { schedule, keep = 7 } = settings.etcd.backup ?? {};
  if (schedule === undefined) return undefined;
  const [directory, name] = [backupDirectory(settings), `${backupPrefix({ settings, clusterId })}-${machine.name}`];
  const service = unitText({
    Unit: { Description: 'Backup of the cluster', RequiresMountsFor: unitWord(directory), OnFailure: FAILED },
    Service: { Type: 'oneshot', ExecStart: `/bin/bash ${HOME}/backup.sh`, TimeoutStartSec: '1h', Nice: 10 },
  });
  // The script reports its own failures. It never starts when its directory cannot be mounted.
  const report = `test -s ${RECORDS}/backup-error || echo the service did not run, or its directory cannot be mounted >${RECORDS}/backup-error`;
  const failed = unitText({
    Unit: { Description: 'Note of a failed backup' },
    Service: { Type: 'oneshot', ExecStart: `/bin/sh -c "${report}"` },
  });
  const timer = unitText({
    Unit: { Description: 'Schedule for backups of the cluster' },
    Timer: { OnCalendar: schedule, Persistent: 'true', AccuracySec: '1s' },
    Install: { WantedBy: 'timers.target' },
  });
  return {
    name: 'backup',
    title: 'the backup schedule',
    programs: [{ artifact: artifactFor(machine, 'etcd', settings.versions.etcd), file: 'etcdctl', directory: HOME }],
    files: [
      {
        ...file(`${HOME}/backup.sh`, hostAsset('backup.sh')),
        why: 'it flushes only its own file to disk, and notes its folders',
      },
      file(BACKUP_SETTINGS, sh`DIRECTORY=${directory}\nKEEP=${keep}\nNAME=${name}\n`),
      ...(password === undefined ? [] : [{ path: `${HOME}/password`, content: `${password}\n`, mode: SECRET }]),
      file(`${UNIT_DIRECTORY}/kubewright-backup.service`, service),
      file(`${UNIT_DIRECTORY}/${FAILED}`, failed),
      file(`${UNIT_DIRECTORY}/${TIMER}`, timer, TIMER),
    ],
    units: [{ name: TIMER, running: true, harmless: true }],
  };
}
