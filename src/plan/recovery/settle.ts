import { isNode } from '../../cluster/settings.js';
import type { RestoreRecord } from '../../observe/records.js';
import { awaitDns } from '../../procedures/core-addons.js';
import { awaitReport, endRestore, markSettling, restartKubelet } from '../../procedures/recovery/nodes.js';
import { markNode } from '../../procedures/nodes.js';
import type { Context } from '../../procedures/context.js';
import type { After } from '../draft.js';
import { foreignCluster } from '../ownership.js';
import { unfinishedRestore } from './state.js';
import { isJoined, type World } from '../world.js';

/** The hosts that hold, or by now will hold, the record of the restore. */
function holdersOf(world: World, { peers }: RestoreRecord): string[] {
  const others = world.machines.filter(
    (machine) =>
      !foreignCluster(world, machine) &&
      (machine.facts.restore ?? (machine.facts.controlPlane && machine.facts.membership !== 'none')),
  );
  return [...new Set([...peers, ...others].map(({ name }) => name))].filter((name) => world.machine(name));
}

/** From here on the data is in use, so running the command again must not replace it once more. */
export function servingStep(
  world: World,
  restore: RestoreRecord,
  after: After,
  tidy?: (context: Context) => Promise<void>,
): string {
  return world.draft.add(null, {
    name: 'restored',
    title: 'Record that the restored data is in use',
    reason: 'the API server is up',
    phase: 'restore',
    after,
    async run(context) {
      await tidy?.(context);
      await markSettling(context, holdersOf(world, restore), restore);
    },
  });
}

/** A kubelet that starts afresh drops pods that the restored data lacks, and registers its Node if that is missing. */
export function resyncSteps(world: World, after: After): After {
  const nodes = world.machines.filter(
    (machine) =>
      isNode(machine) && isJoined(world, machine) && !foreignCluster(world, machine) && !machine.facts.restore?.rebuild,
  );
  for (const { name } of nodes) world.draft.touched.add(name);
  return nodes.map((machine) =>
    world.draft.chain(machine.name, {
      name: 'resync',
      title: 'Restart the kubelet and wait for its report',
      reason: 'what it remembers is later than the restored data',
      phase: 'ready',
      restarts: ['kubelet'],
      after,
      async run(context) {
        await awaitReport(context, machine.name, await restartKubelet(context, machine.name));
        // A Node that registers anew has neither its role nor its taints.
        if (!world.observed.hosts.get(machine.name)?.stray) await markNode(context, machine);
      },
    }),
  );
}

/** Ends a restore once all that is planned so far is done. */
export function planEnd(world: World, restore: RestoreRecord): void {
  const { draft, settings } = world;
  const asker = world.machines.find((machine) => machine.facts.controlPlane && isJoined(world, machine));
  draft.add(null, {
    name: 'end-restore',
    title: 'Finish the restore',
    reason: 'the copies of the snapshot are no longer needed',
    phase: 'ready',
    after: draft.steps.map(({ id }) => id),
    async run(context) {
      // On new hosts, the restored data shows pods as ready that have yet to start.
      if (restore.rebuild && asker && settings.network.plugin !== 'none') await awaitDns(context, asker.name);
      await endRestore(context, holdersOf(world, restore));
    },
  });
}

/** An apply to all hosts finishes a restore whose data is in use. */
export function planSettling(world: World): void {
  const begun = unfinishedRestore(world);
  if (!begun || world.settings.hosts.some(({ name }) => !world.inLimit(name))) return;
  resyncSteps(world, []);
  planEnd(world, begun);
}
