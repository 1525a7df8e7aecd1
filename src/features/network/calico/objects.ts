import type { Manifest } from '../../../kube/manifests.js';
import type { Metadata } from '../../../kube/objects.js';

export interface Probe extends Record<string, unknown> {
  exec?: { command: string[] };
}

export interface Container {
  name: string;
  image: string;
  args?: string[];
  volumeMounts?: unknown[];
  env?: { name: string; value?: string }[];
  livenessProbe?: Probe;
  readinessProbe?: Probe;
}

export interface Template {
  metadata?: Partial<Metadata>;
  spec: { containers: Container[]; initContainers?: Container[]; volumes?: unknown[] };
}

export interface ManifestObject extends Record<string, unknown> {
  apiVersion: string;
  kind: string;
  metadata: Metadata & Manifest['metadata'];
  data?: Record<string, string>;
  spec?: { template?: Template } & Record<string, unknown>;
}
