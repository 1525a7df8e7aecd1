import { sha256 } from '../base/digest.js';
import { Failure } from '../base/errors.js';
import { hostAsset, lastLines, sh } from '../base/shell.js';
import { canonical } from '../cluster/addresses.js';
import { CONTROL_PLANE_RECORD } from '../cluster/layout.js';
import type { Host, Settings } from '../cluster/settings.js';
import type { Shell } from '../ssh/shell.js';
import { certificatesIn } from './certificates.js';
import { evidenceOf, examinationOf } from './evidence.js';
import type { ComponentRecord, Facts, Installed, Interface, Membership, RecoveryFacts } from './facts.js';
import { firewalldIn } from './firewall.js';
import { parseControlPlaneRecord, parseHostRecord, parseRestoreRecord } from './records.js';
import { Report } from './report.js';

const CAP_SYS_RESOURCE = 24n;
/** Leaves time for a last try within the limit on a command. */
const SYSTEMD_PATIENCE_S = 60;
const ARCHITECTURES: Record<string, string> = { x86_64: 'amd64', aarch64: 'arm64' };

function unitsIn(report: Report): Installed['units'] {
  const blocks = report.text('units').split('\n\n').filter(Boolean);
  const property = (block: string, name: string): string => new RegExp(`^${name}=(.*)$`, 'm').exec(block)?.[1] ?? '';
  return Object.fromEntries(
    blocks.map((block) => [
      property(block, 'Id'),
      {
        // A unit that is starting for the first time is left to finish; one that keeps failing is not.
        active:
          /^(active|activating|reloading)$/.test(property(block, 'ActiveState')) &&
          property(block, 'SubState') !== 'auto-restart' &&
          !report.all('finding').includes(`unit-failing\t${property(block, 'Id')}`),
        enabled: property(block, 'UnitFileState') === 'enabled',
      },
    ]),
  );
}

function installedIn(report: Report): Installed {
  const component = (list: string, name: string): ComponentRecord => {
    const entries = list
      .split('\n')
      .filter((line) => line !== '')
      .map((line) => line.split(' '));
    return {
      paths: entries.filter(([kind]) => kind !== 'unit').map(([, path = '']) => path),
      units: entries.filter(([kind]) => kind === 'unit').map(([, unit = '']) => unit),
      pending: report.raw(`pending:${name}`) as ComponentRecord['pending'],
    };
  };
  return {
    components: report.group('component', component),
    files: report.group('mode', (mode, path) => {
      const content = report.raw(`file:${path}`);
      const digest = content === undefined ? report.text(`digest:${path}`).slice(0, 64) : sha256(content);
      return { mode: parseInt(mode, 8), content, digest };
    }),
    links: report.group('link', (target) => target),
    units: unitsIn(report),
  };
}

function networkIn(
  report: Report,
): Pick<Facts, 'interfaces' | 'defaultAddress' | 'listening' | 'nameservers' | 'resolvedNameservers'> {
  const interfaces: Interface[] = report
    .matches('addresses', /^\d+: (\S+)\s+inet6? ([0-9a-f.:]+)(\/\d+)? .*scope global/gm)
    .map(([name = '', address = '', bits = address.includes(':') ? '/128' : '/32']) => ({
      name,
      address: canonical(address),
      range: address + bits,
    }));
  const [route = ''] = report.lines('routes');
  const device = / dev (\S+)/.exec(route)?.[1];
  const servers = (name: string): string[] => report.matches(name, /^\s*nameserver\s+(\S+)/gm).flat();
  const sockets = report.matches('listening', /^\S+\s+\d+\s+\d+\s+\S+:(\d+)\s+\S+ *(?:users:\(\("([^"]*)")?/gm);
  return {
    interfaces,
    defaultAddress: / src (\S+)/.exec(route)?.[1] ?? interfaces.find(({ name }) => name === device)?.address,
    listening: Object.fromEntries(sockets.map(([port, program = 'another program']) => [Number(port), program])),
    nameservers: servers('resolver'),
    resolvedNameservers: servers('resolved'),
  };
}

function recoveryIn(report: Report): RecoveryFacts {
  const backups = (name: string, scheduled: boolean): RecoveryFacts['backups'] =>
    report.matches(name, /^(\S+) (.+)$/g).map(([time = '', path = '']) => ({ time, path, scheduled }));
  return {
    certificates: certificatesIn(report.lines('certificates')),
    renewing: report.has('renewing'),
    generation: Number(report.text('etcd-generation')) || 0,
    restore: report.has('restore.json') ? parseRestoreRecord(report.text('restore.json')) : undefined,
    backups: [...backups('last-backup', true), ...backups('last-manual-backup', false)],
    refusesSchedule: report.has('bad-schedule'),
    backupError: report.lines('backup-error').at(-1),
  };
}

export function parseProbe(output: string, receivedAt: number): Facts {
  const report = new Report(output);
  const os = (key: string): string => report.first('os', new RegExp(`^${key}="?([^"\\n]*)`, 'm')) ?? '';
  const [data = 0, programs = 0] = report
    .lines('free')
    .slice(1)
    .map((kibibytes) => Math.floor(Number(kibibytes) / 1024));
  const installed = installedIn(report);
  const [generated, actual] = [report.raw('kubelet-generated'), report.raw('kubelet-config')];
  const record = report.raw('record');
  const [controlPlane, confirmedControlPlane] = ['control-plane', 'confirmed-control-plane'].map((name) =>
    report.has(name) ? parseControlPlaneRecord(report.text(name), CONTROL_PLANE_RECORD) : undefined,
  );
  return {
    os: { id: os('ID'), like: os('ID_LIKE').split(' '), version: os('VERSION_ID'), name: os('PRETTY_NAME') },
    systemd: report.has('systemd'),
    kernel: report.first('kernel', /^(\S+)/),
    glibc: report.first('glibc', /^glibc (\d+\.\d+)/),
    lacksX86V2: report.has('lacks-x86-v2'),
    arch: ARCHITECTURES[report.text('arch')] ?? report.text('arch'),
    cpus: Number(report.text('cpus')),
    memoryMb: Math.round(Number(report.first('memory', /^MemTotal:\s+(\d+)/m)) / 1024),
    freeMb: { data, programs },
    dataFolder: report.raw('data-folder'),
    evidence: evidenceOf(report),
    unproven: report.has('unproven'),
    clockOffsetMs: Number(report.text('time')) * 1000 - receivedAt,
    machineId: report.text('machine-id'),
    productUuid: report.text('product-uuid'),
    ...networkIn(report),
    ...recoveryIn(report),
    swapOn: report.lines('swaps').length > 1,
    cgroupV2: report.has('cgroup2'),
    pods: Number(report.text('pods')),
    cgroupfsPods: report.has('cgroupfs-pods'),
    hasResourceCapability:
      ((BigInt(`0x${report.first('status', /^CapEff:\s+(\w+)/m) ?? '0'}`) >> CAP_SYS_RESOURCE) & 1n) === 1n,
    ipvs: report.has('ipvs'),
    selinuxEnforcing: report.text('selinux') === '1',
    firewalld: firewalldIn(report),
    ufw: report.has('ufw') ? report.text('ufw') : undefined,
    commands: report.all('command'),
    missingPackages: report.all('missing-package'),
    foreign: { runtime: report.all('runtime'), cluster: report.all('cluster') },
    lockHolder: report.raw('lock')?.trim(),
    busy: report.has('busy'),
    record: record === undefined ? undefined : parseHostRecord(record),
    membership: (report.text('membership') || 'none') as Membership,
    controlPlane,
    confirmedControlPlane,
    etcdData: report.has('etcd-data'),
    installed,
    storedPrograms: report.all('staged'),
    images: report.lines('images'),
    manifests: report.group('generated', (text, name) => ({ generated: text, actual: report.raw(`manifest:${name}`) })),
    editedKubeletConfig: generated === undefined || generated === actual ? undefined : { generated, actual },
    containerdSettings: report.raw('containerd-settings'),
    driftedSysctls: report.all('sysctl-drift'),
  };
}

/** One round trip that reads all there is to know about a host. */
export async function probe(shell: Shell, host: Host, settings: Settings, signal?: AbortSignal): Promise<Facts> {
  const { os, etcd } = settings;
  const given = sh`PACKAGES=(${os.packages ?? []}) SCHEDULE=${etcd.backup?.schedule ?? ''} WAIT=${SYSTEMD_PATIENCE_S}\n`;
  const scripts = ['systemd.sh', 'probe.sh', 'examine.sh'].map(hostAsset).join('');
  const { status, stdout, stderr } = await shell.exec(given + examinationOf(host, settings) + scripts, { signal });
  if (status !== 0) {
    throw new Failure({
      code: 'probe-failed',
      message: 'The host could not be examined.',
      evidence: lastLines(stderr),
      next: 'Check that it runs a supported system, and that systemctl answers on it.',
    });
  }
  return parseProbe(stdout, Date.now());
}
