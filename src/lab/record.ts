import { readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { messageOf, Refusal } from '../base/errors.js';
import { unlessGone } from './system.js';

const FORMAT = 1;

// Ids and names end up in paths that `lab down` deletes, so their shape is checked.
const hostSchema = z.object({
  name: z.string().regex(/^(cp|w|etcd|spare)\d+$/),
  kind: z.enum(['control-plane', 'worker', 'etcd', 'spare']),
  address: z.ipv4(),
});

const recordSchema = z.object({
  format: z.literal(FORMAT),
  id: z.string().regex(/^[0-9a-f]{8}$/),
  /** The first three numbers of the lab's /24. */
  network: z.string().regex(/^10\.213\.\d{1,3}$/),
  source: z.enum(['packages', 'upstream']),
  kubernetes: z.array(z.string()).min(1),
  /** The containerd that the cluster file pins. Where a lab of packages names none, it is 1.7. */
  containerd: z.string().optional(),
  /** The hosts are virtual machines, not containers. With `auto` they use KVM if they can. */
  vm: z.enum(['auto', 'emulated']).optional(),
  hosts: z.array(hostSchema),
  /** Folders in the cache. */
  hostImage: z.string(),
  tools: z.string(),
  backports: z.string().optional(),
  madeDirectory: z.boolean(),
});

export type LabHost = z.infer<typeof hostSchema>;
export type Source = z.infer<typeof recordSchema>['source'];
/** What lab.json holds, and where it is. It says what the lab is; what runs is always read from the kernel. */
export type LabRecord = z.infer<typeof recordSchema> & { directory: string };

/** All that a lab puts in its folder. The record is last, so that an interrupted `lab down` can be run again. */
export const ENTRIES = {
  clusterFile: 'cluster.yaml',
  sshConfig: 'ssh_config',
  keys: 'keys',
  hosts: 'hosts',
  mirror: 'mirror',
  accessLog: 'mirror-access.log',
  services: 'services',
  draft: 'lab.json.new',
  record: 'lab.json',
} as const;

export function pathIn(lab: { directory: string }, entry: keyof typeof ENTRIES, ...rest: string[]): string {
  return join(lab.directory, ENTRIES[entry], ...rest);
}

/** The name of a namespace, cgroup or process. The id in it is the proof that the thing belongs to this lab. */
export function ownedName(lab: LabRecord, part: string): string {
  return `kubewright-lab-${lab.id}-${part}`;
}

export async function readRecord(directory: string): Promise<LabRecord | undefined> {
  const file = pathIn({ directory }, 'record');
  const text = await unlessGone(readFile(file, 'utf8'));
  if (text === undefined) return undefined;
  try {
    return { ...recordSchema.parse(JSON.parse(text)), directory };
  } catch (error) {
    throw new Refusal([
      {
        code: 'lab-record-invalid',
        message: `${file} is not a lab record of format ${FORMAT}.`,
        file,
        evidence: (error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error)).split('\n').slice(0, 6),
        next: 'Choose another folder, or use the version of Kubewright that made this one.',
      },
    ]);
  }
}

export async function requireRecord(directory: string): Promise<LabRecord> {
  const lab = await readRecord(directory);
  if (lab) return lab;
  const next = 'Name the folder of a lab with --dir, or start one with `kubewright lab up`.';
  throw new Refusal([{ code: 'lab-not-found', message: `There is no lab in ${directory}.`, next }]);
}

export async function writeRecord(fields: Omit<LabRecord, 'format'>): Promise<LabRecord> {
  const lab: LabRecord = { format: FORMAT, ...fields };
  const { directory, ...stored } = lab;
  await writeFile(pathIn(lab, 'draft'), `${JSON.stringify(stored, null, 2)}\n`);
  await rename(pathIn(lab, 'draft'), pathIn(lab, 'record'));
  return lab;
}

export function hostOf(lab: LabRecord, name: string): LabHost {
  const host = lab.hosts.find((candidate) => candidate.name === name || candidate.address === name);
  if (host) return host;
  const next = `Name one of ${lab.hosts.map((candidate) => candidate.name).join(', ')}.`;
  throw new Refusal([{ code: 'lab-unknown-host', message: `The lab has no host ${name}.`, next }]);
}
