import { isSame } from '../../base/digest.js';
import { API_PORT, STATIC_POD_PORTS } from '../../cluster/layout.js';
import { controlPlaneRecord } from '../../components/control-plane.js';
import type { Machine } from '../../components/machine.js';
import { osComponent } from '../../components/os.js';
import type { ControlPlaneRecord } from '../../observe/records.js';
import type { Planning, StepRef } from '../../planning/builder.js';
import type { PlanInputs } from '../../planning/inputs.js';
import { installedVersion } from '../../planning/installed.js';
import { controlPlanesOf, isEtcdMember, memberOf } from '../../planning/members.js';
import { fixedSettingProblems, settingChanges } from '../../planning/safety/blast-radius.js';
import { componentStep } from '../../planning/steps/component.js';
import { staticPodsOf } from '../../procedures/join.js';
import { ControlPlanes } from '../phases/control-plane.js';
import { planEtcdUpdate } from '../phases/etcd-update.js';
import { nodeComponents } from '../phases/node-update.js';

/** What is wrong with a host's control plane, if anything. */
export function controlPlaneUnhealthyReason(inputs: PlanInputs, machine: Machine): string | undefined {
  const { controlPlane, listening } = machine.facts;
  const down = controlPlane && staticPodsOf(controlPlane).find((pod) => !(STATIC_POD_PORTS[pod] in listening));
  if (down) return `${down} is not running`;
  const { api } = inputs.observed.hosts.get(machine.name) ?? {};
  return api?.health === 'healthy' ? undefined : `its API server is not ready (${api?.reason ?? 'unknown'})`;
}

/** The host keeps its own settings, unless its API server is stopped anyway, they are unconfirmed, or they point at an etcd that has moved. */
function recordForRepair(inputs: PlanInputs, machine: Machine, present: ControlPlaneRecord): ControlPlaneRecord {
  const { settings, localFiles, observed } = inputs;
  const { mode, endpoints = [] } = settings.etcd;
  const wanted = controlPlaneRecord(settings, {
    etcdEndpoints: mode === 'external' ? endpoints : present.etcd.endpoints,
    keys: present.keys,
    localFiles,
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
function repairServices(planning: Planning, machine: Machine): void {
  const { installed, listening, controlPlane } = machine.facts;
  const { settings, builder } = planning;
  const version =
    installedVersion(installed, 'kubelet') ?? controlPlane?.kubernetes.version ?? settings.kubernetes.version;
  const versions = {
    ...settings.versions,
    ...controlPlane?.versions,
    ...(installedVersion(installed, 'containerd') !== undefined && {
      containerd: installedVersion(installed, 'containerd') ?? '',
    }),
  };
  const asItIs = { ...planning, settings: { ...settings, versions, kubernetes: { ...settings.kubernetes, version } } };
  for (const component of [
    osComponent(machine, settings, planning.machines),
    ...nodeComponents(asItIs, machine).slice(0, 2),
  ]) {
    const stopped = component.units.some(({ name }) => !installed.units[name]?.active);
    if (!stopped && API_PORT in listening) continue;
    builder.problems.push(...fixedSettingProblems(machine, settingChanges(machine, installed, [component])));
    builder.gather(machine.name, [
      componentStep(planning, machine, component, { after: builder.tail(machine.name), suffix: '-mend', atOnce: true }),
    ]);
  }
}

/**
 * Brings back control planes and etcd members that are down, all at once, since none may come up without the others.
 * Gives whether that is needed; nothing else can be planned safely until it is done.
 */
export function planControlPlaneRepair(planning: Planning): boolean {
  const { builder } = planning;
  const members = planning.machines.filter(
    (machine) =>
      planning.inLimit(machine.name) &&
      isEtcdMember(planning, machine) &&
      memberOf(planning, machine)?.health !== 'healthy',
  );
  for (const machine of members) {
    const version = installedVersion(machine.facts.installed, 'etcd') ?? planning.settings.versions.etcd;
    planEtcdUpdate(planning, machine, version, {
      name: 'etcd-mend',
      after: [],
      unhealthyReason: 'its etcd member is not healthy',
    });
  }
  let turn: StepRef | undefined;
  const controlPlanes = new ControlPlanes(planning);
  for (const machine of controlPlanesOf(planning).filter(({ name }) => planning.inLimit(name))) {
    const unhealthyReason = controlPlaneUnhealthyReason(planning, machine);
    if (unhealthyReason === undefined || (planning.settings.etcd.mode === 'stacked' && !machine.facts.etcdData))
      continue;
    repairServices(planning, machine);
    // Healthy etcd members take turns, should their manifests need repairing too.
    const queued = memberOf(planning, machine)?.health === 'healthy';
    const repaired = controlPlanes.roll(machine, recordForRepair(planning, machine, controlPlanes.recordOf(machine)), {
      name: 'control-plane-mend',
      after: queued ? [turn] : [],
      unhealthyReason,
    });
    if (queued && repaired && builder.stepOf(repaired).restarts?.includes('etcd')) turn = repaired;
  }
  builder.together = builder.steps.length;
  return builder.continueLater(
    'Part of the control plane is down. It is brought back first, and the rest is planned afterwards.',
  );
}
