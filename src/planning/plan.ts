import type { Problem } from '../base/errors.js';
import type { Settings } from '../cluster/settings.js';
import type { EtcdRoute, NodeEndpoint } from '../observe/access.js';
import type { Context } from '../procedures/context.js';
import type { StepInfo } from '../runner/events.js';
import { describeStep, type Step } from '../runner/step.js';
import type { Loss } from './loss.js';

export interface Plan {
  steps: Step<Context>[];
  /** With any of these, there are no steps. */
  problems: Problem[];
  /** What would be done if it were not for the problems, as far as that can be told. */
  refusedSteps: StepInfo[];
  warnings: Problem[];
  losses: Loss[];
  /** The nodes whose pods go. Their losses are known only once what they hold has been observed. */
  vacated: string[];
  /** The add-ons whose charts are installed. Whether they render is known only once Helm has tried. */
  charts: string[];
  /** Whether the steps make a new cluster, or finish an install that an earlier run began. */
  install?: 'new' | 'resumed';
  settings: Settings;
  /** The control planes to reach the API through, the best first. */
  apiServers: NodeEndpoint[];
  etcdRoutes: EtcdRoute[];
  /** The hosts to lock, the first one before the others. */
  locks: string[];
  /** The plan only brings the control plane back. What else is needed can be seen once it has run. */
  continues: boolean;
  /** So many steps must run at once, whatever the concurrency, because each waits for what the others start. */
  together: number;
}

export function refused(plan: Plan, problems: Problem[]): Plan {
  return { ...plan, problems, steps: [], install: undefined, refusedSteps: plan.steps.map(describeStep) };
}
