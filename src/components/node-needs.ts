import type { ManagedFile } from './component.js';

/** What the pod network and the way to the API ask of every node, beyond their own components. */
export interface NodeNeeds {
  /** What the firewall must let in: ports such as 179/tcp, and the numbers of IP protocols. */
  openings: string[];
  /** Those of the openings that only other settings would use. */
  idleOpenings: string[];
  /** Ports that must be free until the component that listens there is installed. */
  listeners: { port: number; component: string }[];
  /** Files that belong to the OS settings. */
  files: ManagedFile[];
  /** OS packages, by a command that each brings. */
  packages: Record<string, string>;
  /** Packages that only a reset needs. A host that has joined without them is left alone. */
  resetPackages: Record<string, string>;
  /** The units that the kubelet starts after. */
  units: string[];
  kubectl: boolean;
  /** What needs an x86-64-v2 processor, if anything does. */
  x86V2For?: string;
}

export function combinedNeeds(parts: Partial<NodeNeeds>[]): NodeNeeds {
  return {
    openings: parts.flatMap(({ openings = [] }) => openings),
    idleOpenings: parts.flatMap(({ idleOpenings = [] }) => idleOpenings),
    listeners: parts.flatMap(({ listeners = [] }) => listeners),
    files: parts.flatMap(({ files = [] }) => files),
    packages: Object.fromEntries(parts.flatMap(({ packages = {} }) => Object.entries(packages))),
    resetPackages: Object.fromEntries(parts.flatMap(({ resetPackages = {} }) => Object.entries(resetPackages))),
    units: parts.flatMap(({ units = [] }) => units),
    kubectl: parts.some(({ kubectl }) => kubectl),
    x86V2For: parts.find(({ x86V2For }) => x86V2For)?.x86V2For,
  };
}
