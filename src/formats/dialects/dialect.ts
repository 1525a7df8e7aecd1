import type { Role } from '../../cluster/schema.js';
import type { Inventory, InventoryHost } from '../ansible/inventory.js';
import type { Tool } from './tool.js';
import type { Values } from './values.js';

/** One row of a mapping table. The tables do the reading and also generate the docs. */
export interface Rule {
  /** The variables that the rule is about. Without `read`, the first that is set is copied. */
  from: string[];
  /** The setting of the cluster file, or of a host in it. */
  to: string;
  /** The variable that turns the rule on. */
  switch?: string;
  note?: string;
  /** Gives the setting's value, or undefined to leave it unset. */
  read?: (values: Values) => unknown;
}

/** A variable whose other values would ask for a cluster that Kubewright cannot build. */
export interface Restriction {
  name: string;
  /** The first is the one to suggest. */
  allowed: [string, ...string[]];
  why: string;
}

/** How one tool's inventories become a cluster. */
export interface Dialect extends Tool {
  rolesOf: (host: Values, cluster: Values) => Role[];
  hostRules: Rule[];
  clusterRules: Rule[];
  restrictions: Restriction[];
  /** Says where a default of the tool has no equal here. */
  remark: (cluster: Values) => void;
  /** The host through which the others are reached. */
  bastionOf?: (inventory: Inventory) => InventoryHost | undefined;
}
