import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Failure, messageOf } from '../../base/errors.js';
import { waitFor } from '../../base/wait.js';
import type { LabHost, LabRecord } from '../record.js';
import { accepts, exists, lastLines, put, unlessGone } from '../system.js';
import { container } from './container.js';
import { ensureDisk } from './disk.js';
import { bootFolder, type Machine } from './machine.js';
import { isConnected, unplug } from './network.js';
import { virtualMachine } from './virtual-machine.js';

function machineOf(lab: LabRecord): Machine {
  return lab.vm ? virtualMachine : container;
}

export function hostPid(lab: LabRecord, host: LabHost): Promise<number | undefined> {
  return machineOf(lab).pid(lab, host);
}

/** Boots a host, unless it runs already, and waits for its sshd. */
export async function powerOn(lab: LabRecord, host: LabHost): Promise<void> {
  const machine = machineOf(lab);
  const started = join(bootFolder(lab, host), 'started');
  if ((await exists(started)) && (await hostPid(lab, host))) return;
  await powerOff(lab, host);
  await ensureDisk(lab, host, machine);
  try {
    await machine.start(lab, host);
  } catch (error) {
    throw await bootFailure(lab, host, error);
  }
  await waitFor(
    async () => {
      if (!(await hostPid(lab, host))) throw await bootFailure(lab, host);
      return accepts(host.address, 22);
    },
    { timeoutMs: machine.bootTimeoutMs, explain: () => bootFailure(lab, host) },
  );
  await put(started, '');
}

/** Pulls the plug: nothing on the host gets to shut down, or to say goodbye on the network. */
export async function powerOff(lab: LabRecord, host: LabHost): Promise<void> {
  await unplug(lab, host);
  await machineOf(lab).kill(lab, host);
  await rm(bootFolder(lab, host), { recursive: true, force: true });
}

export type HostState = 'running' | 'cut' | 'stopped';

export async function hostState(lab: LabRecord, host: LabHost): Promise<HostState> {
  if (!(await hostPid(lab, host))) return 'stopped';
  return (await isConnected(lab, host)) ? 'running' : 'cut';
}

async function bootFailure(lab: LabRecord, host: LabHost, cause?: unknown): Promise<Failure> {
  const output = await unlessGone(readFile(join(bootFolder(lab, host), 'console.log'), 'utf8'));
  const said =
    cause instanceof Failure ? (cause.problem.evidence ?? []) : cause === undefined ? [] : [messageOf(cause)];
  const problem = {
    code: 'lab-boot-failed',
    message: `${host.name} did not boot as far as sshd.`,
    host: host.name,
    evidence: lastLines([output, ...said].join('\n')),
    next: `${machineOf(lab).needs} \`kubewright lab wipe\` renews a host's disk.`,
  };
  return new Failure(problem, { cause });
}
