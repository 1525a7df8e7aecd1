export interface OutputFlags {
  output?: 'text' | 'json';
}

export interface VaultFlags {
  vaultPasswordFile?: string;
  askVaultPass?: boolean;
}

export interface ClusterFlags extends OutputFlags, VaultFlags {
  file?: string;
  set?: string[];
  extraVars?: string[];
  /** What another command needs to log in as this one did, as `--set` assignments without secrets. */
  login?: string[];
}

export interface ConnectionFlags {
  askPass?: boolean;
  askSudoPass?: boolean;
  concurrency?: number;
  /** These three are of the commands that write or read a backup. */
  passwordFile?: string;
  askBackupPass?: boolean;
  to?: string;
}

export interface ChangeFlags extends ClusterFlags, ConnectionFlags {
  yes?: boolean;
}

export interface PlanFlags extends ClusterFlags, ConnectionFlags {
  exitCode?: boolean;
}

export const DEFAULT_FILE = 'cluster.yaml';
