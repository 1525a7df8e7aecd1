import { hasRole } from '../../cluster/settings.js';
import type { After, Planning, StepRef } from '../../planning/builder.js';
import { etcdUnavailable } from '../../planning/unavailable.js';
import { snapshot, wipe, wipeProblems } from '../../procedures/etcd-data.js';
import { backupPassword } from '../backup/password.js';

export function snapshotStep(planning: Planning, after: After): StepRef {
  const password = backupPassword(planning);
  return planning.builder.add(null, {
    name: 'snapshot',
    title: 'Save an etcd snapshot',
    reason: 'a way back from the wipe',
    phase: 'etcd',
    after,
    async run(context) {
      await snapshot(context, 'before-wipe', password);
    },
  });
}

/** Saves etcd, then deletes the cluster's keys. By then no API server runs on the file's control planes. */
export function planWipe(planning: Planning, after: After): StepRef | undefined {
  const { builder, observed, settings } = planning;
  const { data } = observed.etcd;
  const { prefix } = settings.etcd;
  if (!data) builder.problems.push(etcdUnavailable(planning));
  if (!data || data.count === 0) return undefined;
  builder.problems.push(...wipeProblems(prefix, data));
  const stopped = planning.machines
    .filter((machine) => machine.facts.controlPlane ?? hasRole(machine, 'control-plane'))
    .flatMap(({ nodeAddresses }) => nodeAddresses);
  return builder.add(null, {
    name: 'wipe-etcd',
    title: `Delete the keys under ${prefix} from etcd`,
    reason: `--wipe-etcd; it holds ${data.count} objects`,
    phase: 'etcd',
    after: [snapshotStep(planning, after)],
    run: (context) => wipe(context, prefix, stopped),
  });
}
