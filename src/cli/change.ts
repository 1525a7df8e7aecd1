import type { Cluster } from '../cluster/cluster.js';
import type { Intent } from '../operations/types.js';
import { EXIT, reportError } from './exit.js';
import { inspect } from './inspect.js';
import type { ChangeFlags, PlanFlags } from './options.js';
import { stderr, stdout } from './output.js';
import { renderPlan } from './plan-view.js';
import { renderProblems } from './problems.js';

/** Shows the plan, asks, runs it and sets the exit status. Throws a Refusal when nothing was changed. */
export async function runChange(cluster: Cluster, intent: Intent, flags: ChangeFlags): Promise<void> {
  const [{ change }, { conduct }] = await Promise.all([import('../operations/index.js'), import('./conduct.js')]);
  const request = { name: cluster.spec.name, intent, flags };
  process.exitCode = await conduct(request, (options) => change(cluster, intent, options));
}

/** Shows the plan and sets the exit status. */
export async function showPlan(cluster: Cluster, intent: Intent, flags: PlanFlags): Promise<void> {
  const json = flags.output === 'json';
  try {
    const { preview } = await import('../operations/index.js');
    const plan = await inspect(flags, (options) => preview(cluster, intent, options));
    if (json) {
      stdout.json({ ...plan, ignored: cluster.ignored ?? [], unstated: cluster.unstated ?? [] });
    } else {
      stdout.print(renderPlan(cluster.spec.name, plan, stdout));
      stderr.print(renderProblems(plan.problems, stderr));
    }
    if (plan.problems.length > 0) process.exitCode = EXIT.refused;
    else if (flags.exitCode && (plan.steps.length > 0 || plan.warnings.some(({ code }) => code === 'addon-skipped')))
      process.exitCode = EXIT.pending;
  } catch (error) {
    reportError(error, json ? 'plan' : 'text');
  }
}
