import type { Problem } from '../base/errors.js';
import { checkAddons } from './checks/addons.js';
import { checkAzure } from './checks/azure.js';
import { checkCalicoValues } from './checks/calico.js';
import { checkCompatibility, checkComponents } from './checks/components.js';
import { checkContainerd } from './checks/containerd.js';
import { checkHosts } from './checks/hosts.js';
import { checkNetwork } from './checks/network.js';
import type { Cluster } from './cluster.js';
import type { Settings } from './settings.js';

/** What the schema cannot see: settings that are valid alone but not together. */
export function checkSettings(settings: Settings, locate: Cluster['locate'], isVersionKnown = true): Problem[] {
  return [checkAddons, checkComponents, checkContainerd, checkHosts, checkNetwork, checkCalicoValues, checkAzure]
    .flatMap((check) => [...check(settings)])
    .concat(checkCompatibility(settings, isVersionKnown))
    .map(({ path, ...problem }) => ({ ...problem, ...locate(path) }));
}
