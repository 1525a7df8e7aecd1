import { randomBytes } from 'node:crypto';
import { mkdir, readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { Refusal } from '../base/errors.js';
import { ensureKeys, sshConfig } from './access.js';
import { buildArtifacts, stock, type Artifacts } from './build/artifacts.js';
import { BuildCache } from './build/cache.js';
import { chooseContainerd, seriesOf, type ContainerdSeries } from './build/containerd.js';
import { clusterFile } from './cluster-file.js';
import { completeShape, DEFAULT_SHAPE, hostsOf, shapeOf, type Shape } from './layout.js';
import { ensureModules } from './machine/modules.js';
import { chooseNetwork, createNetwork, isNetworkUp } from './machine/network.js';
import { powerOff, powerOn } from './machine/power.js';
import { installPrerequisites, requireRoot } from './prerequisites.js';
import { ENTRIES, pathIn, readRecord, writeRecord, type LabRecord, type Source } from './record.js';
import { launchService, servicesOf, serviceUrl } from './services/services.js';
import { describe, type Lab } from './status.js';
import { NOTHING_SUPPLIED, readSupplied, registriesOf, stockSupplied } from './supplied/supplied.js';
import { exists, isInstalled, put, together, unlessGone, withLock } from './system.js';

export interface LabOptions extends Partial<Shape> {
  directory: string;
  /** A folder with `files/` and `images/` to serve in preference to the lab's own. */
  artifacts?: string;
  /** Where the rest comes from. By default it is built from packages if micromamba is installed. */
  source?: Source;
  /** The containerd in the cluster file. A lab of packages serves both. */
  containerd?: ContainerdSeries;
  /** Makes virtual machines in place of containers. */
  vm?: LabRecord['vm'];
  /** Hears of the slow steps of a first run. */
  onProgress?: (message: string) => void;
}

// Held from the choice of a subnet until its route exists, so that two labs cannot choose the same.
const SUBNETS = "the labs' subnets";

/** Starts a lab. In the folder of an existing one, starts whatever is not running and keeps the disks. */
export async function labUp(options: LabOptions): Promise<Lab> {
  requireRoot();
  const directory = resolve(options.directory);
  const report = options.onProgress ?? ((): void => undefined);
  return withLock(directory, async () => {
    const existing = await readRecord(directory);
    const shape = completeShape(options, existing ? shapeOf(existing) : DEFAULT_SHAPE);
    if (existing) refuseOtherLab(existing, shape, options);
    else await refuseUsedFolder(directory);

    const cache = new BuildCache(report);
    const supplied = options.artifacts === undefined ? NOTHING_SUPPLIED : await readSupplied(cache, options.artifacts);

    const vm = existing ? existing.vm : options.vm;
    await installPrerequisites(report, vm);
    await ensureModules(vm, report);
    const source = existing?.source ?? options.source ?? ((await isInstalled('micromamba')) ? 'packages' : 'upstream');
    const artifacts = await buildArtifacts(cache, { source, vm }, shape.kubernetes);
    const containerd = existing
      ? existing.containerd
      : chooseContainerd(options.containerd, source, artifacts.containerd2);
    const lab = await withLock(SUBNETS, async () => {
      const record = existing ?? (await createRecord(directory, shape, { source, containerd, vm }, artifacts));
      if (!(await isNetworkUp(record))) {
        // A host that outlived its network has no link left.
        if (existing) await together(record.hosts.map((host) => powerOff(record, host)));
        await createNetwork(record);
      }
      return record;
    });

    await ensureKeys(lab);
    await put(pathIn(lab, 'sshConfig'), sshConfig(lab));
    await ensureClusterFile(lab, registriesOf(supplied), report);
    await together([
      stock(lab, artifacts).then(() => stockSupplied(lab, supplied)),
      ...servicesOf(lab).map((name) => launchService(lab, name)),
      ...lab.hosts.map((host) => powerOn(lab, host)),
    ]);
    return describe(lab);
  });
}

/** An existing cluster file is the user's to edit. */
async function ensureClusterFile(
  lab: LabRecord,
  registries: string[],
  report: (message: string) => void,
): Promise<void> {
  const file = pathIn(lab, 'clusterFile');
  const text = await unlessGone(readFile(file, 'utf8'));
  if (text === undefined) return put(file, clusterFile(lab, registries));
  for (const registry of registries.filter((name) => !text.includes(name))) {
    report(
      `To pull from ${registry}, give it the mirror ${serviceUrl(lab, 'registry')} under artifacts.registries in ${file}`,
    );
  }
}

/** The record is written before anything is started, so `lab down` can find all that a crash leaves. */
async function createRecord(
  directory: string,
  shape: Shape,
  choices: Pick<LabRecord, 'source' | 'containerd' | 'vm'>,
  built: Artifacts,
): Promise<LabRecord> {
  const network = await chooseNetwork();
  return writeRecord({
    directory,
    id: randomBytes(4).toString('hex'),
    network,
    ...choices,
    kubernetes: [...shape.kubernetes],
    hosts: hostsOf(shape, network),
    hostImage: built.hostImage,
    tools: built.tools,
    backports: built.backports,
    madeDirectory: (await mkdir(directory, { recursive: true })) !== undefined,
  });
}

function refuseOtherLab(lab: LabRecord, shape: Shape, options: LabOptions): void {
  const own = { source: lab.source, containerd: seriesOf(lab), vm: lab.vm };
  const { source = own.source, containerd = own.containerd, vm = own.vm } = options;
  if (isDeepStrictEqual([shape, { source, containerd, vm }], [shapeOf(lab), own])) return;
  throw new Refusal([
    {
      code: 'lab-exists',
      message: `${lab.directory} already holds a lab with other hosts or versions.`,
      evidence: [
        `${lab.vm ? `virtual machines (${lab.vm})` : 'hosts'}: ${lab.hosts.map((host) => host.name).join(', ')}`,
        `Kubernetes: ${lab.kubernetes.join(', ')}`,
        `containerd: ${own.containerd}`,
      ],
      next: 'Take it down with `kubewright lab down`, or choose another folder.',
    },
  ]);
}

/** `lab down` deletes the lab's entries by name, so none of them may be somebody else's. */
async function refuseUsedFolder(directory: string): Promise<void> {
  for (const entry of Object.values(ENTRIES).filter((name) => name !== ENTRIES.draft)) {
    if (!(await exists(resolve(directory, entry)))) continue;
    const message = `${directory} is not a lab, and a lab would overwrite its ${entry}.`;
    throw new Refusal([{ code: 'lab-folder-in-use', message, next: 'Choose a new or empty folder with --dir.' }]);
  }
}
