import ipaddr from 'ipaddr.js';
import { Refusal, type Problem } from '../base/errors.js';
import type { LabHost, LabRecord } from './record.js';

/** How many hosts of each kind a lab has, and which Kubernetes versions it serves. */
export interface Shape {
  controlPlanes: number;
  workers: number;
  etcd: number;
  spare: number;
  /** The first is the one in the cluster file. */
  kubernetes: readonly string[];
}

export const DEFAULT_SHAPE: Shape = { controlPlanes: 1, workers: 2, etcd: 0, spare: 0, kubernetes: ['1.34.3'] };

const MOST_OF_A_KIND = 39;
const KINDS = [
  { count: 'controlPlanes', kind: 'control-plane', prefix: 'cp', base: 10, least: 1 },
  { count: 'workers', kind: 'worker', prefix: 'w', base: 50, least: 0 },
  { count: 'etcd', kind: 'etcd', prefix: 'etcd', base: 100, least: 0 },
  { count: 'spare', kind: 'spare', prefix: 'spare', base: 150, least: 0 },
] as const;

/** Fills in what was not asked for, and refuses what cannot be built. */
export function completeShape(asked: Partial<Shape>, base: Shape): Shape {
  const versions = (asked.kubernetes ?? base.kubernetes).map((version) => version.trim().replace(/^v/, ''));
  const shape: Shape = { ...base, kubernetes: [...new Set(versions)] };
  const faults: string[] = [];
  for (const { count, kind, least } of KINDS) {
    const value = asked[count] ?? base[count];
    shape[count] = value;
    if (!Number.isInteger(value) || value < least || value > MOST_OF_A_KIND) {
      faults.push(`The number of ${kind} hosts must be a whole number from ${least} to ${MOST_OF_A_KIND}.`);
    }
  }
  if (versions.length === 0) faults.push('The lab needs a Kubernetes version.');
  for (const version of versions.filter((candidate) => !/^1\.\d+\.\d+$/.test(candidate))) {
    faults.push(`"${version}" is not a full Kubernetes version, such as 1.34.3.`);
  }
  if (faults.length > 0) throw new Refusal(faults.map((message): Problem => ({ code: 'lab-bad-option', message })));
  return shape;
}

export function shapeOf(lab: LabRecord): Shape {
  const shape: Shape = { ...DEFAULT_SHAPE, kubernetes: lab.kubernetes };
  for (const { count, kind } of KINDS) shape[count] = lab.hosts.filter((host) => host.kind === kind).length;
  return shape;
}

export function hostsOf(shape: Shape, network: string): LabHost[] {
  return KINDS.flatMap(({ count, kind, prefix, base }) =>
    Array.from({ length: shape[count] }, (_, index) => ({
      name: `${prefix}${index + 1}`,
      kind,
      address: `${network}.${base + index + 1}`,
    })),
  );
}

/** The bridge: the hosts' default route and name server, which forwards and answers nothing. */
export function gatewayAddress(lab: LabRecord): string {
  return `${lab.network}.1`;
}

/** This machine's address in the lab, where the mirror and the registry listen. */
export function machineAddress(lab: LabRecord): string {
  return `${lab.network}.2`;
}

/** The /24s of 10.213.0.0/16 that overlap none of these route destinations. */
export function freeNetworks(destinations: string[]): string[] {
  const routes = destinations
    .filter((destination) => destination !== 'default')
    .map((destination) => ipaddr.IPv4.parseCIDR(destination.includes('/') ? destination : `${destination}/32`))
    // A VPN's 0.0.0.0/1 is a default route in all but name.
    .filter(([, bits]) => bits > 1);
  return Array.from({ length: 256 }, (_, index) => `10.213.${index}`).filter((network) => {
    const start = ipaddr.IPv4.parse(`${network}.0`);
    return !routes.some(([address, bits]) => start.match(address, Math.min(bits, 24)));
  });
}
