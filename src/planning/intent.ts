interface Consent {
  /** Go ahead although a bare pod or a local volume is lost. */
  allowDataLoss?: boolean;
}

export interface ApplyIntent extends Consent {
  action: 'apply';
  /** A host pattern. */
  limit?: string;
  /** Change only add-ons, whatever the state of the workers: those named, or all if the list is empty. */
  addons?: string[];
  prune?: boolean;
  wipeEtcd?: boolean;
  /** Refuse a plan that would do more: `scale` only adds workers; `install` never upgrades; `upgrade` adds no host. */
  only?: 'install' | 'scale' | 'upgrade';
}

export interface RemoveIntent extends Consent {
  action: 'remove';
  /** Names or addresses. */
  hosts: string[];
  force?: boolean;
  /** Take the hosts out of the cluster, and leave what is installed on them. */
  keepHosts?: boolean;
}

export interface ResetIntent extends Consent {
  action: 'reset';
  /** False leaves out the backup that comes before etcd's data is deleted. */
  backup?: boolean;
  limit?: string;
  wipeEtcd?: boolean;
}

export interface BackupIntent {
  action: 'backup';
  /** A file on this machine. Without it, the backup is a cluster's last: it is saved, if etcd answers, as a reset's is. */
  to?: string;
}

export interface RestoreIntent {
  action: 'restore';
  /** A backup, or a snapshot that an upgrade or a wipe saved. */
  file: string;
  /** For such a snapshot on blank hosts: the encryption.json that was saved beside it. */
  encryptionKeys?: string;
}

export interface RecoverIntent {
  action: 'recover';
  /** Names or addresses of the hosts that are gone for good. */
  lost: string[];
}

export interface RenewIntent {
  action: 'renew-certs';
  limit?: string;
}

/** What the user asked for. */
export type Intent =
  ApplyIntent | RemoveIntent | ResetIntent | BackupIntent | RestoreIntent | RecoverIntent | RenewIntent;
