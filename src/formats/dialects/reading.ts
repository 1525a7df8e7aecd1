import type { Problem } from '../../base/errors.js';
import type { Ignored, Position } from '../../cluster/cluster.js';
import type { InventoryHost, Vars } from '../ansible/inventory.js';
import type { Variables } from '../ansible/variables.js';
import { LIMITS } from '../limits.js';
import { refusal } from '../source.js';
import type { Path, Tree } from '../tree.js';
import { Ledger } from './ledger.js';
import type { Tool } from './tool.js';

/** A problem that goes away when the user gives the setting at `path` directly. */
export interface Obstacle {
  problem: Problem;
  path?: Path;
  /** The problem also goes away when `preflight.waive` has one of these. */
  waivers?: string[];
}

/** The state of turning one inventory into a cluster. */
export class Reading<Known extends Tool = Tool> {
  readonly ignored = new Map<string, Ignored>();
  readonly unstated = new Map<string, Ignored>();
  readonly obstacles: Obstacle[] = [];
  readonly ledger = new Ledger();
  /** The values that the hosts agree on, by name. */
  readonly agreed = new Map<string, Tree | undefined>();
  private items = 0;
  /** The names of the variables that are set anywhere, by their lower case. */
  private readonly spellings = new Map<string, Set<string>>();
  private readonly memberships = new Map<string, Set<InventoryHost>>();

  constructor(
    readonly variables: Variables,
    readonly dialect: Known,
  ) {
    const { precedence } = variables;
    const layers = new Set<Vars>([...precedence.inventory.hosts.values()].flatMap((host) => precedence.layersOf(host)));
    for (const name of new Set([...layers].flatMap((vars) => [...vars.keys()]))) {
      this.spellings.set(name.toLowerCase(), (this.spellings.get(name.toLowerCase()) ?? new Set<string>()).add(name));
    }
  }

  members(name: string): Set<InventoryHost> {
    const known = this.memberships.get(name);
    if (known) return known;
    const { inventory } = this.variables.precedence;
    const group = inventory.groups.get(name);
    const members = new Set(group ? inventory.members(group) : []);
    this.memberships.set(name, members);
    return members;
  }

  ignore(name: string, reason: string): void {
    if (!this.ignored.has(name)) this.ignored.set(name, { name, reason });
  }

  /** Records that something is acted on, but not quite as written. */
  adapt(name: string, reason: string): void {
    if (!this.ignored.has(name)) this.ignored.set(name, { name, reason, partly: true });
  }

  /** Records a default of the tool that is not kept. */
  differ(name: string, reason: string): void {
    this.unstated.set(name, { name, reason });
  }

  /** Counts the items that rules are given, since a list that every host has is read once for each. */
  count(items: number, name: string, at: Position): void {
    this.items += items;
    if (this.items <= LIMITS.hostValues) return;
    const message = `With ${name}, the hosts together have more keys and list items than the limit of ${LIMITS.hostValues}.`;
    throw refusal({ code: 'input-too-large', message, ...at, next: 'Shorten it, or set it for fewer hosts.' });
  }

  /** Whether the user wrote the variable anywhere. */
  isWritten(name: string): boolean {
    return this.spellings.has(name.toLowerCase());
  }

  /** A problem that `preflight.waive` lets pass by any of the names. `remedy` leads up to the advice to waive it. */
  object(names: [string, ...string[]], problem: Problem, remedy: string): void {
    const next = `${remedy}, add ${names[0]} to preflight.waive, with --set or in the variable kubewright.`;
    this.obstacles.push({ problem: { ...problem, next }, waivers: names });
  }

  /** Records the loss of something that changes behaviour or security. A key is waived without its indexes. */
  drop(name: string, reason: string, at: Position): void {
    const waiver = name.replace(/\[.*?\]/g, '');
    const problem = { code: 'dropped-setting', message: `${name} would be lost. ${reason}`, ...at };
    this.object([waiver, waiver.replace(/\..*/, '')], problem, 'To go on without it');
    this.ignore(name, reason);
  }

  /** The name as this host's variables spell it; the exact spelling wins. */
  spellingFor(host: InventoryHost, name: string): string | undefined {
    const spellings = this.spellings.get(name.toLowerCase());
    if (!spellings) return undefined;
    const { precedence } = this.variables;
    return precedence.definition(host, name) ? name : [...spellings].find((each) => precedence.definition(host, each));
  }
}
