import { drain } from '../../procedures/drain.js';
import { isWorking } from '../../procedures/health.js';
import { uncordon } from '../../procedures/nodes.js';
import type { After, Planning, StepRef } from '../builder.js';

/** Refuses early to drain a node whose pods can never be evicted. */
export function drainStep(
  { builder, observed, settings, mayLoseData = false }: Planning,
  host: string,
  options: { name: string; reason: string; after: After },
): StepRef | undefined {
  const { enabled, whenBlocked } = settings.upgrade.drain;
  const node = observed.cluster?.nodes.get(host);
  // Pods have nowhere to go from the only node, and cannot stop on one that is down.
  if (!enabled || !node || !isWorking(node, 'none') || observed.cluster?.nodes.size === 1) return undefined;
  for (const { name } of whenBlocked === 'fail'
    ? (observed.cluster?.budgets ?? []).filter(({ nodes }) => nodes.includes(host))
    : []) {
    const message = `The PodDisruptionBudget ${name} allows no eviction although all its pods are healthy, so ${host} cannot be drained.`;
    if (builder.problems.some((problem) => problem.message === message)) continue;
    builder.problems.push({
      code: 'drain-blocked',
      host,
      message,
      next: 'Add replicas or relax the budget. To bypass it, set upgrade.drain.whenBlocked to delete.',
    });
  }
  if (!builder.vacated.has(host)) builder.vacated.set(host, 'drained');
  return builder.chain(host, {
    ...options,
    title: 'Cordon and drain the node',
    phase: 'drain',
    run: (context) => drain(context, host, mayLoseData),
  });
}

export function uncordonStep({ builder }: Planning, host: string, name: string, reason: string): StepRef {
  return builder.chain(host, {
    name,
    title: "Release Kubewright's cordon",
    reason,
    phase: 'drain',
    reaches: 'uncordoned',
    run: (context) => uncordon(context, host),
  });
}
