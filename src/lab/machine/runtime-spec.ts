import { readFile } from 'node:fs/promises';
import { packageFile } from '../../base/paths.js';
import { ownedName, pathIn, type LabHost, type LabRecord } from '../record.js';

/** In the order of their bits. */
const CAPABILITIES = `CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE
  NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE
  SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL
  SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE`.split(
  /\s+/,
);

// These act on the whole kernel, which the hosts share with this machine.
const DROPPED = ['SYS_MODULE', 'SYS_RAWIO', 'SYS_TIME', 'MAC_ADMIN', 'WAKE_ALARM'];
const DENIED_CALLS = ['swapon', 'swapoff', 'kexec_load', 'kexec_file_load', 'syslog'];

/** A host can be given only what this process may have. */
export function hostCapabilities(processStatus: string): string[] {
  const bounding = BigInt(`0x${/^CapBnd:\s*(\w+)/m.exec(processStatus)?.[1] ?? '0'}`);
  return CAPABILITIES.filter((name, bit) => (bounding >> BigInt(bit)) & 1n && !DROPPED.includes(name)).map(
    (name) => `CAP_${name}`,
  );
}

/** The config.json with which runc boots a host. */
export async function runtimeSpec(lab: LabRecord, host: LabHost): Promise<object> {
  const capabilities = hostCapabilities(await readFile('/proc/self/status', 'utf8'));
  const boot = await readFile(packageFile('assets/lab/boot.sh'), 'utf8');
  const virtual = (type: string, destination: string, options: string): object => ({
    type,
    source: type,
    destination,
    options: options.split(','),
  });
  const bound = (name: string, destination: string): object => ({
    type: 'bind',
    source: pathIn(lab, 'hosts', host.name, 'disk', name),
    destination,
    options: ['bind', 'rprivate'],
  });
  return {
    ociVersion: '1.0.2',
    hostname: host.name,
    root: { path: 'root' },
    process: {
      args: ['/bin/sh', '-ec', boot],
      cwd: '/',
      user: { uid: 0, gid: 0 },
      env: ['PATH=/usr/sbin:/usr/bin:/sbin:/bin', 'container=kubewright-lab'],
      capabilities: { bounding: capabilities, effective: capabilities, permitted: capabilities },
    },
    mounts: [
      virtual('proc', '/proc', 'nosuid,nodev,noexec'),
      virtual('tmpfs', '/dev', 'nosuid,mode=755'),
      virtual('devpts', '/dev/pts', 'nosuid,noexec,newinstance,ptmxmode=0666,mode=0620,gid=5'),
      virtual('tmpfs', '/dev/shm', 'nosuid,nodev,mode=1777'),
      virtual('tmpfs', '/run', 'nosuid,nodev,mode=755'),
      virtual('sysfs', '/sys', 'nosuid,nodev,noexec,ro'),
      virtual('cgroup', '/sys/fs/cgroup', 'nosuid,nodev,noexec,rw'),
      // An overlay cannot be the upper layer of another.
      bound('containerd', '/var/lib/containerd'),
      bound('swaps', '/proc/swaps'),
    ],
    linux: {
      // Relative, so that the host stays within the limits of whoever started it.
      cgroupsPath: ownedName(lab, host.name),
      namespaces: ['pid', 'ipc', 'uts', 'mount', 'cgroup', 'network'].map((type) => ({ type })),
      // Privileged pods ask for every device.
      resources: { devices: [{ allow: true, access: 'rwm' }] },
      devices: [{ path: '/dev/kmsg', type: 'c', major: 1, minor: 11, fileMode: 0o444 }],
      // A new namespace inherits this from the machine; a blank host has it off.
      sysctl: { 'net.ipv4.ip_forward': '0' },
      readonlyPaths: ['acpi', 'bus', 'fs', 'irq', 'scsi', 'sysrq-trigger'].map((name) => `/proc/${name}`),
      seccomp: { defaultAction: 'SCMP_ACT_ALLOW', syscalls: [{ names: DENIED_CALLS, action: 'SCMP_ACT_ERRNO' }] },
    },
  };
}
