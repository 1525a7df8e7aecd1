import type { Health, Status } from '../operations/types.js';
import { megabytes, moment, table } from './format.js';
import { oneLine, type Output, type Style } from './output.js';
import { renderProblems } from './problems.js';

const COLOURS: Record<Health, Style> = { healthy: 'green', unhealthy: 'red', unknown: 'yellow' };

function renderDates({ nearestExpiry: expiry, lastBackup: backup }: Status): string[] {
  const saved = backup && `${moment(backup.time)}, ${backup.path}${backup.host === null ? '' : ` on ${backup.host}`}`;
  return [
    ...(expiry ? [`Nearest expiry: ${moment(expiry.time)}, ${expiry.path} on ${expiry.host}`] : []),
    `Last backup: ${saved ?? 'none'}`,
  ].map(oneLine);
}

export function renderStatus(status: Status, output: Output): string[] {
  const { paint } = output;
  const health = (value: Health): string => paint(COLOURS[value], value);
  const section = (heading: string[], rows: string[][]): string[] => {
    const [first = '', ...rest] = table([heading, ...rows.map((row) => row.map(oneLine))]);
    return rows.length > 0 ? ['', paint('dim', first), ...rest] : [];
  };
  const name = paint('bold', oneLine(status.name));
  return [
    status.installed
      ? `${name}: ${health(status.health)} (API ${health(status.api)}, ${oneLine(status.etcd.mode)} etcd)`
      : `${name}: not installed`,
    ...section(
      ['HOST', 'ADDRESS', 'ROLES', 'STATE', 'VERSION'],
      status.hosts.map((host) => [
        host.name,
        host.address,
        host.roles.join(','),
        host.cordoned ? `${host.state}, cordoned` : host.state,
        host.version ?? '-',
      ]),
    ),
    ...section(
      ['ETCD MEMBER', 'HEALTH', 'VERSION', 'SIZE'],
      status.etcd.members.map((member) => [
        member.name,
        member.leader ? `${member.health}, leader` : member.health,
        member.version ?? '-',
        member.sizeBytes === null ? '-' : megabytes(member.sizeBytes),
      ]),
    ),
    ...section(
      ['ADD-ON', 'NAMESPACE', 'CHART', 'STATE'],
      status.addons.map(({ name: addon, namespace, chart, version, state }) => [
        addon,
        namespace,
        chart === null ? '-' : `${chart} ${version ?? ''}`,
        state,
      ]),
    ),
    ...(status.installed ? ['', ...renderDates(status)] : []),
    ...(status.problems.length > 0 ? ['', ...renderProblems(status.problems, output)] : []),
  ];
}
