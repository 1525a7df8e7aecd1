import type { Problem } from '../base/errors.js';
import { hasRole } from '../cluster/settings.js';
import { snapshot, wipe, wipeProblems } from '../procedures/etcd-data.js';
import type { After } from './draft.js';
import { backupPassword } from './recovery/password.js';
import type { World } from './world.js';

export function etcdUnavailable({ observed }: World): Problem {
  const { problem } = observed.etcd;
  return {
    code: problem?.code === 'etcd-split' ? problem.code : 'etcd-unavailable',
    message: `etcd does not answer with a quorum${problem ? `: ${problem.message}` : '.'}`,
    evidence: problem?.evidence,
    next: 'Check that it runs, that the control planes can reach it, and its certificates in the cluster file.',
  };
}

export function snapshotStep(world: World, after: After): string {
  const password = backupPassword(world);
  return world.draft.add(null, {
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
export function planWipe(world: World, after: After): string | undefined {
  const { draft, observed, settings } = world;
  const { data } = observed.etcd;
  const { prefix } = settings.etcd;
  if (!data) draft.problems.push(etcdUnavailable(world));
  if (!data || data.count === 0) return undefined;
  draft.problems.push(...wipeProblems(prefix, data));
  const stopped = world.machines
    .filter((machine) => machine.facts.controlPlane ?? hasRole(machine, 'control-plane'))
    .flatMap(({ nodeAddresses }) => nodeAddresses);
  return draft.add(null, {
    name: 'wipe-etcd',
    title: `Delete the keys under ${prefix} from etcd`,
    reason: `--wipe-etcd; it holds ${data.count} objects`,
    phase: 'etcd',
    after: [snapshotStep(world, after)],
    run: (context) => wipe(context, prefix, stopped),
  });
}
