import type { PartialSpec } from '../../cluster/cluster.js';
import type { Role } from '../../cluster/schema.js';
import type { Inventory, InventoryHost } from '../ansible/inventory.js';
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

/** A tool's default for a variable: the value, or a pattern for its text. */
export type Shipped = Record<string, unknown>;

/** How one tool's inventories become a cluster. */
export interface Dialect {
  name: string;
  /** Groups that the tool fills at run time, each from groups that the user wrote. Applied in order. */
  groups: Record<string, string[]>;
  /** The groups whose hosts belong to the cluster; the first holds the control planes. */
  memberGroups: [string, ...string[]];
  /** A file beside the inventory that the tool passes as extra variables. */
  extraVarsFile?: string;
  rolesOf: (host: Values, cluster: Values) => Role[];
  hostRules: Rule[];
  clusterRules: Rule[];
  restrictions: Restriction[];
  defaults: PartialSpec & { name: string };
  shipped: Shipped;
  /** Why variables are not acted on, by a pattern for their names. */
  reasons: [RegExp, string][];
  /** Variables whose loss changes behaviour or security, each with its reason. Unless they are off, they are problems. */
  weighty: [RegExp, string][];
  /** Tells the tool's variables from the user's own, which are there only to be used in templates. */
  ownNames: RegExp;
  /** Paths that only the tool makes on hosts, and the variables that name more of them. */
  layout?: { paths: string[]; variables: string[] };
  /** Says where a default of the tool has no equal here. */
  remark: (cluster: Values) => void;
  /** The host through which the others are reached. */
  bastionOf?: (inventory: Inventory) => InventoryHost | undefined;
}
