import type { Problem } from '../../../base/errors.js';
import type { Bundle } from '../../../bundle/bundle.js';
import { keyOf, type BundleIndex } from '../../../bundle/format.js';
import { fullNames } from '../../../bundle/reference.js';
import { incomplete } from '../../../bundle/store.js';
import { isNode, settingsOf } from '../../../cluster/settings.js';
import { intermediateContainerdVersions } from '../../../cluster/versions/containerd.js';
import { CONTAINERD_UNIT } from '../../../components/containerd.js';
import { imagesFor } from '../../../components/images.js';
import type { Machine } from '../../../components/machine.js';
import { missingPackages } from '../../../components/os.js';
import type { Planning } from '../../../planning/builder.js';
import type { PlanInputs } from '../../../planning/inputs.js';
import { installedVersion } from '../../../planning/installed.js';
import { isJoined } from '../../../planning/members.js';
import { waivable } from '../../../planning/preflight/waivers.js';
import { addonImages } from '../../addons/index.js';
import { podNetworkOf } from '../../network/index.js';
import { importImages, type Import } from './import.js';

function packageProblems({ machines, inLimit, settings }: PlanInputs): Problem[] {
  return machines.flatMap((machine) => {
    const packages = inLimit(machine.name) ? missingPackages(machine, settings) : [];
    if (packages.length === 0) return [];
    return {
      code: 'bundle-packages',
      host: machine.name,
      message: `${machine.name} lacks OS packages, which no bundle holds: ${packages.join(', ')}.`,
      next: 'Install them first, unless the host can reach a package mirror.',
    };
  });
}

/** A DaemonSet moves on every node at once, also on those that this run sends no images to. */
function unreachedProblems({ settings, running, builder, machines, inLimit }: Planning): Problem[] {
  const isReached = (name: string): boolean => inLimit(name) && machines.some((machine) => machine.name === name);
  const others = settings.hosts.filter((host) => isNode(host) && !isReached(host.name)).map(({ name }) => name);
  const upgrades = running !== undefined && running.kubernetes.version !== settings.kubernetes.version;
  const moves = builder.daemonImages.length > 0 || (upgrades && builder.reaching('kubeProxyUp').length > 0);
  if (!running || !moves || others.length === 0) return [];
  const message = `This run changes pods on every node, and cannot send their images to ${others.join(', ')}.`;
  return [{ code: 'bundle-unreached', message, next: 'Run apply without a limit, once every node answers.' }];
}

/** Adds the step, and has everything that may start a pod on the host wait for it. */
function planImport(planning: Planning, machine: Machine, bundle: Bundle, wanted: Import): void {
  const { builder, settings } = planning;
  const { name: host, facts } = machine;
  const joined = isJoined(planning, machine);
  const [runtime] = builder.reaching('runtimeUp', host);
  const isDown = runtime === undefined && !facts.installed.units[CONTAINERD_UNIT]?.active;
  if (isDown && (!joined || builder.continues)) return;
  if (isDown && installedVersion(facts.installed, 'kubelet') !== settings.kubernetes.version) {
    builder.problems.push({
      code: 'bundle-runtime-down',
      host,
      message: `containerd is down on ${host}, so the new images cannot get there before the upgrade.`,
      next: 'Start containerd, or run apply with the version that the cluster runs; then upgrade.',
    });
  }
  const imported = builder.add(host, {
    name: 'images',
    title: 'Import images from the bundle',
    reason: `lacks ${wanted.images.map(({ name }) => name.slice(name.lastIndexOf('/') + 1)).join(', ')}`,
    phase: 'prepare',
    // A runtime that is down is repaired in the node's own turn.
    after: isDown ? builder.tail(host) : [runtime],
    run: (context) => importImages(context, host, bundle, wanted),
  });
  if (isDown) return;
  // What the runtime itself waits for, such as the wipe of an etcd, starts no pod here and is not held back.
  builder.holdBack(
    (step) => !['download', 'prepare'].includes(step.phase) && (joined || (step.host ?? host) === host),
    imported,
  );
}

/** `bundle create` sees only the file, so it must be told what the hosts are and what the cluster runs. */
function creationOptions({ cluster, settings, running, machines }: PlanInputs): string {
  const arches = [...new Set(machines.map(({ facts }) => facts.arch))].sort().join(',');
  const from = running && running.kubernetes.version !== settings.kubernetes.version ? running.kubernetes.version : '';
  const runtimes = [...new Set(machines.flatMap(({ facts }) => installedVersion(facts.installed, 'containerd') ?? []))];
  const passes = intermediateContainerdVersions(runtimes, settings.versions.containerd).length > 0;
  const inFile = settingsOf(cluster).versions;
  const kept = (['containerd', 'runc', 'cniPlugins', 'etcd', 'coredns'] as const).filter(
    (name) => running && settings.versions[name] === running.versions[name] && settings.versions[name] !== inFile[name],
  );
  return [
    ` --arch ${arches}`,
    from && ` --from ${from}`,
    passes ? ` --from-containerd ${runtimes.sort().join(',')}` : '',
    ...kept.map((name) => ` --set versions.${name}=${settings.versions[name]}`),
  ].join('');
}

/** The images that any node may be asked to run. What the bundle knows nothing of is added to `missing`. */
function workloadImages(planning: Planning, index: BundleIndex, missing: Set<string>): string[] {
  const { settings, builder } = planning;
  return [
    ...(podNetworkOf(settings).images?.(settings) ?? []),
    ...builder.daemonImages,
    ...addonImages(planning, index, missing),
    ...(settings.artifacts?.images ?? []),
  ];
}

/** Checks the bundle against all that the plan needs, and sends each node the images it lacks. */
export function planBundle(planning: Planning, bundle: Bundle): void {
  const { builder, settings, running, machines } = planning;
  const { index } = bundle;
  builder.problems.push(...waivable([...packageProblems(planning), ...unreachedProblems(planning)], settings));
  const missing = new Set(builder.downloads.map(keyOf).filter((key) => !(key in index.artifacts)));
  const workloads = builder.continues ? [] : workloadImages(planning, index, missing);
  for (const machine of machines.filter((each) => isNode(each) && planning.inLimit(each.name))) {
    const { arch, images: present, controlPlane } = machine.facts;
    const now = controlPlane ?? running;
    const current = now ? imagesFor(machine, now) : [];
    // A repair brings back what ran, whatever the file asks for next.
    const own = builder.images.get(machine.name) ?? (builder.continues ? current : imagesFor(machine, settings));
    const needed = fullNames([...own, ...workloads]);
    const images = needed
      .filter((name) => !present.includes(name))
      .flatMap((name) => {
        const found = index.images.find((image) => image.name === name && image.arch === arch);
        if (!found) missing.add(`${name} for ${arch}`);
        return found ?? [];
      });
    const keep = fullNames([...needed, ...current, ...index.images.map(({ name }) => name)]);
    if (images.length > 0) planImport(planning, machine, bundle, { images, keep });
  }
  builder.putInOrder();
  if (missing.size === 0) return;
  const problem = incomplete([...missing], creationOptions(planning));
  builder.problems.push({ ...problem, ...planning.cluster.locate(['artifacts', 'bundle']) });
}
