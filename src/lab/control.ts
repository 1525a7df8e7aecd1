import { resolve } from 'node:path';
import { Refusal } from '../base/errors.js';
import { eraseDisk } from './machine/disk.js';
import { isNetworkUp, setConnected } from './machine/network.js';
import { hostPid, powerOff, powerOn } from './machine/power.js';
import { requireRoot } from './prerequisites.js';
import { hostOf, requireRecord, type LabHost, type LabRecord } from './record.js';
import { haltService, launchService, servicesOf, type ServiceName } from './services/services.js';
import { together, withLock } from './system.js';

export type Service = 'mirror' | 'registry';

async function withLab(folder: string, work: (lab: LabRecord) => Promise<unknown>): Promise<void> {
  requireRoot();
  const directory = resolve(folder);
  await withLock(directory, async () => {
    const lab = await requireRecord(directory);
    if (!(await isNetworkUp(lab))) {
      const message = `The lab in ${directory} is not running.`;
      throw new Refusal([{ code: 'lab-not-running', message, next: 'Start it with `kubewright lab up`.' }]);
    }
    await work(lab);
  });
}

type HostAction = (directory: string, host: string) => Promise<void>;

function hostAction(...steps: ((lab: LabRecord, host: LabHost) => Promise<void>)[]): HostAction {
  return (directory, name) =>
    withLab(directory, async (lab) => {
      const host = hostOf(lab, name);
      for (const step of steps) await step(lab, host);
    });
}

async function requireRunning(lab: LabRecord, host: LabHost): Promise<void> {
  if (await hostPid(lab, host)) return;
  const next = `Start it with \`kubewright lab start ${host.name}\`.`;
  throw new Refusal([{ code: 'lab-not-running', message: `${host.name} is stopped.`, host: host.name, next }]);
}

/** Powers a host off at once. Its disk is kept. */
export const stopHost: HostAction = hostAction(powerOff);

/** Boots a stopped host, with new namespaces, and waits for its sshd. */
export const startHost: HostAction = hostAction(powerOn);

export const restartHost: HostAction = hostAction(powerOff, powerOn);

/** Makes a host a blank machine again, with the same name, address and SSH host key. */
export const wipeHost: HostAction = hostAction(powerOff, eraseDisk, powerOn);

/** Drops all packets to and from a host, until it is mended or booted again. */
export const cutHost: HostAction = hostAction(requireRunning, (lab, host) => setConnected(lab, host, false));

export const mendHost: HostAction = hostAction(requireRunning, (lab, host) => setConnected(lab, host, true));

/** To a user, the registry and its pull-through proxies are one service. */
function partsOf(lab: LabRecord, service: Service): ServiceName[] {
  return servicesOf(lab).filter((name) => (name === 'mirror') === (service === 'mirror'));
}

export function stopService(directory: string, service: Service): Promise<void> {
  return withLab(directory, (lab) => together(partsOf(lab, service).map((name) => haltService(lab, name))));
}

export function startService(directory: string, service: Service): Promise<void> {
  return withLab(directory, (lab) => together(partsOf(lab, service).map((name) => launchService(lab, name))));
}
