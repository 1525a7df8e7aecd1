import type { Tree } from '../tree.js';
import { reachable, type Group, type Inventory, type InventoryHost, type Vars } from './inventory.js';

/** Which definition of a variable holds for a host, by Ansible's order. The inventory must be complete. */
export class Precedence {
  private readonly layers = new Map<InventoryHost, Vars[]>();

  constructor(
    readonly inventory: Inventory,
    /** Lowest first. */
    private readonly extra: Vars[],
  ) {}

  /** A host's groups but `all`, from the weakest to the strongest: by depth, then priority, then name. */
  groupsOf(host: InventoryHost): Group[] {
    const groups = reachable(host.parents, 'parents');
    groups.delete(this.inventory.all);
    return [...groups].sort(
      (left, right) => left.depth - right.depth || left.priority - right.priority || (left.name < right.name ? -1 : 1),
    );
  }

  /** Strongest first. */
  layersOf(host: InventoryHost): Vars[] {
    const known = this.layers.get(host);
    if (known) return known;
    const groups = [this.inventory.all, ...this.groupsOf(host)];
    const layers = [...groups.map(({ vars }) => vars), ...groups.map(({ fileVars }) => fileVars)]
      .concat(host.vars, host.fileVars, this.extra)
      .filter((vars) => vars.size > 0)
      .reverse();
    this.layers.set(host, layers);
    return layers;
  }

  /** The value as it was written, Jinja and all. */
  definition(host: InventoryHost, name: string): Tree | undefined {
    for (const vars of this.layersOf(host)) {
      const value = vars.get(name);
      if (value) return value;
    }
    return undefined;
  }
}
