import type { PartialSpec } from '../../cluster/cluster.js';

/** A tool's default for a variable: the value, or a pattern for its text. */
export type Shipped = Record<string, unknown>;

/** What is known of the tool that an inventory was written for. */
export interface Tool {
  name: string;
  /** Groups that the tool fills at run time, each from groups that the user wrote. Applied in order. */
  groups: Record<string, string[]>;
  /** The groups whose hosts belong to the cluster; the first holds the control planes. */
  memberGroups: [string, ...string[]];
  /** A file beside the inventory that the tool passes as extra variables. */
  extraVarsFile?: string;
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
}
