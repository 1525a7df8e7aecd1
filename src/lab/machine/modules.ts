import { readFile } from 'node:fs/promises';
import { release } from 'node:os';
import { basename, join } from 'node:path';
import { attempt, Failure, Refusal, type Problem } from '../../base/errors.js';
import type { LabRecord } from '../record.js';
import { exists, run, unlessGone } from '../system.js';

interface Module {
  name: string;
  /** What does not work without it. */
  use: string;
  /** A path that exists only while the kernel has the module, for kernels that come without /lib/modules. */
  sign?: string;
}

const SWITCH: Module[] = [
  { name: 'bridge', use: "the lab's network" },
  { name: 'veth', use: "the lab's network" },
];

// The kernel loads iptables' matches and targets by itself, when a host's rule first names one.
const CONTAINERS: Module[] = [
  { name: 'overlay', use: "the hosts' disks and containerd" },
  { name: 'br_netfilter', use: 'Services', sign: 'proc/sys/net/bridge' },
  { name: 'nf_conntrack', use: 'Services', sign: 'proc/sys/net/netfilter/nf_conntrack_max' },
  { name: 'nf_nat', use: 'Services' },
  { name: 'nf_tables', use: 'Services' },
  { name: 'nft_compat', use: 'Services' },
];

/** A lab of the bridge network runs without these. */
const OPTIONAL: Module[] = [
  { name: 'vxlan', use: 'Calico' },
  { name: 'ip_set', use: 'Calico' },
];

/** The machine that the lab runs on. */
export interface Kernel {
  root: string;
  release: string;
  modprobe: string;
}

const THIS_KERNEL: Kernel = { root: '/', release: release(), modprobe: 'modprobe' };

/** Loads the modules that a lab's hosts need and cannot load for themselves, and refuses if one cannot be had. */
export async function ensureModules(
  vm: LabRecord['vm'],
  report: (message: string) => void,
  kernel: Kernel = THIS_KERNEL,
): Promise<void> {
  const modules = vm ? [...SWITCH, { name: 'tun', use: 'virtual machines' }] : [...SWITCH, ...CONTAINERS, ...OPTIONAL];
  const builtIn = await builtInModules(kernel);
  const problems: Problem[] = [];
  for (const module of modules) {
    if (builtIn?.has(module.name) || (await isLoaded(kernel, module))) continue;
    const evidence = await load(kernel, module);
    if (evidence === undefined) {
      report(`Loaded the kernel module ${module.name} on this machine`);
      continue;
    }
    // Without the kernel's list, a built-in module that leaves no sign cannot be told from a missing one.
    if (builtIn === undefined && module.sign === undefined) continue;
    const message = `This machine cannot load the kernel module ${module.name}, which is needed for ${module.use}.`;
    const next = `Install the modules of Linux ${kernel.release} (on Ubuntu, linux-modules-extra-${kernel.release}), or reboot if the kernel has been upgraded.${SWITCH.includes(module) || vm ? '' : ' Hosts of `lab up --vm` have their own kernel.'}`;
    if (OPTIONAL.includes(module)) report(message);
    else problems.push({ code: 'lab-module-missing', message, evidence, next });
  }
  if (problems.length > 0) throw new Refusal(problems);
}

/** Gives the reason if the module cannot be loaded. */
async function load(kernel: Kernel, { name }: Module): Promise<string[] | undefined> {
  if (!(await exists(join(kernel.root, 'proc/modules')))) return ['This kernel has no loadable modules.'];
  const result = await attempt(run(kernel.modprobe, [name]));
  return result instanceof Failure ? (result.problem.evidence ?? []) : undefined;
}

async function isLoaded({ root }: Kernel, { name, sign }: Module): Promise<boolean> {
  return (await exists(join(root, 'sys/module', name))) || (sign !== undefined && (await exists(join(root, sign))));
}

async function builtInModules(kernel: Kernel): Promise<Set<string> | undefined> {
  const list = await unlessGone(readFile(join(kernel.root, 'lib/modules', kernel.release, 'modules.builtin'), 'utf8'));
  if (list === undefined) return undefined;
  return new Set(list.split('\n').map((path) => basename(path, '.ko').replaceAll('-', '_')));
}
