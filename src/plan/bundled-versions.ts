import type { BundleIndex } from '../bundle/format.js';
import { compareVersions, type ComponentVersions } from '../cluster/versions.js';
import { lineOf } from '../cluster/versions/containerd.js';

/** The versions of a program that a bundle holds, the newest first. */
export function heldVersions(index: BundleIndex | undefined, program: string): string[] {
  const programs = Object.keys(index?.artifacts ?? {}).map((key) => key.split(' '));
  const images = (index?.images ?? []).map(({ name }) => /\/(coredns):v([\d.]+)$/.exec(name)?.slice(1) ?? []);
  return [...programs, ...images]
    .flatMap(([name, version]) => (name === program ? (version ?? []) : []))
    .sort((left, right) => compareVersions(right, left));
}

/** Any patch of the same minor version does as well as the default one. */
export function heldPatch(held: string[], wanted: string): string | undefined {
  return held.includes(wanted) ? wanted : held.find((version) => lineOf(version) === lineOf(wanted));
}

/** A bundle holds the defaults of the day when it was made for this Kubernetes, and they stand in for today's. */
export function bundledVersion(
  index: BundleIndex | undefined,
  kubernetes: string,
  program: string,
  wanted: string,
): string {
  const held = index?.kubernetes.includes(kubernetes) ? heldVersions(index, program) : [];
  return heldPatch(held, wanted) ?? held.find((version) => compareVersions(version, wanted) < 0) ?? wanted;
}

export function bundledDefaults(
  index: BundleIndex | undefined,
  kubernetes: string,
  defaults: ComponentVersions,
): ComponentVersions {
  const pick = (name: keyof ComponentVersions, program: string = name): string =>
    bundledVersion(index, kubernetes, program, defaults[name]);
  return {
    ...defaults,
    ...{ containerd: pick('containerd'), runc: pick('runc'), cniPlugins: pick('cniPlugins', 'cni-plugins') },
    ...{ etcd: pick('etcd'), coredns: pick('coredns') },
  };
}
