import type { Component } from '../../components/component.js';
import type { Machine } from '../../components/machine.js';
import { disturbances } from '../../components/reconcile.js';
import { install } from '../../procedures/install.js';
import { summarise, type After, type Planning, type StepRef } from '../builder.js';

/** A step that puts one component in place, if it is not. */
export function componentStep(
  { builder }: Planning,
  machine: Machine,
  component: Component,
  options: { after: After; suffix?: string; atOnce?: boolean },
): StepRef | undefined {
  const change = builder.recordChange(machine, component);
  if (!change) return undefined;
  const restarts = disturbances(change);
  const takesTurns = restarts.length > 0 && machine.facts.membership === 'joined' && !options.atOnce;
  const id = builder.add(machine.name, {
    name: component.name + (options.suffix ?? ''),
    title: `${change.fresh ? 'Install' : 'Update'} ${component.title}`,
    reason: summarise(change.reasons),
    phase: 'prepare',
    diff: change.diff,
    reaches: component.name === 'containerd' ? 'runtimeUp' : undefined,
    ...(restarts.length > 0 && { restarts }),
    after: [
      ...options.after,
      takesTurns ? builder.lastRestart : undefined,
      ...builder.fetches(machine, change.programs),
    ],
    run: (context) => install(context, machine.name, change),
  });
  if (takesTurns) builder.lastRestart = id;
  return id;
}
