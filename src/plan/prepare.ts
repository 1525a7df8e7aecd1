import { hasRole, isNode } from '../cluster/settings.js';
import { apiProxyComponent } from '../components/api-proxy.js';
import { storePath, type Component } from '../components/component.js';
import { containerdComponent } from '../components/containerd.js';
import { controlPlaneComponent } from '../components/control-plane.js';
import { disksComponent } from '../components/disks.js';
import { etcdComponent } from '../components/etcd.js';
import { imagesFor } from '../components/images.js';
import { clusterConfiguration } from '../components/kubeadm-config.js';
import { kubeadmProgram, kubeletComponent } from '../components/kubelet.js';
import type { Machine } from '../components/machine.js';
import { missingPackages, osComponent } from '../components/os.js';
import { podNetworkComponent } from '../components/pod-network.js';
import { disturbances } from '../components/reconcile.js';
import type { Place } from '../observe/access.js';
import { RECORD_FORMAT, type ControlPlaneRecord } from '../observe/records.js';
import { install } from '../procedures/install.js';
import { claim, installPackages } from '../procedures/prepare.js';
import { pullImages } from '../procedures/pull-images.js';
import { summarise, type After } from './draft.js';
import type { World } from './world.js';

/** A step that puts one component in place, if it is not. */
export function componentStep(
  { draft }: World,
  machine: Machine,
  component: Component,
  options: { after: After; suffix?: string; atOnce?: boolean },
): string | undefined {
  const change = draft.change(machine, component);
  if (!change) return undefined;
  const restarts = disturbances(change);
  const takesTurns = restarts.length > 0 && machine.facts.membership === 'joined' && !options.atOnce;
  const id = draft.add(machine.name, {
    name: component.name + (options.suffix ?? ''),
    title: `${change.fresh ? 'Install' : 'Update'} ${component.title}`,
    reason: summarise(change.reasons),
    phase: 'prepare',
    diff: change.diff,
    ...(restarts.length > 0 && { restarts }),
    after: [...options.after, takesTurns ? draft.lastRestart : undefined, ...draft.fetches(machine, change.programs)],
    run: (context) => install(context, machine.name, change),
  });
  if (takesTurns) draft.lastRestart = id;
  return id;
}

/** `sent` are the steps that bring kubeadm. */
export function imagesStep(
  { draft, settings, materials }: World,
  machine: Machine,
  records: ControlPlaneRecord[],
  { after, sent }: { after: After; sent: After },
): string | undefined {
  const images = [...new Set(records.flatMap((record) => imagesFor(machine, record)))].filter(
    (image) => !machine.facts.images.includes(image),
  );
  if (images.length === 0) return undefined;
  // planBundle sends them, together with the workloads' images.
  if (materials.bundle) return void draft.images.set(machine.name, images);
  const login = images.some(
    (image) => settings.artifacts?.registries?.[image.split('/')[0] ?? '']?.username !== undefined,
  );
  // kubeadm always pulls a control plane's images, and its preflight would ask an etcd that is not stacked.
  const suits = hasRole(machine, 'control-plane') && settings.etcd.mode === 'stacked';
  const kubeadms = (login || suits ? records : []).map((record) => ({
    program: storePath(kubeadmProgram(machine, record.kubernetes.version)),
    configuration: clusterConfiguration(record),
  }));
  return draft.add(machine.name, {
    name: 'images',
    title: 'Pull images',
    reason: `lacks ${images.map((image) => image.slice(image.lastIndexOf('/') + 1)).join(', ')}`,
    phase: 'prepare',
    after: kubeadms.length > 0 ? [...after, ...sent] : after,
    run: (context) => pullImages(context, machine.name, { images, kubeadms, login }),
  });
}

function claimStep({ draft, clusterId, settings }: World, machine: Machine): string | undefined {
  if (machine.facts.record) return undefined;
  const { name, nodeAddresses } = machine;
  const record = { format: RECORD_FORMAT, clusterId, clusterName: settings.name, name, nodeAddresses } as const;
  return draft.add(name, {
    name: 'claim',
    title: 'Record the host as part of the cluster',
    reason: 'a blank host',
    phase: 'prepare',
    run: (context) => claim(context, record),
  });
}

/** What any host gets and what disturbs none: its record, packages, OS settings and API proxy. Gives the steps to wait for. */
export function planBase(world: World, machine: Machine, apiServers: Place[]): { claimed: After; os: After } {
  const { draft, settings } = world;
  const claimed = [claimStep(world, machine)];
  const disks = disksComponent(machine, settings);
  // Before all else, since anything might write where they are mounted.
  if (disks) claimed.push(componentStep(world, machine, disks, { after: [...claimed] }));
  const packages = missingPackages(machine, settings);
  const hasOthers = machine.facts.missingPackages.length > 0;
  const packaged =
    packages.length === 0
      ? undefined
      : draft.add(machine.name, {
          name: 'packages',
          title: 'Install OS packages',
          reason: `lacks ${packages.join(', ')}`,
          phase: 'prepare',
          after: claimed,
          run: (context) => installPackages(context, machine.name, { packages, servicesWanted: hasOthers }),
        });
  // Packages other than our own may bring kernel modules.
  const os = componentStep(world, machine, osComponent(machine, settings, world.machines), {
    after: [...claimed, hasOthers ? packaged : undefined],
  });
  if (os !== undefined) draft.touched.add(machine.name);
  const proxied = isNode(machine) && settings.kubernetes.endpoint === undefined;
  const proxy = proxied
    ? componentStep(world, machine, apiProxyComponent(apiServers), { after: [...claimed, packaged, os] })
    : undefined;
  draft.gather(machine.name, [...claimed, packaged, os, proxy]);
  return { claimed, os: [...claimed, os] };
}

/** The steps that load the links which all hosts share: that of this machine, and that of the registry. */
export interface Feeding {
  programs: After;
  images: After;
}

/** Everything that a host needs before kubeadm runs on it. Each part waits only for what it needs, and for what is `ahead`. */
export function planNodeSoftware(
  world: World,
  machine: Machine,
  record: ControlPlaneRecord,
  { claimed, os, ahead }: ReturnType<typeof planBase> & { ahead: Feeding },
): Feeding {
  const { draft, settings, materials } = world;
  const send = (component: Component, after: After): string | undefined =>
    componentStep(world, machine, component, { after: [...after, ...ahead.programs] });
  const runtime = send(containerdComponent(machine, settings, materials), os);
  const programs = [
    runtime,
    send(kubeletComponent(machine, settings, false), claimed),
    send(podNetworkComponent(machine, settings, false), claimed),
  ];
  const configured = hasRole(machine, 'control-plane')
    ? componentStep(world, machine, controlPlaneComponent(machine, record, materials), { after: claimed })
    : undefined;
  draft.gather(machine.name, [...programs, configured]);
  const images = [imagesStep(world, machine, [record], { after: [...os, runtime, ...ahead.images], sent: programs })];
  draft.gather(machine.name, images);
  return { programs, images };
}

export function planEtcdSoftware(
  world: World,
  machine: Machine,
  version: string,
  { os }: ReturnType<typeof planBase>,
): After {
  return [...os, componentStep(world, machine, etcdComponent(machine, version, false), { after: os })];
}
