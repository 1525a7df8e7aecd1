import type { ComponentVersions } from '../cluster/versions.js';
import { lineOf } from '../cluster/versions/containerd.js';

/** The versions that can be had from a source which, like a bundle, holds only some. */
export interface VersionStock {
  /** The newest comes first. */
  versionsOf: (program: string) => string[];
  /** The version that stands in for a program's default with this Kubernetes. */
  standIn: (kubernetes: string, program: string, wanted: string) => string;
}

/** Any patch of the same minor version does as well as the default one. */
export function heldPatch(held: string[], wanted: string): string | undefined {
  return held.includes(wanted) ? wanted : held.find((version) => lineOf(version) === lineOf(wanted));
}

export function stockedDefaults(
  stock: VersionStock | undefined,
  kubernetes: string,
  defaults: ComponentVersions,
): ComponentVersions {
  const pick = (name: keyof ComponentVersions, program: string = name): string =>
    stock?.standIn(kubernetes, program, defaults[name]) ?? defaults[name];
  return {
    ...defaults,
    ...{ containerd: pick('containerd'), runc: pick('runc'), cniPlugins: pick('cniPlugins', 'cni-plugins') },
    ...{ etcd: pick('etcd'), coredns: pick('coredns') },
  };
}
