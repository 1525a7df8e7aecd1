import type { Role } from '../../cluster/schema.js';
import type { InventoryHost } from '../ansible/inventory.js';
import { childOf, mapping, mergeTrees, plainOf, treeOf, type Mapping, type Tree } from '../tree.js';
import { ADDRESS_RULE, CONNECTION_RESTRICTIONS, CONNECTION_RULES, LOGIN_RULES } from './connection.js';
import type { Dialect } from './dialect.js';
import type { Obstacle } from './reading.js';
import { applyRules, attempt, checkRestrictions } from './rules.js';
import { hostValues, textIn, type Values } from './values.js';

export interface ReadHosts {
  /** The `hosts` and `ssh` of a cluster file. */
  tree: Tree;
  nodeNames: Map<InventoryHost, string>;
}

function entriesOf(tree: Tree | undefined): Map<string, Tree> {
  return tree?.kind === 'mapping' ? tree.entries : new Map<string, Tree>();
}

/** Takes what all hosts have in common out of their `ssh`, so that it is said, and can be overridden, once. */
function hoistSsh(hosts: Mapping[]): { hosts: Tree[]; shared: [string, Tree][] } {
  const own = hosts.map((host) => entriesOf(childOf(host, 'ssh')));
  const show = (tree: Tree | undefined): string | undefined => tree && (textIn(tree) ?? JSON.stringify(plainOf(tree)));
  const shared = [...(own[0] ?? [])].filter(
    ([key, value]) => key !== 'local' && own.every((ssh) => show(ssh.get(key)) === show(value)),
  );
  return {
    shared,
    hosts: hosts.map((host, index) => {
      const rest = [...(own[index] ?? [])].filter(([key]) => !shared.some(([taken]) => taken === key));
      const entries = [...host.entries].filter(([key]) => key !== 'ssh');
      return mapping(host.at, rest.length > 0 ? [...entries, ['ssh', mapping(host.at, rest)]] : entries);
    }),
  };
}

function readBastion(values: Values, obstacles: Obstacle[]): Tree {
  const tree = applyRules([ADDRESS_RULE, ...LOGIN_RULES], values, obstacles, ['ssh', 'bastion']);
  return mergeTrees(treeOf({ address: childOf(tree, 'address') }, tree.at), childOf(tree, 'ssh') ?? mapping(tree.at));
}

export function readHosts(
  members: InventoryHost[],
  cluster: Values,
  dialect: Dialect,
  obstacles: Obstacle[],
): ReadHosts {
  const { reading } = cluster;
  const rules = [...CONNECTION_RULES, ...dialect.hostRules];
  const nodeNames = new Map<InventoryHost, string>();
  const trees: Mapping[] = [];
  for (const host of members) {
    const values = hostValues(reading, host);
    const roles = attempt(obstacles, () => dialect.rolesOf(values, cluster)) ?? (['worker'] satisfies Role[]);
    if (roles.length === 0) continue;
    checkRestrictions(CONNECTION_RESTRICTIONS, values, obstacles);
    const own = entriesOf(applyRules(rules, values, obstacles, ['hosts', trees.length]));
    const name = own.get('name') ?? treeOf(host.name, host.at);
    const known = [name, own.get('address'), own.get('nodeAddress')].map((tree) => textIn(tree)?.toLowerCase());
    const aliases = known.includes(host.name.toLowerCase()) ? undefined : [host.name];
    trees.push(mapping(host.at, [...entriesOf(treeOf({ name, aliases, roles }, host.at)), ...own]));
    nodeNames.set(host, known[0] ?? host.name);
  }
  const { hosts, shared } = hoistSsh(trees);
  const jump = dialect.bastionOf?.(reading.variables.precedence.inventory);
  // As in Kubespray, the user's own SSH arguments win over the bastion.
  const routed = shared.some(([key, value]) => key === 'options' && /"Proxy/i.test(JSON.stringify(plainOf(value))));
  if (jump && !routed) shared.unshift(['bastion', readBastion(hostValues(reading, jump), obstacles)]);
  const { at } = cluster.host;
  return { tree: treeOf({ ssh: shared.length > 0 ? mapping(at, shared) : undefined, hosts }, at), nodeNames };
}
