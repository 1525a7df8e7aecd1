import type { z } from 'zod';
import type { Problem } from '../../base/errors.js';
import { groupsOf, hostsOf } from '../../cluster/azure/pools.js';
import type { Cluster } from '../../cluster/cluster.js';
import type { ClusterSpec } from '../../cluster/schema.js';
import { childOf, type Tree } from '../tree.js';

/** The hosts of a file with an `azure` section come from its pools. Gives the pools as groups. */
export function addPoolHosts(
  spec: Partial<Pick<ClusterSpec, 'name' | 'hosts' | 'azure'>>,
  { tree, issues }: { tree: Tree; issues: z.core.$ZodIssue[] },
  problems: Problem[],
): Cluster['groups'] {
  const written = childOf(tree, 'hosts');
  if (written) {
    const message = 'The file has both hosts and azure, whose pools are the hosts.';
    problems.push({ code: 'azure-settings', message, ...written.at, next: 'Remove one of the two.' });
  }
  // What is left of a faulty section would only bring further, misleading problems.
  if (issues.some(({ path }) => path[0] === 'azure')) delete spec.azure;
  const { name = 'cluster', azure } = spec;
  if (!azure) return {};
  spec.hosts = hostsOf(name, azure);
  return groupsOf(name, azure);
}
