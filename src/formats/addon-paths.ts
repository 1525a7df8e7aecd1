import { dirname } from 'node:path';
import type { AddonSpec } from '../cluster/addons/schema.js';
import type { Cluster } from '../cluster/cluster.js';
import { expandPath } from './paths.js';
import type { Path } from './tree.js';

/** Makes the add-ons' local paths absolute. A URL stays as it is, for the checks to name. */
export function resolveAddonPaths(
  addons: Record<string, AddonSpec>,
  locate: Cluster['locate'],
): Record<string, AddonSpec> {
  const resolved = Object.entries(addons).map(([name, spec]): [string, AddonSpec] => {
    const absolute = (text: string, ...path: Path): string =>
      text.includes('://') ? text : expandPath(text, dirname(locate(['addons', name, ...path]).file));
    const { chart, repo } = spec;
    const valuesFiles = spec.valuesFiles?.map((each, index) => absolute(each, 'valuesFiles', index));
    const manifests = spec.manifests?.map((each, index) =>
      typeof each === 'string' ? absolute(each, 'manifests', index) : each,
    );
    const local = chart !== undefined && repo === undefined && { chart: absolute(chart, 'chart') };
    return [name, { ...spec, ...local, ...(valuesFiles && { valuesFiles }), ...(manifests && { manifests }) }];
  });
  return Object.fromEntries(resolved);
}
