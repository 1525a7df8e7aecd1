import type { Backup } from '../backup/format.js';
import type { Problem } from '../base/errors.js';
import { Bundle } from '../bundle/bundle.js';
import type { Credentials } from '../ssh/tls.js';

/** The contents of the local files and secrets that the cluster file names. */
export interface LocalFiles {
  externalEtcd: Credentials;
  registries: Record<string, { ca?: string; password?: string }>;
  /** Opened only for a command that installs. */
  bundle?: Bundle;
  /** What a restore puts back. */
  backup?: Backup;
  /** For backups and snapshots. One that cannot be read is a problem only for a plan that saves any. */
  backupPassword?: string | Problem;
  /** For the files that the hosts' timers write. */
  schedulePassword?: string;
}
