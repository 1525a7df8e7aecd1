import type { Refusal } from '../../base/errors.js';
import type { Position } from '../../cluster/cluster.js';
import { LIMITS } from '../limits.js';
import { refusal } from '../source.js';
import { scalar, type Tree } from '../tree.js';
import { expandHosts, tooManyHosts } from './ranges.js';

/** The variable that carries settings of the cluster file. */
export const NATIVE = 'kubewright';

/** Only a definition of `kubewright` has `earlier` ones, which are of the same strength and are merged under it. */
export type Definition = Tree & { earlier?: Tree[] };

export type Vars = Map<string, Definition>;

/** All that a definition stands for, weakest first. */
export function partsOf(definition: Definition | undefined): Tree[] {
  return definition ? [...(definition.earlier ?? []), definition] : [];
}

/** Sets a variable. A later value replaces an earlier one, except for `kubewright`. */
export function define(vars: Vars, name: string, value: Definition): void {
  const before = name === NATIVE ? partsOf(vars.get(name)) : [];
  vars.set(name, before.length > 0 ? { ...value, earlier: [...before, ...(value.earlier ?? [])] } : value);
}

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
  /** The length of the longest way up to `all`. */
  depth: number;
}

function entity(name: string, at: Position): Entity {
  return { name, at, vars: new Map(), fileVars: new Map(), parents: new Set() };
}

function tooManyGroups(message: string, at: Position): Refusal {
  return refusal({ code: 'input-too-large', message, ...at, next: 'Use fewer groups.' });
}

function deepen(group: Group, depth: number, at: Position): void {
  if (depth <= group.depth) return;
  if (depth > LIMITS.nesting) throw tooManyGroups(`Groups are nested deeper than the limit of ${LIMITS.nesting}.`, at);
  group.depth = depth;
  for (const child of group.children) deepen(child, depth + 1, at);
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
    const group = this.groups.get(name) ?? {
      ...entity(name, at),
      hosts: new Set(),
      children: new Set(),
      priority: 1,
      depth: name === 'all' ? 0 : 1,
    };
    this.groups.set(name, group);
    if (this.groups.size > LIMITS.hosts)
      throw tooManyGroups(`There are more groups than the limit of ${LIMITS.hosts}.`, at);
    return group;
  }

  setVariable(group: Group, name: string, value: Tree): void {
    if (name === 'ansible_group_priority' && value.kind === 'scalar') group.priority = Number(value.value);
    else define(group.vars, name, value);
  }

  addChild(parent: Group, child: Group, at: Position): void {
    if (
      child === this.all ||
      child === parent ||
      (child.children.size > 0 && reachable([parent], 'parents').has(child))
    ) {
      const message = `The group ${child.name} cannot be a child of ${parent.name}, because that makes it contain itself.`;
      throw refusal({ code: 'group-cycle', message, ...at, next: 'Remove this child.' });
    }
    parent.children.add(child);
    child.parents.add(parent);
    deepen(child, parent.depth + 1, at);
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
      for (const [key, value] of vars) define(host.vars, key, value);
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
