import { minorOf } from '../../cluster/versions.js';
import { etcdComponent } from '../../components/etcd.js';
import type { Machine } from '../../components/machine.js';
import { disturbances } from '../../components/reconcile.js';
import { summarise, type After, type Planning, type StepRef } from '../../planning/builder.js';
import { installedVersion } from '../../planning/installed.js';
import { endpointOf } from '../../planning/members.js';
import { awaitMember } from '../../procedures/dedicated-etcd.js';
import { awaitSafeRestart } from '../../procedures/etcd-members.js';
import { update } from '../../procedures/install.js';
import { guardEtcdRestart, mayBeNeeded } from './control-plane.js';

/** Upgrades, reconfigures or repairs a member of a dedicated etcd. */
export function planEtcdUpdate(
  planning: Planning,
  machine: Machine,
  version: string,
  options: { name: string; after: After; unhealthyReason?: string },
): StepRef | undefined {
  const { builder } = planning;
  const from = installedVersion(builder.installedOn(machine), 'etcd') ?? version;
  const change = builder.recordChange(machine, etcdComponent(machine, version, true));
  const { unhealthyReason, name, after } = options;
  if (!change && unhealthyReason === undefined) return undefined;
  const restarts = change ? disturbances(change) : [];
  const guarded = restarts.length > 0 && mayBeNeeded(planning, machine, unhealthyReason);
  if (guarded) guardEtcdRestart(planning, machine);
  return builder.chain(machine.name, {
    name,
    title: from === version ? 'Repair etcd' : `Upgrade etcd to ${version}`,
    reason: summarise([...(unhealthyReason ? [unhealthyReason] : []), ...(change?.reasons ?? [])]),
    phase: 'etcd',
    diff: change?.diff,
    ...(restarts.length > 0 && { restarts: ['etcd'] }),
    after: [...after, ...builder.fetches(machine, change?.programs ?? [])],
    async run(context) {
      const verify = (): Promise<void> => awaitMember(context, machine.name);
      if (!change) return verify();
      if (guarded) await awaitSafeRestart(context, endpointOf(machine));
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
