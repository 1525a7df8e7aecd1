import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { packageFile } from '../../base/paths.js';
import { machineAddress } from '../layout.js';
import type { MirrorSettings } from '../mirror/server.js';
import { ownedName, pathIn, type LabRecord } from '../record.js';
import { put } from '../system.js';
import { daemonPids, startDaemon, stopDaemon, type Daemon } from './daemon.js';

// Each upstream registry has a proxy of its own, because a repository's name does not say where it lives.
const SERVICES = {
  mirror: { port: 18080, upstream: undefined },
  registry: { port: 18500, upstream: undefined },
  'kubernetes-proxy': { port: 18501, upstream: 'https://registry.k8s.io' },
  'docker-proxy': { port: 18502, upstream: 'https://registry-1.docker.io' },
  'quay-proxy': { port: 18503, upstream: 'https://quay.io' },
} as const;

export type ServiceName = keyof typeof SERVICES;

export function servicesOf(lab: LabRecord): ServiceName[] {
  return lab.source === 'packages'
    ? ['mirror', 'registry']
    : ['mirror', 'registry', 'kubernetes-proxy', 'docker-proxy', 'quay-proxy'];
}

export function serviceUrl(lab: LabRecord, name: ServiceName): string {
  return `http://${machineAddress(lab)}:${SERVICES[name].port}`;
}

const PROXIES: Record<string, ServiceName> = {
  'registry.k8s.io': 'kubernetes-proxy',
  'docker.io': 'docker-proxy',
  'quay.io': 'quay-proxy',
};

/** Where the hosts find the images of the usual registries and of some others. The lab's own registry comes first. */
export function registryMirrors(lab: LabRecord, others: string[]): Record<string, { mirrors: string[] }> {
  const mirrorsOf = (registry: string): string[] =>
    servicesOf(lab)
      .filter((name) => name === 'registry' || name === PROXIES[registry])
      .map((name) => serviceUrl(lab, name));
  return Object.fromEntries([...Object.keys(PROXIES), ...others].map((name) => [name, { mirrors: mirrorsOf(name) }]));
}

export function serviceLog(lab: LabRecord, name: ServiceName): string {
  return pathIn(lab, 'services', `${name}.log`);
}

export async function isServiceRunning(lab: LabRecord, name: ServiceName): Promise<boolean> {
  return (await daemonPids(ownedName(lab, name))).length > 0;
}

export async function launchService(lab: LabRecord, name: ServiceName): Promise<void> {
  if (await isServiceRunning(lab, name)) return;
  await mkdir(pathIn(lab, 'services'), { recursive: true });
  await startDaemon({
    ...(name === 'registry' ? await prepareRegistry(lab) : await prepareMirror(lab, name)),
    title: ownedName(lab, name),
    address: machineAddress(lab),
    port: SERVICES[name].port,
    log: serviceLog(lab, name),
  });
}

export function haltService(lab: LabRecord, name: ServiceName): Promise<void> {
  return stopDaemon(ownedName(lab, name));
}

type Invocation = Pick<Daemon, 'program' | 'args'>;

async function prepareMirror(lab: LabRecord, name: ServiceName): Promise<Invocation> {
  const { port, upstream: registry } = SERVICES[name];
  const files = lab.source === 'upstream' ? ['https://dl.k8s.io', 'https://github.com', 'https://get.helm.sh'] : [];
  const settings: MirrorSettings = {
    address: machineAddress(lab),
    port,
    drafts: pathIn(lab, 'services', `${name}-downloads`),
    ...(registry === undefined
      ? { folder: pathIn(lab, 'mirror'), accessLog: pathIn(lab, 'accessLog'), upstream: { files } }
      : { folder: pathIn(lab, 'services', name), accessLog: serviceLog(lab, name), upstream: { registry } }),
  };
  const file = pathIn(lab, 'services', `${name}.json`);
  await put(file, JSON.stringify(settings, null, 2));
  return { program: process.execPath, args: [packageFile('assets/lab/mirror.js'), file] };
}

async function prepareRegistry(lab: LabRecord): Promise<Invocation> {
  const file = pathIn(lab, 'services', 'registry.yaml');
  const settings = {
    version: 0.1,
    log: { level: 'warn' },
    storage: { filesystem: { rootdirectory: pathIn(lab, 'services', 'registry') } },
    http: { addr: `${machineAddress(lab)}:${SERVICES.registry.port}`, secret: lab.id },
  };
  await put(file, stringify(settings));
  return { program: join(lab.tools, 'usr/bin/docker-registry'), args: ['serve', file] };
}
