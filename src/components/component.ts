import type { Artifact } from '../artifacts/catalog.js';
import { STORE } from '../cluster/layout.js';

export interface ManagedFile {
  path: string;
  content: string;
  /** 0o600 marks a secret: such a file is compared by digest and never shown. */
  mode: number;
  /** For a secret file: what it holds and is to hold, without the secrets. */
  shown?: { before: string; after: string };
  /** The unit that must hear of a change. */
  affects?: string;
  /** Left out of diffs, because it repeats what another file shows. */
  quiet?: boolean;
  /** Tells in a plan what the file is for, where no change of the cluster file may explain the step. */
  why?: string;
}

export interface Program {
  artifact: Artifact;
  /** Its name in the artifact, and on the host. */
  file: string;
  directory: string;
  /** A real file, not a symbolic link into the store. */
  copy?: boolean;
  affects?: string;
}

export interface Unit {
  name: string;
  /** False for a unit that a procedure starts, until it has. */
  running: boolean;
  /** Takes changes to its files by a reload. */
  reloads?: boolean;
  /** Restarting it disturbs nothing, so hosts need not take turns. */
  harmless?: boolean;
  /** Why it must run again although no file has changed. */
  stale?: string;
}

/** Something that goes on a host, as data. */
export interface Component {
  name: string;
  title: string;
  programs: Program[];
  files: ManagedFile[];
  units: Unit[];
  /** A script that fails unless the restarted component works. */
  check?: string;
}

export const BIN = '/usr/local/bin';
export const SECRET = 0o600;

export function file(path: string, content: string, affects?: string): ManagedFile {
  return { path, content, mode: 0o644, affects };
}

export function storePath({ artifact, file: name }: Pick<Program, 'artifact' | 'file'>): string {
  return `${STORE}/${artifact.standsFor ?? artifact.name}-${artifact.version}/${name}`;
}

export function installedPath({ directory, file: name }: Program): string {
  return `${directory}/${name}`;
}
