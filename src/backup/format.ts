import { z } from 'zod';
import { Failure } from '../base/errors.js';
import { ENCRYPTION_CONFIG, ETCD_PKI, PKI } from '../cluster/layout.js';
import type { ControlPlaneRecord } from '../observe/records.js';

// A backup is a tar archive followed by a line with its SHA-256. assets/host/backup.sh writes the same.

export const BACKUP_FORMAT = 1;
export const INDEX = 'backup.json';
export const SNAPSHOT = 'snapshot.db';
/** For every entry but the snapshot. */
export const MOST_ENTRY_BYTES = 1 << 20;
export const MOST_ENTRIES = 32;

const pair = (name: string): string[] => [`${name}.crt`, `${name}.key`];

/** What every control plane shares, by its path there. In the archive a path has no leading slash. */
export function keyPaths({ etcd, keys }: ControlPlaneRecord): string[] {
  const authorities = ['ca', 'front-proxy-ca', ...(etcd.mode === 'stacked' ? ['etcd/ca'] : [])];
  return [
    ...[...authorities.flatMap(pair), 'sa.key', 'sa.pub'].map((name) => `${PKI}/${name}`),
    ...(keys.length > 0 ? [ENCRYPTION_CONFIG] : []),
  ];
}

/** A control plane that is no etcd host lacks these, so its scheduled backups do. */
export const DEDICATED_CA = pair(`${ETCD_PKI}/ca`);

export const indexSchema = z.object({
  format: z.literal(BACKUP_FORMAT),
  time: z.iso.datetime(),
  host: z.looseObject({ clusterId: z.string() }),
  controlPlane: z.unknown(),
});

/** A backup or a bare snapshot that has been verified. */
export interface Backup {
  path: string;
  /** Its checksum. */
  id: string;
  /** Absent for a bare snapshot, as is the time. */
  clusterId?: string;
  time?: string;
  record: ControlPlaneRecord;
  /** The cluster's CA, as PEM. */
  authority: string;
  /** Contents by path on a host. */
  keys: Record<string, string>;
  /** The names of the Nodes in it. */
  nodes: string[];
  snapshotBytes: number;
  snapshot: () => AsyncIterable<Buffer>;
}

export function damaged(file: string, cause: string): Failure {
  return new Failure({
    code: 'backup-damaged',
    file,
    message: `This is not a whole backup: ${cause}.`,
    next: 'Copy it again, or use another backup.',
  });
}
