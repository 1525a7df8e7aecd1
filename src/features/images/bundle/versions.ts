import type { BundleIndex } from '../../../bundle/format.js';
import { compareVersions } from '../../../cluster/versions.js';
import { heldPatch, type VersionStock } from '../../../planning/stock.js';

function heldVersions({ artifacts, images }: BundleIndex, program: string): string[] {
  const programs = Object.keys(artifacts).map((key) => key.split(' '));
  const tagged = images.map(({ name }) => /\/(coredns):v([\d.]+)$/.exec(name)?.slice(1) ?? []);
  return [...programs, ...tagged]
    .flatMap(([name, version]) => (name === program ? (version ?? []) : []))
    .sort((left, right) => compareVersions(right, left));
}

/** A bundle holds the defaults of the day when it was made for a Kubernetes, and they stand in for today's. */
export function bundleStock(index: BundleIndex): VersionStock {
  return {
    versionsOf: (program) => heldVersions(index, program),
    standIn(kubernetes, program, wanted) {
      const held = index.kubernetes.includes(kubernetes) ? heldVersions(index, program) : [];
      return heldPatch(held, wanted) ?? held.find((version) => compareVersions(version, wanted) < 0) ?? wanted;
    },
  };
}
