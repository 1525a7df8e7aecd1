import { newest } from '../../cluster/versions.js';
import { isOutdated, withoutOptions } from '../../cluster/versions/options.js';
import type { ControlPlaneRecord } from '../../observe/records.js';
import type { Stage } from '../../planning/upgrade-path.js';

/**
 * A control plane's settings at a stage on the way: as they are, but for the versions, which never go back, and for
 * what the stage's version has removed or locked. The target refuses that too, so the file has changed it already.
 */
export function recordAt(base: ControlPlaneRecord, { kubernetes, etcd, containerd }: Stage): ControlPlaneRecord {
  const version = newest(base.kubernetes.version, kubernetes);
  return {
    ...base,
    kubernetes: { ...withoutOptions(base.kubernetes, (option) => isOutdated(option, version)), version },
    versions: {
      ...base.versions,
      etcd: newest(base.versions.etcd, etcd),
      containerd: newest(base.versions.containerd, containerd),
    },
  };
}

/** Flags and gates that the file no longer has go at once, since a version on the way may refuse them. */
export function withoutDropped(
  base: ControlPlaneRecord,
  { kubernetes: wanted }: ControlPlaneRecord,
): ControlPlaneRecord {
  const shared = <T>(present: Record<string, T> | undefined, kept: object = {}): Record<string, T> | undefined =>
    present && Object.fromEntries(Object.entries(present).filter(([name]) => name in kept));
  const kubernetes = { ...base.kubernetes, featureGates: shared(base.kubernetes.featureGates, wanted.featureGates) };
  for (const name of ['apiServer', 'controllerManager', 'scheduler'] as const) {
    kubernetes[name] &&= { ...kubernetes[name], args: shared(kubernetes[name].args, wanted[name]?.args) };
  }
  return { ...base, kubernetes };
}
