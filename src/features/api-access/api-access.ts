import type { Settings } from '../../cluster/settings.js';
import type { Component } from '../../components/component.js';
import type { NodeNeeds } from '../../components/node-needs.js';
import type { NodeEndpoint } from '../../observe/access.js';

/** How nodes reach the API servers. */
export interface ApiAccess {
  needs: Partial<NodeNeeds>;
  /** What each node runs to reach these servers. Absent where nodes run nothing for it. */
  component?: (servers: NodeEndpoint[], settings: Settings) => Component;
  /** What the user must do about control planes that are lost. */
  afterLoss?: string;
}
