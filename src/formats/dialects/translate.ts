import { nearest } from '../../base/suggest.js';
import { NATIVE, partsOf, type Inventory, type InventoryHost } from '../ansible/inventory.js';
import type { Variables } from '../ansible/variables.js';
import type { Draft } from '../assemble.js';
import { SWITCHES, type Switches } from '../playbook.js';
import { refusal } from '../source.js';
import { mapping, mergeTrees, treeOf, type Tree } from '../tree.js';
import { clusterValues } from './agreement.js';
import type { Dialect } from './dialect.js';
import { readHosts } from './hosts.js';
import { Reading, type Obstacle } from './reading.js';
import { applyRules, attempt, checkRestrictions } from './rules.js';
import { ignoreUnused } from './unused.js';
import type { Values } from './values.js';

function groupsOf(inventory: Inventory, nodeNames: Map<InventoryHost, string>): Record<string, string[]> {
  return Object.fromEntries(
    [...inventory.groups].map(([name, group]) => [
      name,
      inventory.members(group).flatMap((host) => nodeNames.get(host) ?? []),
    ]),
  );
}

/** Unlike other variables, `kubewright` is merged from all the places that set it, so that -e can add to it. */
function nativeSettings({ reading, host }: Values, hosts: InventoryHost[], obstacles: Obstacle[]): Tree[] {
  const { variables } = reading;
  const definitionsFor = (each: InventoryHost): Tree[] =>
    variables.precedence
      .layersOf(each)
      .toReversed()
      .flatMap((vars) => partsOf(vars.get(NATIVE)));
  const definitions = definitionsFor(host);
  const stray = hosts.flatMap(definitionsFor).find((definition) => !definitions.includes(definition));
  if (stray)
    reading.drop(NATIVE, `It counts only where it is set for the first control plane, ${host.name}.`, stray.at);
  if (definitions.length > 0) variables.used.add(NATIVE);
  return definitions.flatMap(
    (definition) =>
      attempt(obstacles, () => {
        const tree = variables.evaluate(host, NATIVE, definition);
        if (tree.kind === 'mapping') return tree;
        const message = `${NATIVE} must be a mapping of cluster file settings.`;
        throw refusal({ code: 'invalid-value', message, ...tree.at, next: 'Give it in a YAML file, or as JSON.' });
      }) ?? [],
  );
}

function switchesOf(cluster: Values, obstacles: Obstacle[]): Switches {
  const flags = SWITCHES.map((name) => [name, attempt(obstacles, () => cluster.flag(name))] as const);
  return { ...Object.fromEntries(flags), node: attempt(obstacles, () => cluster.texts('node').join()) };
}

/** Turns an inventory into the content of a cluster file, by its dialect's tables. */
export function translate(variables: Variables, dialect: Dialect): Draft & Required<Pick<Draft, 'inventory'>> {
  const { inventory } = variables.precedence;
  const reading = new Reading(variables, dialect);
  const [first, ...others] = new Set(dialect.memberGroups.flatMap((group) => [...reading.members(group)]));
  if (!first) {
    const [group] = dialect.memberGroups;
    const at = inventory.groups.get(group)?.at ?? inventory.at;
    const message = `This ${dialect.name} inventory has no hosts in ${dialect.memberGroups.join(', ')}.`;
    throw refusal({ code: 'no-control-plane', message, ...at, next: `List the control planes under ${group}.` });
  }
  const { obstacles } = reading;
  const cluster = clusterValues(reading, [first, ...others]);
  const members = new Set([first, ...others]);
  const ordered = [...inventory.hosts.values()].filter((host) => members.has(host));
  const hosts = readHosts(ordered, cluster, dialect, obstacles);
  const { name, ...defaults } = dialect.defaults;
  const settings = applyRules(dialect.clusterRules, cluster, obstacles);
  checkRestrictions(dialect.restrictions, cluster, obstacles);
  attempt(obstacles, () => dialect.remark(cluster));
  const overrides = nativeSettings(cluster, ordered, obstacles);
  const switches = switchesOf(cluster, obstacles);

  const bastion = dialect.bastionOf?.(inventory);
  ignoreUnused(reading, bastion ? [...ordered, bastion] : ordered);
  for (const host of inventory.hosts.values()) {
    if (hosts.nodeNames.has(host) || host === bastion) continue;
    const groups = variables.precedence.groupsOf(host).map((group) => group.name);
    const reason = `Kubewright installs nothing for ${groups.length > 0 ? groups.join(', ') : 'a host in no group'}.`;
    const [meant] = groups.flatMap((group) => nearest(group, dialect.memberGroups) ?? []);
    const slip = meant !== undefined && !groups.includes(meant);
    reading.ignore(`${host.name} (host)`, slip ? `${reason} Did you mean the group ${meant}?` : reason);
  }
  return {
    tree: [treeOf({ name }, inventory.at), settings, hosts.tree].reduce(mergeTrees, mapping(inventory.at)),
    problems: [],
    inventory: {
      dialect: dialect.name,
      overrides,
      obstacles,
      defaults,
      switches,
      groups: groupsOf(inventory, hosts.nodeNames),
      ignored: [...reading.ignored.values()],
      unstated: [...reading.unstated.values()],
    },
  };
}
