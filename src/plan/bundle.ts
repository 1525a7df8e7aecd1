import type { Problem } from '../base/errors.js';
import type { Bundle } from '../bundle/bundle.js';
import { keyOf } from '../bundle/format.js';
import { fullNames } from '../bundle/reference.js';
import { incomplete } from '../bundle/store.js';
import { isNode, settingsOf } from '../cluster/settings.js';
import { containerdStopovers } from '../cluster/versions/containerd.js';
import { CONTAINERD_UNIT } from '../components/containerd.js';
import { imagesFor } from '../components/images.js';
import type { Machine } from '../components/machine.js';
import { missingPackages } from '../components/os.js';
import { importImages, type Import } from '../procedures/import-images.js';
import { workloadImages } from './bundle-workloads.js';
import { installedVersion } from './node-update.js';
import { waivable } from './preflight-host.js';
import { isJoined, type World } from './world.js';

function packageProblems({ machines, inLimit, settings }: World): Problem[] {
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
function unreachedProblems({ settings, running, draft, machines, inLimit }: World): Problem[] {
  const isReached = (name: string): boolean => inLimit(name) && machines.some((machine) => machine.name === name);
  const others = settings.hosts.filter((host) => isNode(host) && !isReached(host.name)).map(({ name }) => name);
  const upgrades = running !== undefined && running.kubernetes.version !== settings.kubernetes.version;
  const moves = draft.steps.some(
    ({ id }) => id.startsWith('fetch-calico') || (upgrades && id.startsWith('kube-proxy')),
  );
  if (!running || !moves || others.length === 0) return [];
  const message = `This run changes pods on every node, and cannot send their images to ${others.join(', ')}.`;
  return [{ code: 'bundle-unreached', message, next: 'Run apply without a limit, once every node answers.' }];
}

/** Adds the step, and has everything that may start a pod on the host wait for it. */
function planImport(world: World, machine: Machine, bundle: Bundle, wanted: Import): void {
  const { draft, settings } = world;
  const { name: host, facts } = machine;
  const joined = isJoined(world, machine);
  const runtime = draft.steps.find(({ id }) => id === `${host}/containerd` || id === `${host}/containerd-mend`)?.id;
  const isDown = runtime === undefined && !facts.installed.units[CONTAINERD_UNIT]?.active;
  if (isDown && (!joined || draft.continues)) return;
  if (isDown && installedVersion(facts.installed, 'kubelet') !== settings.kubernetes.version) {
    draft.problems.push({
      code: 'bundle-runtime-down',
      host,
      message: `containerd is down on ${host}, so the new images cannot get there before the upgrade.`,
      next: 'Start containerd, or run apply with the version that the cluster runs; then upgrade.',
    });
  }
  // What the runtime itself waits for, such as the wipe of an etcd, starts no pod here and cannot wait for the images.
  const earlier = draft.ancestorsOf(runtime);
  const waiting = draft.steps.filter(
    (step) =>
      !['download', 'prepare'].includes(step.phase) &&
      (joined || (step.host ?? host) === host) &&
      !earlier.has(step.id),
  );
  const id = draft.add(host, {
    name: 'images',
    title: 'Import images from the bundle',
    reason: `lacks ${wanted.images.map(({ name }) => name.slice(name.lastIndexOf('/') + 1)).join(', ')}`,
    phase: 'prepare',
    // A runtime that is down is mended in the node's own turn.
    after: isDown ? draft.tail(host) : [runtime],
    run: (context) => importImages(context, host, bundle, wanted),
  });
  if (isDown) return;
  for (const step of waiting) step.after.push(id);
}

/** `bundle create` sees only the file, so it must be told what the hosts are and what the cluster runs. */
function creationOptions({ cluster, settings, running, machines }: World): string {
  const arches = [...new Set(machines.map(({ facts }) => facts.arch))].sort().join(',');
  const from = running && running.kubernetes.version !== settings.kubernetes.version ? running.kubernetes.version : '';
  const runtimes = [...new Set(machines.flatMap(({ facts }) => installedVersion(facts.installed, 'containerd') ?? []))];
  const passes = containerdStopovers(runtimes, settings.versions.containerd).length > 0;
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

/** Comes last in an apply: checks the bundle against all that the plan needs, and sends each node the images it lacks. */
export function planBundle(world: World, bundle: Bundle): void {
  const { draft, settings, running, machines } = world;
  const { index } = bundle;
  draft.problems.push(...waivable([...packageProblems(world), ...unreachedProblems(world)], settings));
  const missing = new Set(draft.downloads.map(keyOf).filter((key) => !(key in index.artifacts)));
  const workloads = draft.continues ? [] : workloadImages(world, index, missing);
  for (const machine of machines.filter((each) => isNode(each) && world.inLimit(each.name))) {
    const { arch, images: present, controlPlane } = machine.facts;
    const now = controlPlane ?? running;
    const current = now ? imagesFor(machine, now) : [];
    // A repair brings back what ran, whatever the file asks for next.
    const own = draft.images.get(machine.name) ?? (draft.continues ? current : imagesFor(machine, settings));
    const needed = fullNames([...own, ...workloads]);
    const images = needed
      .filter((name) => !present.includes(name))
      .flatMap((name) => {
        const found = index.images.find((image) => image.name === name && image.arch === arch);
        if (!found) missing.add(`${name} for ${arch}`);
        return found ?? [];
      });
    const keep = fullNames([...needed, ...current, ...index.images.map(({ name }) => name)]);
    if (images.length > 0) planImport(world, machine, bundle, { images, keep });
  }
  draft.putInOrder();
  if (missing.size === 0) return;
  const problem = incomplete([...missing], creationOptions(world));
  draft.problems.push({ ...problem, ...world.cluster.locate(['artifacts', 'bundle']) });
}
