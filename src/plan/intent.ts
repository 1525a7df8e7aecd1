export interface ApplyIntent {
  action: 'apply';
  /** A host pattern. */
  limit?: string;
  prune?: boolean;
  wipeEtcd?: boolean;
  /** Refuse a plan that would do more: `scale` only adds workers; `install` never upgrades; `upgrade` adds no host. */
  only?: 'install' | 'scale' | 'upgrade';
}

export interface RemoveIntent {
  action: 'remove';
  /** Names or addresses. */
  hosts: string[];
  force?: boolean;
  /** Take the hosts out of the cluster, and leave what is installed on them. */
  keepHosts?: boolean;
}

export interface ResetIntent {
  action: 'reset';
  limit?: string;
  wipeEtcd?: boolean;
}

/** What the user asked for. */
export type Intent = ApplyIntent | RemoveIntent | ResetIntent;
