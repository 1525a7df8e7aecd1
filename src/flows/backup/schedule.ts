import { hasRole } from '../../cluster/settings.js';
import { backupComponent } from '../../components/backup.js';
import type { Planning } from '../../planning/builder.js';
import { componentStep } from '../../planning/steps/component.js';
import { removeSchedule } from '../../procedures/recovery/backup.js';

/** Puts the timer on each control plane in the limit, or takes it off. */
export function planSchedule(planning: Planning): void {
  const { builder, settings, clusterId, localFiles } = planning;
  const initialised = builder.reaching('apiUp');
  for (const machine of planning.machines.filter(
    (each) => planning.inLimit(each.name) && hasRole(each, 'control-plane'),
  )) {
    const component = backupComponent(machine, { settings, clusterId, password: localFiles.schedulePassword });
    if (machine.facts.refusesSchedule) {
      builder.problems.push({
        code: 'invalid-value',
        ...planning.cluster.locate(['etcd', 'backup', 'schedule']),
        message: `systemd on ${machine.name} does not understand etcd.backup.schedule.`,
        next: 'Write it as daily or "*-*-* 03:00"; systemd-analyze calendar tries one out.',
      });
    } else if (component) {
      componentStep(planning, machine, component, { after: [...builder.tail(machine.name), ...initialised] });
    } else if ('backup' in machine.facts.installed.components) {
      builder.chain(machine.name, {
        name: 'backup',
        title: 'Remove the backup schedule',
        reason: 'the file has none; the backups stay',
        phase: 'prepare',
        run: (context) => removeSchedule(context, machine.name),
      });
    }
  }
}
