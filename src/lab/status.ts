import { join, resolve } from 'node:path';
import { diskOf } from './machine/disk.js';
import { hostState, hostPid, type HostState } from './machine/power.js';
import { requireRoot } from './prerequisites.js';
import { pathIn, requireRecord, type LabHost, type LabRecord, type Source } from './record.js';
import { isServiceRunning, serviceLog, serviceUrl } from './services/services.js';

export interface HostStatus extends LabHost {
  state: HostState;
  /** A virtual machine's QEMU, or a container's init, whose /proc/PID/root is the host's file system. */
  pid?: number;
  /** The plain file that a container host sees as /proc/swaps. Write it in place. */
  swapsFile?: string;
}

export interface Lab {
  id: string;
  directory: string;
  clusterFile: string;
  sshConfig: string;
  /** The private key that logs in to every host. */
  keyFile: string;
  subnet: string;
  source: Source;
  vm?: LabRecord['vm'];
  kubernetes: string[];
  hosts: HostStatus[];
  mirror: { url: string; running: boolean; directory: string; accessLog: string };
  registry: { url: string; running: boolean; log: string };
}

export async function describe(lab: LabRecord): Promise<Lab> {
  const hosts = lab.hosts.map(async (host) => ({
    ...host,
    state: await hostState(lab, host),
    pid: await hostPid(lab, host),
    swapsFile: lab.vm ? undefined : join(diskOf(lab, host), 'swaps'),
  }));
  return {
    id: lab.id,
    directory: lab.directory,
    clusterFile: pathIn(lab, 'clusterFile'),
    sshConfig: pathIn(lab, 'sshConfig'),
    keyFile: pathIn(lab, 'keys', 'id_ed25519'),
    subnet: `${lab.network}.0/24`,
    source: lab.source,
    vm: lab.vm,
    kubernetes: lab.kubernetes,
    hosts: await Promise.all(hosts),
    mirror: {
      url: serviceUrl(lab, 'mirror'),
      running: await isServiceRunning(lab, 'mirror'),
      directory: pathIn(lab, 'mirror'),
      accessLog: pathIn(lab, 'accessLog'),
    },
    registry: {
      url: serviceUrl(lab, 'registry'),
      running: await isServiceRunning(lab, 'registry'),
      log: serviceLog(lab, 'registry'),
    },
  };
}

export async function labStatus(directory: string): Promise<Lab> {
  requireRoot();
  return describe(await requireRecord(resolve(directory)));
}
