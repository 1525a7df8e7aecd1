import type { Problem } from '../base/errors.js';
import { foreignCluster } from '../plan/ownership.js';
import { certificatesOf, expiryProblems } from '../plan/recovery/expiry.js';
import { disasters, restoreUnfinished, unfinishedRestore } from '../plan/recovery/state.js';
import type { World } from '../plan/world.js';
import type { Status } from './types.js';

interface RecoveryStatus extends Pick<Status, 'nearestExpiry' | 'lastBackup'> {
  /** What explains an etcd and control planes that are down. */
  causes: Problem[];
  problems: Problem[];
}

/** Certificates, backups and restores. */
export function recoveryStatus(world: World): RecoveryStatus {
  const ours = world.machines.filter((machine) => !foreignCluster(world, machine));
  const held = certificatesOf(world);
  const [first] = held;
  const [lastBackup = null] = ours
    .flatMap(({ name, facts }) =>
      facts.backups.map(({ scheduled, ...rest }) => ({ host: scheduled ? name : null, ...rest })),
    )
    .sort((left, right) => Date.parse(right.time) - Date.parse(left.time));
  const failed = ours.flatMap(({ name: host, facts: { backupError } }) =>
    backupError === undefined
      ? []
      : {
          code: 'backup-failed',
          host,
          message: `The last scheduled backup failed: ${backupError}`,
          next: `Mend the cause, then run systemctl start kubewright-backup on ${host}.`,
        },
  );
  const begun = unfinishedRestore(world);
  const all = [...disasters(world), ...expiryProblems(world, held), ...failed];
  const isCause = ({ code, host }: Problem): boolean =>
    host === undefined || (code === 'certificate-expired' && world.observed.cluster === undefined);
  return {
    nearestExpiry: first ? { host: first.host, path: first.path, time: new Date(first.notAfter).toISOString() } : null,
    lastBackup,
    causes: all.filter(isCause),
    problems: [
      ...all.filter((problem) => !isCause(problem)),
      ...(begun?.phase === 'settling' ? [restoreUnfinished(begun)] : []),
    ],
  };
}
