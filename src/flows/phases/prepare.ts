import { hasRole, isNode } from '../../cluster/settings.js';
import type { Component } from '../../components/component.js';
import { containerdComponent } from '../../components/containerd.js';
import { controlPlaneComponent } from '../../components/control-plane.js';
import { disksComponent } from '../../components/disks.js';
import { etcdComponent } from '../../components/etcd.js';
import { kubeletComponent } from '../../components/kubelet.js';
import type { Machine } from '../../components/machine.js';
import { missingPackages, osComponent } from '../../components/os.js';
import { apiAccessOf } from '../../features/api-access/index.js';
import { imageSourceOf } from '../../features/images/index.js';
import { podNetworkOf } from '../../features/network/index.js';
import type { NodeEndpoint } from '../../observe/access.js';
import { RECORD_FORMAT, type ControlPlaneRecord } from '../../observe/records.js';
import type { After, Planning, StepRef } from '../../planning/builder.js';
import { joiningEtcdHostsOf, joiningHostsOf } from '../../planning/members.js';
import { componentStep } from '../../planning/steps/component.js';
import { plannedApiServers } from '../../planning/topology.js';
import { claim, installPackages } from '../../procedures/prepare.js';

function claimStep({ builder, clusterId, settings }: Planning, machine: Machine): StepRef | undefined {
  if (machine.facts.record) return undefined;
  const { name, nodeAddresses } = machine;
  const record = { format: RECORD_FORMAT, clusterId, clusterName: settings.name, name, nodeAddresses } as const;
  return builder.add(name, {
    name: 'claim',
    title: 'Record the host as part of the cluster',
    reason: 'a blank host',
    phase: 'prepare',
    reaches: 'claimed',
    run: (context) => claim(context, record),
  });
}

/** Plans what disturbs no host: its record, packages, OS settings and way to the API. Gives the steps to wait for. */
export function planBase(
  planning: Planning,
  machine: Machine,
  apiServers: NodeEndpoint[],
): { claimed: After; os: After } {
  const { builder, settings } = planning;
  const claimed = [claimStep(planning, machine)];
  const disks = disksComponent(machine, settings);
  // Disks come first, since anything might write where they are mounted.
  if (disks) claimed.push(componentStep(planning, machine, disks, { after: [...claimed] }));
  const packages = missingPackages(machine, settings);
  const hasOthers = machine.facts.missingPackages.length > 0;
  const packaged =
    packages.length === 0
      ? undefined
      : builder.add(machine.name, {
          name: 'packages',
          title: 'Install OS packages',
          reason: `lacks ${packages.join(', ')}`,
          phase: 'prepare',
          after: claimed,
          run: (context) => installPackages(context, machine.name, { packages, servicesWanted: hasOthers }),
        });
  // Packages other than our own may bring kernel modules.
  const os = componentStep(planning, machine, osComponent(machine, settings, planning.machines), {
    after: [...claimed, hasOthers ? packaged : undefined],
  });
  if (os !== undefined) builder.touched.add(machine.name);
  const access = isNode(machine) ? apiAccessOf(settings).component?.(apiServers, settings) : undefined;
  const connected = access && componentStep(planning, machine, access, { after: [...claimed, packaged, os] });
  builder.gather(machine.name, [...claimed, packaged, os, connected]);
  return { claimed, os: [...claimed, os] };
}

/** The steps that load the links which all hosts share: that of this machine, and that of the registry. */
interface TransferOrder {
  programs: After;
  images: After;
}

/** Everything that a host needs before kubeadm runs on it. Each part waits only for what it needs, and for what is `ahead`. */
function planNodeSoftware(
  planning: Planning,
  machine: Machine,
  record: ControlPlaneRecord,
  { claimed, os, ahead }: ReturnType<typeof planBase> & { ahead: TransferOrder },
): TransferOrder {
  const { builder, settings, localFiles } = planning;
  const send = (component: Component, after: After): StepRef | undefined =>
    componentStep(planning, machine, component, { after: [...after, ...ahead.programs] });
  const runtime = send(containerdComponent(machine, settings, localFiles), os);
  const programs = [
    runtime,
    send(kubeletComponent(machine, settings, false), claimed),
    send(podNetworkOf(settings).component(machine, settings, false), claimed),
  ];
  const configured = hasRole(machine, 'control-plane')
    ? componentStep(planning, machine, controlPlaneComponent(machine, record, localFiles), { after: claimed })
    : undefined;
  builder.gather(machine.name, [...programs, configured]);
  const images = [
    imageSourceOf(localFiles).imagesStep(planning, machine, [record], {
      after: [...os, runtime, ...ahead.images],
      sent: programs,
    }),
  ];
  builder.gather(machine.name, images);
  return { programs, images };
}

export function planEtcdSoftware(
  planning: Planning,
  machine: Machine,
  version: string,
  { os }: ReturnType<typeof planBase>,
): After {
  return [...os, componentStep(planning, machine, etcdComponent(machine, version, false), { after: os })];
}

/** Prepares every host in the limit. Gives, for each new etcd host, the steps that it needs before it can join etcd. */
export function planHosts(planning: Planning, record: ControlPlaneRecord, first?: Machine): Map<string, After> {
  const apiServers = plannedApiServers(planning);
  const [joining, joiningEtcd] = [new Set(joiningHostsOf(planning)), new Set(joiningEtcdHostsOf(planning))];
  const prepared = new Map<string, After>();
  // Uploading to the first control plane first lets kubeadm init run while the other hosts still receive files.
  // Control planes join in turn, so they pull in turn.
  let firstTransfers: TransferOrder = { programs: [], images: [] };
  let lastPull: After = [];
  for (const machine of new Set([
    ...(first ? [first] : []),
    ...planning.machines.filter(({ name }) => planning.inLimit(name)),
  ])) {
    const base = planBase(planning, machine, apiServers);
    // A new member matches the others, and is upgraded with them.
    const etcdVersion = planning.observed.etcd.members.find(({ version }) => version)?.version ?? record.versions.etcd;
    if (joiningEtcd.has(machine)) prepared.set(machine.name, planEtcdSoftware(planning, machine, etcdVersion, base));
    if (!joining.has(machine)) continue;
    const takesTurns = hasRole(machine, 'control-plane') && record.etcd.mode === 'stacked';
    const ahead = takesTurns ? { ...firstTransfers, images: lastPull } : firstTransfers;
    const transfers = planNodeSoftware(planning, machine, record, { ...base, ahead });
    if (machine === first) firstTransfers = transfers;
    if (takesTurns) lastPull = transfers.images;
  }
  return prepared;
}
