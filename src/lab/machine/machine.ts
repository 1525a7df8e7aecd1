import { pathIn, type LabHost, type LabRecord } from '../record.js';

/** What differs between a container host and a virtual machine. */
export interface Machine {
  /** The process on this machine that stands for a running host. */
  pid: (lab: LabRecord, host: LabHost) => Promise<number | undefined>;
  /** Completes a new disk, whose `files` hold the host's identity. */
  format: (lab: LabRecord, disk: string) => Promise<void>;
  /** Starts the host on the lab's switch, with its output in the boot folder's console.log. */
  start: (lab: LabRecord, host: LabHost) => Promise<void>;
  /** Kills every process of the host. It needs no state, so it works after any crash. */
  kill: (lab: LabRecord, host: LabHost) => Promise<void>;
  bootTimeoutMs: number;
  /** What to check when a host does not boot. */
  needs: string;
}

/** The folder for what lasts from one power-on to the next power-off. */
export function bootFolder(lab: LabRecord, host: LabHost): string {
  return pathIn(lab, 'hosts', host.name, 'boot');
}
