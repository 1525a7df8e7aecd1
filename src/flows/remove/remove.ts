import { findHosts } from '../../cluster/identity.js';
import { podNetworkOf } from '../../features/network/index.js';
import type { HostObservation } from '../../observe/observed.js';
import type { After, Planning } from '../../planning/builder.js';
import type { RemoveIntent } from '../../planning/intent.js';
import { controlPlanesOf } from '../../planning/members.js';
import { nameList } from '../../planning/name-list.js';
import { foreignCluster } from '../../planning/safety/ownership.js';
import { currentApiServers, etcdEndpoints } from '../../planning/topology.js';
import { apiUnavailable } from '../../planning/unavailable.js';
import { ClusterWide } from '../phases/cluster-wide.js';
import { ControlPlanes } from '../phases/control-plane.js';
import { checkRemoval, leavingMember, planAccessUpdates, planHostRemovals } from '../phases/host-removal.js';

/** API servers let go of dedicated etcd members before those leave. Nothing else of their settings changes. */
function planEndpointUpdates(planning: Planning, leaving: Set<string>): After {
  const controlPlanes = new ControlPlanes(planning);
  const endpoints = etcdEndpoints(planning, leaving, []);
  let after: After = [];
  for (const machine of controlPlanesOf(planning).filter(({ name }) => !leaving.has(name))) {
    const present = controlPlanes.recordOf(machine);
    after = [
      controlPlanes.roll(
        machine,
        { ...present, etcd: { ...present.etcd, endpoints } },
        { name: 'control-plane', after },
      ) ?? after[0],
    ];
  }
  const [machine] = controlPlanesOf(planning).filter(({ name }) => !leaving.has(name));
  return machine
    ? [new ClusterWide(planning).configStep({ machine, record: controlPlanes.recordOf(machine) }, after) ?? after[0]]
    : after;
}

/** Takes hosts out of a cluster that goes on. */
export function planRemoval(
  planning: Planning,
  observations: HostObservation[],
  { force = false, keepHosts }: Pick<RemoveIntent, 'force' | 'keepHosts'> = {},
): void {
  const { builder, observed, settings } = planning;
  const leaving = new Set(observations.map(({ host }) => host.name));
  const isUnlisted = (name: string): boolean => observed.hosts.get(name)?.unlisted === true;
  const concerned = planning.machines.filter(
    ({ name, facts }) => !isUnlisted(name) && (leaving.has(name) || facts.controlPlane),
  );
  builder.problems.push(...concerned.flatMap((machine) => foreignCluster(planning, machine) ?? []));
  if (!observed.cluster) {
    builder.problems.push(
      planning.running
        ? apiUnavailable(planning)
        : {
            code: 'no-cluster',
            message: 'No control plane of the file answers with a cluster.',
            next: 'To clean hosts without a cluster, run kubewright reset.',
          },
    );
    return;
  }
  const informed = planning.machines.filter(
    (machine) => !isUnlisted(machine.name) && !foreignCluster(planning, machine),
  );
  const removal = {
    hostRemovals: observations.map((observation) => ({ observation, kept: keepHosts })),
    force,
    apiServers: currentApiServers(planning),
    joining: [],
    informed,
  };
  checkRemoval(planning, removal);
  if (builder.problems.length > 0) return;
  const losesMember =
    settings.etcd.mode === 'dedicated' && observations.some((observation) => leavingMember(planning, observation));
  const rerouted = podNetworkOf(planning.running ?? settings).beforeRemoval?.(planning, leaving) ?? [];
  const released = losesMember ? planEndpointUpdates(planning, leaving) : [];
  const removed = planHostRemovals(planning, removal.hostRemovals, [...rerouted, ...released]);
  planAccessUpdates(planning, removal, removed);
  const listed = observations.filter(({ unlisted }) => !unlisted).map(({ host }) => host);
  if (listed.length > 0)
    builder.warnings.push({
      code: 'still-in-file',
      message: `${nameList(listed)} ${listed.length > 1 ? 'are' : 'is'} still in the file, so the next apply adds ${listed.length > 1 ? 'them' : 'it'} back.`,
    });
}

export function planRemove(planning: Planning, intent: RemoveIntent): void {
  const all = planning.hosts.map(({ host }) => host);
  const chosen = new Set<HostObservation>();
  for (const reference of intent.hosts) {
    const matches = findHosts(all, reference);
    const observation = matches.length === 1 ? planning.observed.hosts.get(matches[0]?.name ?? '') : undefined;
    if (observation) chosen.add(observation);
    else {
      const message =
        matches.length === 0
          ? `Neither the file nor the cluster has a host "${reference}".`
          : `"${reference}" stands for ${nameList(matches)}.`;
      planning.builder.problems.push({ code: 'unknown-host', message, next: `Name one of ${nameList(all)}.` });
    }
  }
  if (planning.builder.problems.length === 0) planRemoval(planning, [...chosen], intent);
}
