import { findHosts } from '../cluster/identity.js';
import type { HostObservation } from '../observe/observed.js';
import { planRoutingWithout } from './calico-routing.js';
import { ClusterWide } from './cluster-wide.js';
import { ControlPlanes } from './control-plane.js';
import type { After } from './draft.js';
import type { RemoveIntent } from './intent.js';
import { foreignCluster } from './ownership.js';
import { apiUnavailable, checkRemoval, departingMember, planDepartures, planProxyUpdates } from './remove.js';
import { nameList } from './skew.js';
import { currentApiServers, etcdEndpoints } from './topology.js';
import { controlPlanesOf, type World } from './world.js';

/** API servers let go of dedicated etcd members before those leave. Nothing else of their settings changes. */
function planEndpointUpdates(world: World, leaving: Set<string>): After {
  const controlPlanes = new ControlPlanes(world);
  const endpoints = etcdEndpoints(world, leaving, []);
  let after: After = [];
  for (const machine of controlPlanesOf(world).filter(({ name }) => !leaving.has(name))) {
    const present = controlPlanes.recordOf(machine);
    after = [
      controlPlanes.roll(
        machine,
        { ...present, etcd: { ...present.etcd, endpoints } },
        { name: 'control-plane', after },
      ) ?? after[0],
    ];
  }
  const [machine] = controlPlanesOf(world).filter(({ name }) => !leaving.has(name));
  return machine
    ? [new ClusterWide(world).configStep({ machine, record: controlPlanes.recordOf(machine) }, after) ?? after[0]]
    : after;
}

/** Takes hosts out of a cluster that goes on. */
export function planShrink(
  world: World,
  observations: HostObservation[],
  { force = false, keepHosts }: Pick<RemoveIntent, 'force' | 'keepHosts'> = {},
): void {
  const { draft, observed, settings } = world;
  const leaving = new Set(observations.map(({ host }) => host.name));
  const isStray = (name: string): boolean => observed.hosts.get(name)?.stray === true;
  const concerned = world.machines.filter(
    ({ name, facts }) => !isStray(name) && (leaving.has(name) || facts.controlPlane),
  );
  draft.problems.push(...concerned.flatMap((machine) => foreignCluster(world, machine) ?? []));
  if (!observed.cluster) {
    draft.problems.push(
      world.running
        ? apiUnavailable(world)
        : {
            code: 'no-cluster',
            message: 'No control plane of the file answers with a cluster.',
            next: 'To clean hosts without a cluster, run kubewright reset.',
          },
    );
    return;
  }
  const informed = world.machines.filter((machine) => !isStray(machine.name) && !foreignCluster(world, machine));
  const removal = {
    departures: observations.map((observation) => ({ observation, kept: keepHosts })),
    force,
    apiServers: currentApiServers(world),
    joining: [],
    informed,
  };
  checkRemoval(world, removal);
  if (draft.problems.length > 0) return;
  const losesMember =
    settings.etcd.mode === 'dedicated' && observations.some((observation) => departingMember(world, observation));
  planProxyUpdates(
    world,
    removal,
    planDepartures(world, removal.departures, [
      ...planRoutingWithout(world, leaving),
      ...(losesMember ? planEndpointUpdates(world, leaving) : []),
    ]),
  );
  const listed = observations.filter(({ stray }) => !stray).map(({ host }) => host);
  if (listed.length > 0)
    draft.warnings.push({
      code: 'still-in-file',
      message: `${nameList(listed)} ${listed.length > 1 ? 'are' : 'is'} still in the file, so the next apply adds ${listed.length > 1 ? 'them' : 'it'} back.`,
    });
}

export function planRemove(world: World, intent: RemoveIntent): void {
  const all = world.hosts.map(({ host }) => host);
  const chosen = new Set<HostObservation>();
  for (const reference of intent.hosts) {
    const matches = findHosts(all, reference);
    const observation = matches.length === 1 ? world.observed.hosts.get(matches[0]?.name ?? '') : undefined;
    if (observation) chosen.add(observation);
    else {
      const message =
        matches.length === 0
          ? `Neither the file nor the cluster has a host "${reference}".`
          : `"${reference}" stands for ${nameList(matches)}.`;
      world.draft.problems.push({ code: 'unknown-host', message, next: `Name one of ${nameList(all)}.` });
    }
  }
  if (world.draft.problems.length === 0) planShrink(world, [...chosen], intent);
}
