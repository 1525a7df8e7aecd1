import type { ControlPlaneRecord } from '../../observe/records.js';
import type { Planning } from '../../planning/builder.js';
import type { KeyPlan } from '../../planning/safety/encryption-keys.js';
import type { Versions } from '../../planning/safety/skew.js';
import type { Stage } from '../../planning/upgrade-path.js';
import { ClusterWide } from '../phases/cluster-wide.js';
import { ControlPlanes } from '../phases/control-plane.js';

/** Where a running cluster is to go, and how far the plan has taken it. */
export interface Rollout {
  planning: Planning;
  fleet: Versions[];
  stages: Stage[];
  /** The control planes' settings at the end. */
  record: ControlPlaneRecord;
  keys: KeyPlan;
  controlPlanes: ControlPlanes;
  wide: ClusterWide;
}
