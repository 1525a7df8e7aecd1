import { minorOf } from '../cluster/versions.js';
import { etcdComponent } from '../components/etcd.js';
import type { Machine } from '../components/machine.js';
import { disturbances } from '../components/reconcile.js';
import { awaitMember } from '../procedures/dedicated-etcd.js';
import { awaitSafeRestart } from '../procedures/etcd-members.js';
import { update } from '../procedures/install.js';
import { guardEtcdRestart, mayBeNeeded } from './control-plane.js';
import { summarise, type After } from './draft.js';
import { placeOfMachine, type World } from './world.js';

import { installedVersion } from './node-update.js';

/** Upgrades, reconfigures or mends a member of a dedicated etcd. */
export function planEtcdUpdate(
  world: World,
  machine: Machine,
  version: string,
  options: { name: string; after: After; ailment?: string },
): string | undefined {
  const { draft } = world;
  const from = installedVersion(draft.installedOn(machine), 'etcd') ?? version;
  const change = draft.change(machine, etcdComponent(machine, version, true));
  const { ailment, name, after } = options;
  if (!change && ailment === undefined) return undefined;
  const restarts = change ? disturbances(change) : [];
  const guarded = restarts.length > 0 && mayBeNeeded(world, machine, ailment);
  if (guarded) guardEtcdRestart(world, machine);
  return draft.chain(machine.name, {
    name,
    title: from === version ? 'Mend etcd' : `Upgrade etcd to ${version}`,
    reason: summarise([...(ailment ? [ailment] : []), ...(change?.reasons ?? [])]),
    phase: 'etcd',
    diff: change?.diff,
    ...(restarts.length > 0 && { restarts: ['etcd'] }),
    after: [...after, ...draft.fetches(machine, change?.programs ?? [])],
    async run(context) {
      const verify = (): Promise<void> => awaitMember(context, machine.name);
      if (!change) return verify();
      if (guarded) await awaitSafeRestart(context, placeOfMachine(machine));
      // What an unconfirmed change would go back to is not known here, so it is not undone.
      await update(context, {
        host: machine.name,
        changes: [change],
        verify,
        irreversible: change.resumed || minorOf(from) !== minorOf(version),
      });
    },
  });
}
