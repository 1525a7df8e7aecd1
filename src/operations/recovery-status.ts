import type { Problem } from '../base/errors.js';
import type { PlanInputs } from '../planning/inputs.js';
import { certificatesOf, expiryProblems } from '../planning/safety/certificate-expiry.js';
import { foreignCluster } from '../planning/safety/ownership.js';
import { recoveryBlockers, restoreUnfinished, unfinishedRestore } from '../planning/safety/recovery-state.js';
import type { Status } from './types.js';

interface RecoveryStatus extends Pick<Status, 'nearestExpiry' | 'lastBackup'> {
  /** What explains an etcd and control planes that are down. */
  causes: Problem[];
  /** Certificates that have expired although the API works. */
  expired: Problem[];
  problems: Problem[];
}

/** Certificates, backups and restores. */
export function recoveryStatus(inputs: PlanInputs): RecoveryStatus {
  const ours = inputs.machines.filter((machine) => !foreignCluster(inputs, machine));
  const held = certificatesOf(inputs);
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
          next: `Fix the cause, then run systemctl start kubewright-backup on ${host}.`,
        },
  );
  const begun = unfinishedRestore(inputs);
  const all = [...recoveryBlockers(inputs), ...expiryProblems(inputs, held), ...failed];
  const isCause = ({ code, host }: Problem): boolean =>
    host === undefined || (code === 'certificate-expired' && inputs.observed.cluster === undefined);
  const isExpiry = ({ code }: Problem): boolean => code === 'certificate-expired';
  const others = all.filter((problem) => !isCause(problem));
  return {
    nearestExpiry: first ? { host: first.host, path: first.path, time: new Date(first.notAfter).toISOString() } : null,
    lastBackup,
    causes: all.filter(isCause),
    expired: others.filter(isExpiry),
    problems: [
      ...others.filter((problem) => !isExpiry(problem)),
      ...(begun?.phase === 'settling' ? [restoreUnfinished(begun)] : []),
    ],
  };
}
