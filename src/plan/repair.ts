import { isSame } from '../base/digest.js';
import { API_PORT, STATIC_POD_PORTS } from '../cluster/layout.js';
import { controlPlaneRecord } from '../components/control-plane.js';
import type { Machine } from '../components/machine.js';
import { osComponent } from '../components/os.js';
import type { ControlPlaneRecord } from '../observe/records.js';
import { staticPodsOf } from '../procedures/join.js';
import { fixedSettingProblems, settingChanges } from './blast-radius.js';
import { ControlPlanes } from './control-plane.js';
import { planEtcdUpdate } from './etcd-update.js';
import { installedVersion, nodeComponents } from './node-update.js';
import { componentStep } from './prepare.js';
import { controlPlanesOf, isEtcdMember, memberOf, type World } from './world.js';

/** What is wrong with a host's control plane, if anything. */
export function controlPlaneAilment(world: World, machine: Machine): string | undefined {
  const { controlPlane, listening } = machine.facts;
  const down = controlPlane && staticPodsOf(controlPlane).find((pod) => !(STATIC_POD_PORTS[pod] in listening));
  if (down) return `${down} is not running`;
  const { api } = world.observed.hosts.get(machine.name) ?? {};
  return api?.health === 'healthy' ? undefined : `its API server is not ready (${api?.reason ?? 'unknown'})`;
}

/** The host keeps its own settings, unless its API server is stopped anyway, they are unconfirmed, or they point at an etcd that has moved. */
function recordToMend(world: World, machine: Machine, present: ControlPlaneRecord): ControlPlaneRecord {
  const { settings, materials, observed } = world;
  const { mode, endpoints = [] } = settings.etcd;
  const wanted = controlPlaneRecord(settings, {
    etcdEndpoints: mode === 'external' ? endpoints : present.etcd.endpoints,
    keys: present.keys,
    materials,
  });
  const sameVersions = isSame(
    [present.kubernetes.version, present.versions.etcd],
    [wanted.kubernetes.version, wanted.versions.etcd],
  );
  const { confirmedControlPlane, listening } = machine.facts;
  if (sameVersions && (confirmedControlPlane || !(API_PORT in listening))) return wanted;
  return mode === 'external' && observed.etcd.health === 'healthy' ? { ...present, etcd: wanted.etcd } : present;
}

/** Starts what is stopped, at the versions that the host has. Running services are left alone while the API server lives. */
function mendServices(world: World, machine: Machine): void {
  const { installed, listening, controlPlane } = machine.facts;
  const { settings, draft } = world;
  const version =
    installedVersion(installed, 'kubelet') ?? controlPlane?.kubernetes.version ?? settings.kubernetes.version;
  const versions = {
    ...settings.versions,
    ...controlPlane?.versions,
    ...(installedVersion(installed, 'containerd') !== undefined && {
      containerd: installedVersion(installed, 'containerd') ?? '',
    }),
  };
  const asItIs = { ...world, settings: { ...settings, versions, kubernetes: { ...settings.kubernetes, version } } };
  for (const component of [
    osComponent(machine, settings, world.machines),
    ...nodeComponents(asItIs, machine).slice(0, 2),
  ]) {
    const stopped = component.units.some(({ name }) => !installed.units[name]?.active);
    if (!stopped && API_PORT in listening) continue;
    draft.problems.push(...fixedSettingProblems(machine, settingChanges(machine, installed, [component])));
    draft.gather(machine.name, [
      componentStep(world, machine, component, { after: draft.tail(machine.name), suffix: '-mend', atOnce: true }),
    ]);
  }
}

/**
 * Brings back control planes and etcd members that are down, all at once, since none may come up without the others.
 * Gives whether that is needed; nothing else can be planned safely until it is done.
 */
export function planRepair(world: World): boolean {
  const { draft } = world;
  const members = world.machines.filter(
    (machine) =>
      world.inLimit(machine.name) && isEtcdMember(world, machine) && memberOf(world, machine)?.health !== 'healthy',
  );
  for (const machine of members) {
    const version = installedVersion(machine.facts.installed, 'etcd') ?? world.settings.versions.etcd;
    planEtcdUpdate(world, machine, version, {
      name: 'etcd-mend',
      after: [],
      ailment: 'its etcd member is not healthy',
    });
  }
  let turn: string | undefined;
  const controlPlanes = new ControlPlanes(world);
  for (const machine of controlPlanesOf(world).filter(({ name }) => world.inLimit(name))) {
    const ailment = controlPlaneAilment(world, machine);
    if (ailment === undefined || (world.settings.etcd.mode === 'stacked' && !machine.facts.etcdData)) continue;
    mendServices(world, machine);
    // Healthy etcd members take turns, should their manifests need mending too.
    const queued = memberOf(world, machine)?.health === 'healthy';
    const mended = controlPlanes.roll(machine, recordToMend(world, machine, controlPlanes.recordOf(machine)), {
      name: 'control-plane-mend',
      after: queued ? [turn] : [],
      ailment,
    });
    if (queued && draft.steps.at(-1)?.restarts?.includes('etcd')) turn = mended;
  }
  draft.together = draft.steps.length;
  draft.continues = draft.steps.length > 0;
  if (draft.continues)
    draft.warnings.push({
      code: 'plan-continues',
      message: 'Part of the control plane is down. It is brought back first, and the rest is planned afterwards.',
    });
  return draft.continues;
}
