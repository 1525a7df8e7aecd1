import { installsPodNetwork, isNode } from '../../cluster/settings.js';
import type { RestoreRecord } from '../../observe/records.js';
import type { After, Planning, StepRef } from '../../planning/builder.js';
import type { PlanInputs } from '../../planning/inputs.js';
import { isJoined } from '../../planning/members.js';
import { foreignCluster } from '../../planning/safety/ownership.js';
import { unfinishedRestore } from '../../planning/safety/recovery-state.js';
import type { Context } from '../../procedures/context.js';
import { awaitDns } from '../../procedures/core-addons.js';
import { setLabelsAndTaints } from '../../procedures/nodes.js';
import { awaitReport, endRestore, markSettling, restartKubelet } from '../../procedures/recovery/nodes.js';

/** The hosts that hold, or by now will hold, the record of the restore. */
function holdersOf(inputs: PlanInputs, { peers }: RestoreRecord): string[] {
  const others = inputs.machines.filter(
    (machine) =>
      !foreignCluster(inputs, machine) &&
      (machine.facts.restore ?? (machine.facts.controlPlane && machine.facts.membership !== 'none')),
  );
  return [...new Set([...peers, ...others].map(({ name }) => name))].filter((name) => inputs.machine(name));
}

/** From here on the data is in use, so running the command again must not replace it once more. */
export function servingStep(
  planning: Planning,
  restore: RestoreRecord,
  after: After,
  tidy?: (context: Context) => Promise<void>,
): StepRef {
  return planning.builder.add(null, {
    name: 'restored',
    title: 'Record that the restored data is in use',
    reason: 'the API server is up',
    phase: 'restore',
    after,
    async run(context) {
      await tidy?.(context);
      await markSettling(context, holdersOf(planning, restore), restore);
    },
  });
}

/** A kubelet that starts afresh drops pods that the restored data lacks, and registers its Node if that is missing. */
export function resyncSteps(planning: Planning, after: After): After {
  const nodes = planning.machines.filter(
    (machine) =>
      isNode(machine) &&
      isJoined(planning, machine) &&
      !foreignCluster(planning, machine) &&
      !machine.facts.restore?.rebuild,
  );
  for (const { name } of nodes) planning.builder.touched.add(name);
  return nodes.map((machine) =>
    planning.builder.chain(machine.name, {
      name: 'resync',
      title: 'Restart the kubelet and wait for its report',
      reason: 'what it remembers is later than the restored data',
      phase: 'ready',
      restarts: ['kubelet'],
      after,
      async run(context) {
        await awaitReport(context, machine.name, await restartKubelet(context, machine.name));
        // A Node that registers anew has neither its role nor its taints.
        if (!planning.observed.hosts.get(machine.name)?.unlisted) await setLabelsAndTaints(context, machine);
      },
    }),
  );
}

/** Ends a restore once all that is planned so far is done. */
export function planEnd(planning: Planning, restore: RestoreRecord): void {
  const { builder, settings } = planning;
  const asker = planning.machines.find((machine) => machine.facts.controlPlane && isJoined(planning, machine));
  builder.add(null, {
    name: 'end-restore',
    title: 'Finish the restore',
    reason: 'the copies of the snapshot are no longer needed',
    phase: 'ready',
    after: builder.planned(),
    async run(context) {
      // On new hosts, the restored data shows pods as ready that have yet to start.
      if (restore.rebuild && asker && installsPodNetwork(settings)) await awaitDns(context, asker.name);
      await endRestore(context, holdersOf(planning, restore));
    },
  });
}

/** The restore that an apply finishes: one whose data is in use, if the apply is for all hosts. */
export function restoreToFinish(inputs: PlanInputs): RestoreRecord | undefined {
  return inputs.settings.hosts.every(({ name }) => inputs.inLimit(name)) ? unfinishedRestore(inputs) : undefined;
}
