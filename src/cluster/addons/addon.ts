import type { RemoteManifest } from './schema.js';

/** A chart that upstream publishes only as source: each file by its path below `base`, with its checksum. */
export interface SourceTree {
  base: string;
  files: Record<string, string>;
}

export type Chart =
  | { from: 'path'; path: string }
  | { from: 'repo'; name: string; version: string; repo: string }
  | { from: 'source'; name: string; version: string; tree?: SourceTree };

/** An add-on of the file, with its preset filled in. */
export interface Addon {
  /** Also the name of its Helm release. */
  name: string;
  namespace: string;
  chart?: Chart;
  /** Which of a preset's forms this is. It is chosen once, because data depends on it. */
  variant?: string;
  /** They lie under `valuesFiles` and `values`, and hold no secret. */
  presetValues: Record<string, unknown>;
  valuesFiles: string[];
  values: Record<string, unknown>;
  manifests: (string | RemoteManifest)[];
  /** Labels that the chart looks for, by node. */
  nodeLabels: Record<string, Record<string, string>>;
  after: string[];
  podNetwork: boolean;
  wait: boolean;
}

/** What a running preset keeps where the file is silent. */
export interface Kept {
  variant?: string;
  version?: string;
}
