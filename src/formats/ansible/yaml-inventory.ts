import { Refusal, type Problem } from '../../base/errors.js';
import { collecting, refusal, type Source } from '../source.js';
import { isNull, scalar, type Tree } from '../tree.js';
import type { Group, Inventory } from './inventory.js';
import { readAnsibleYaml } from './yaml.js';

function entriesOf(tree: Tree, what: string): Map<string, Tree> {
  if (tree.kind === 'mapping') return tree.entries;
  if (isNull(tree)) return new Map();
  const next = 'Write each entry as "name:" on a line of its own, without a dash.';
  throw refusal({ code: 'inventory-syntax', message: `${what} must be a mapping.`, ...tree.at, next });
}

/** Ansible lets a lone name stand for a mapping of one. */
function namesOf(tree: Tree, what: string): Map<string, Tree> {
  const lone = tree.kind === 'scalar' && typeof tree.value === 'string';
  return lone ? new Map([[tree.text, scalar(null, tree.at)]]) : entriesOf(tree, what);
}

/** Adds a YAML or JSON inventory's hosts and groups, or refuses with every fault. */
export function readYamlInventory(source: Source, inventory: Inventory): void {
  const problems: Problem[] = [];
  const each = (entries: Map<string, Tree>, read: (name: string, value: Tree) => unknown): void => {
    for (const [name, value] of entries) {
      if (problems.at(-1)?.code !== 'input-too-large') collecting(problems, () => read(name, value));
    }
  };

  const readSection = (group: Group, key: string, section: Tree): void => {
    const what = `"${key}" of the group ${group.name}`;
    if (key === 'vars') {
      each(entriesOf(section, what), (name, value) => inventory.setVariable(group, name, value));
    } else if (key === 'children') {
      each(namesOf(section, what), (name, value) => inventory.addChild(group, readGroup(name, value), value.at));
    } else if (key === 'hosts') {
      each(namesOf(section, what), (name, value) =>
        inventory.addHosts(group, name, entriesOf(value, `The variables of ${name}`), value.at),
      );
    } else {
      // Ansible only warns, and a host that is indented too little then goes missing.
      const message = `The group ${group.name} has the key "${key}"; a group holds only hosts, children and vars.`;
      throw refusal({ code: 'inventory-syntax', message, ...section.at, next: 'Indent it under one of those.' });
    }
  };

  const readGroup = (name: string, body: Tree): Group => {
    const group = inventory.group(name, body.at);
    each(entriesOf(body, `The group ${name}`), (key, section) => readSection(group, key.toLowerCase(), section));
    return group;
  };

  each(entriesOf(readAnsibleYaml(source), 'An inventory'), readGroup);
  if (problems.length > 0) throw new Refusal(problems);
}
