import { backupComponent } from '../../components/backup.js';
import { hasRole } from '../../cluster/settings.js';
import { backUp, backUpBeforeReset, removeSchedule, type BackupWork } from '../../procedures/recovery/backup.js';
import type { BackupIntent } from '../intent.js';
import { foreignCluster, foreignHosts } from '../ownership.js';
import { componentStep } from '../prepare.js';
import { backupPassword } from './password.js';
import { etcdUnavailable } from '../wipe.js';
import { disasters } from './state.js';
import { controlPlanesOf, type World } from '../world.js';

/** Undefined when no control plane can give a backup its keys. */
export function backupWork(world: World): BackupWork | undefined {
  const keyCount = ({ facts }: World['machines'][number]): number => facts.controlPlane?.keys.length ?? 0;
  // While a new encryption key is being spread, some control planes have it and some do not.
  const [source] = controlPlanesOf(world)
    .filter((machine) => !foreignCluster(world, machine))
    .sort((left, right) => keyCount(right) - keyCount(left));
  const { record: host, controlPlane } = source?.facts ?? {};
  return host && controlPlane && { host, controlPlane, password: backupPassword(world) };
}

/** The way back from a reset. Undefined when there is no cluster whose etcd answers. */
export function lastBackupStep(world: World): string | undefined {
  const work = world.observed.etcd.health === 'healthy' ? backupWork(world) : undefined;
  if (!work) return undefined;
  return world.draft.add(null, {
    name: 'backup',
    title: 'Save a backup',
    reason: "etcd's data goes with its hosts; --no-backup leaves this out",
    phase: 'etcd',
    run: (context) => backUpBeforeReset(context, work),
  });
}

function planLastBackup(world: World): void {
  if (lastBackupStep(world) !== undefined) return;
  world.draft.warnings.push({
    code: 'etcd-unavailable',
    message: 'No etcd with a quorum answers, so no backup can be saved before its data goes with its hosts.',
    evidence: world.hosts
      .flatMap(({ host, problem }) => (problem ? `${host.name}: ${problem.message}` : []))
      .slice(0, 3),
  });
}

export function planBackup(world: World, { to }: BackupIntent): void {
  if (to === undefined) {
    planLastBackup(world);
    return;
  }
  const { draft, observed } = world;
  const work = backupWork(world);
  draft.problems.push(...foreignHosts(world));
  const [disaster] = disasters(world).filter((problem) => problem.host === undefined);
  if (disaster) {
    draft.problems.push(disaster);
  } else if (!work) {
    const message = 'No control plane of the file answers with a cluster.';
    draft.problems.push(...world.hosts.flatMap(({ problem }) => problem ?? []));
    draft.problems.push({ code: 'no-cluster', message, next: 'Run kubewright status.' });
  } else if (observed.etcd.health !== 'healthy') {
    draft.problems.push(etcdUnavailable(world));
  } else {
    draft.add(null, {
      name: 'backup',
      title: 'Save a backup',
      reason: `to ${to}`,
      phase: 'etcd',
      run: (context) => backUp(context, work, to),
    });
  }
}

/** Puts the timer on each control plane in the limit, or takes it off. */
export function planSchedule(world: World): void {
  const { draft, settings, clusterId, materials } = world;
  const founded = draft.steps.filter(({ id }) => id.endsWith('/init')).map(({ id }) => id);
  for (const machine of world.machines.filter((each) => world.inLimit(each.name) && hasRole(each, 'control-plane'))) {
    const component = backupComponent(machine, { settings, clusterId, password: materials.schedulePassword });
    if (machine.facts.refusesSchedule) {
      draft.problems.push({
        code: 'invalid-value',
        ...world.cluster.locate(['etcd', 'backup', 'schedule']),
        message: `systemd on ${machine.name} does not understand etcd.backup.schedule.`,
        next: 'Write it as daily or "*-*-* 03:00"; systemd-analyze calendar tries one out.',
      });
    } else if (component) {
      componentStep(world, machine, component, { after: [...draft.tail(machine.name), ...founded] });
    } else if ('backup' in machine.facts.installed.components) {
      draft.chain(machine.name, {
        name: 'backup',
        title: 'Remove the backup schedule',
        reason: 'the file has none; the backups stay',
        phase: 'prepare',
        run: (context) => removeSchedule(context, machine.name),
      });
    }
  }
}
