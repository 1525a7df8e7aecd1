import type { Position } from '../../cluster/cluster.js';
import { LIMITS } from '../limits.js';
import { refusal } from '../source.js';
import { scalar, type Tree } from '../tree.js';
import { expandHosts, tooManyHosts } from './ranges.js';

export type Vars = Map<string, Tree>;

interface Entity {
  name: string;
  at: Position;
  /** Set in the inventory file. */
  vars: Vars;
  /** Set in group_vars or host_vars. */
  fileVars: Vars;
  /** The groups that list this one directly. */
  parents: Set<Group>;
}

export type InventoryHost = Entity;

export interface Group extends Entity {
  hosts: Set<InventoryHost>;
  children: Set<Group>;
  priority: number;
}

function entity(name: string, at: Position): Entity {
  return { name, at, vars: new Map(), fileVars: new Map(), parents: new Set() };
}

/** Everything that can be reached from `start`, nearest first. */
export function reachable(start: Iterable<Group>, along: 'parents' | 'children'): Set<Group> {
  const found = new Set(start);
  for (const group of found) for (const next of group[along]) found.add(next);
  return found;
}

/** Hosts and groups as Ansible holds them, each in the order of first mention. */
export class Inventory {
  readonly hosts = new Map<string, InventoryHost>();
  readonly groups = new Map<string, Group>();
  readonly all: Group;
  private readonly byLowerCase = new Map<string, InventoryHost>();
  private mentions = 0;

  constructor(readonly at: Position) {
    this.all = this.group('all', at);
  }

  /** Finds or makes a group. */
  group(written: string, at: Position): Group {
    const name = /^all$/i.test(written) ? 'all' : written;
    const group = this.groups.get(name) ?? { ...entity(name, at), hosts: new Set(), children: new Set(), priority: 1 };
    this.groups.set(name, group);
    return group;
  }

  setVariable(group: Group, name: string, value: Tree): void {
    if (name === 'ansible_group_priority' && value.kind === 'scalar') group.priority = Number(value.value);
    else group.vars.set(name, value);
  }

  addChild(parent: Group, child: Group, at: Position): void {
    const above = reachable([parent], 'parents');
    if (child === this.all || above.has(child)) {
      const message = `The group ${child.name} cannot be a child of ${parent.name}, because that makes it contain itself.`;
      throw refusal({ code: 'group-cycle', message, ...at, next: 'Remove this child.' });
    }
    parent.children.add(child);
    child.parents.add(parent);
  }

  addMember(group: Group, host: InventoryHost): void {
    group.hosts.add(host);
    host.parents.add(group);
  }

  addHosts(group: Group, pattern: string, vars: Vars, at: Position): void {
    const { names, port } = expandHosts(pattern, at);
    this.mentions += names.length * (1 + vars.size);
    if (this.mentions > LIMITS.hosts * 100) throw tooManyHosts(at);
    for (const name of names) {
      const host = this.findHost(name, vars) ?? this.newHost(name, port, at);
      this.addMember(group, host);
      for (const [key, value] of vars) host.vars.set(key, value);
    }
  }

  /** The hosts of a group and of the groups below it. */
  members(group: Group): InventoryHost[] {
    const hosts = [...reachable([group], 'children')].flatMap((each) => [...each.hosts]);
    return [...new Set(group === this.all ? [...this.hosts.values()] : hosts)];
  }

  /** Node names have no letter case, so `Node1` and `node1` are one host unless each has variables of its own. */
  private findHost(name: string, vars: Vars): InventoryHost | undefined {
    const similar = this.byLowerCase.get(name.toLowerCase());
    return this.hosts.get(name) ?? (vars.size === 0 || similar?.vars.size === 0 ? similar : undefined);
  }

  private newHost(name: string, port: number | undefined, at: Position): InventoryHost {
    if (this.hosts.size >= LIMITS.hosts) throw tooManyHosts(at);
    const host = entity(name, at);
    if (port !== undefined) host.vars.set('ansible_port', scalar(port, at));
    this.hosts.set(name, host);
    this.byLowerCase.set(name.toLowerCase(), host);
    return host;
  }
}
