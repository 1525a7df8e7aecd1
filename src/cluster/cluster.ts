import type { ClusterSpec } from './schema.js';

/** Part of a cluster file: any section, and any part of a section, may be missing. */
export type PartialSpec = {
  [Key in keyof ClusterSpec]?: ClusterSpec[Key] extends unknown[] | string
    ? ClusterSpec[Key]
    : Partial<ClusterSpec[Key]>;
};

export interface Position {
  file: string;
  line?: number;
}

/** Something of an inventory that is not acted on. */
export interface Ignored {
  name: string;
  reason: string;
  /** Set where it is acted on, but not quite as written. */
  partly?: true;
}

/** A cluster as its files describe it, whatever their format. */
export interface Cluster {
  /** What the user set. Paths are absolute. An inventory may leave the Kubernetes version to `defaults`. */
  spec: PartialSpec & Pick<ClusterSpec, 'name' | 'hosts' | 'azure'>;
  /** The defaults of the tool that the files were written for. They lie between Kubewright's own and what runs. */
  defaults: PartialSpec;
  /** The inventory's groups, as node names, for host patterns. */
  groups: Record<string, string[]>;
  /** What an inventory says and is not acted on. */
  ignored?: Ignored[];
  /** Defaults of the inventory's tool, which the user never wrote, that are not kept. */
  unstated?: Ignored[];
  /** Where a setting such as `['hosts', 2, 'address']` was written, or else the nearest place. */
  locate: (path: readonly (string | number)[]) => Position;
}
