import { isSame } from '../base/digest.js';
import type { ControlPlaneRecord } from '../observe/records.js';
import { hasRole } from '../cluster/settings.js';
import { controlPlaneRecord } from '../components/control-plane.js';
import type { ClusterState } from '../observe/observed.js';
import { heldVersions } from './bundled-versions.js';
import { ClusterWide } from './cluster-wide.js';
import { ControlPlanes } from './control-plane.js';
import { fleetOf } from './fleet.js';
import type { ApplyIntent } from './intent.js';
import { planKeys } from './keys.js';
import { type Rollout } from './rollout.js';
import { downgrades, nameList, skewProblems } from './skew.js';
import { stagesOf } from './stages.js';
import { currentApiServers, etcdEndpoints } from './topology.js';
import { controlPlanesOf, newcomersOf, type World } from './world.js';

/** Where the cluster is to go, and the way there. */
export function rolloutOf(world: World, leaving: Set<string>): Rollout {
  const { settings, materials } = world;
  const fleet = fleetOf(world, leaving);
  const pick = (key: 'apiServer' | 'kubelet' | 'etcd'): string[] => fleet.flatMap((host) => host[key] ?? []);
  const { etcd, containerd } = settings.versions;
  const target = { kubernetes: settings.kubernetes.version, etcd, containerd };
  const runtimes = fleet.flatMap((host) => (host.changeable ? (host.containerd ?? []) : []));
  const { index } = materials.bundle ?? {};
  const stages = stagesOf({
    controlPlanes: pick('apiServer'),
    kubelets: pick('kubelet'),
    etcd: pick('etcd'),
    containerd: settings.preflight?.waive?.includes('containerd-path') ? [] : runtimes,
    target,
    via: settings.upgrade.via ?? [],
    held: { etcd: heldVersions(index, 'etcd'), containerd: heldVersions(index, 'containerd') },
  });
  const controlPlanes = new ControlPlanes(world);
  const live = controlPlanesOf(world);
  const keys = planKeys(
    settings.kubernetes.encryption,
    live.map((machine) => controlPlanes.recordOf(machine).keys),
  );
  // A key that a rollback would take away again is confirmed before anything is written with it.
  keys.spreads ||= live.some(
    ({ facts }) => (facts.confirmedControlPlane?.keys ?? keys.final).length < keys.final.length,
  );
  const record = controlPlaneRecord(settings, {
    etcdEndpoints: etcdEndpoints(world, leaving),
    keys: keys.final,
    materials,
  });
  return { world, fleet, stages, record, keys, controlPlanes, wide: new ClusterWide(world) };
}

export function checkRollout({ world, fleet, stages, record, keys }: Rollout, { only }: ApplyIntent): void {
  const { draft } = world;
  const { version } = record.kubernetes;
  const backwards = downgrades(fleet, { kubernetes: version, etcd: record.versions.etcd }).map((problem) => ({
    ...world.cluster.locate(['kubernetes', 'version']),
    ...problem,
  }));
  draft.problems.push(...(backwards.length > 0 ? backwards : skewProblems(fleet, stages)));
  if (backwards.length > 0) return;
  const behind = fleet.filter(
    ({ apiServer, kubelet }) => (apiServer ?? version) !== version || (kubelet ?? version) !== version,
  );
  const staysBehind = behind.filter(({ apiServer, changeable }) => !changeable && (apiServer ?? version) !== version);
  if (
    (only === 'install' && behind.some(({ changeable }) => changeable)) ||
    (newcomersOf(world).length > 0 && staysBehind.length > 0)
  ) {
    const message = `The file asks for Kubernetes ${version}, which ${nameList(only === 'install' ? behind : staysBehind)} does not run, and this run may not upgrade it.`;
    draft.problems.push({
      code: 'version-skew',
      message,
      next: 'Upgrade the control planes first and then add hosts, or set the version that the cluster runs.',
    });
  }
  const changesKeys =
    keys.spreads ||
    controlPlanesOf(world).some(
      ({ name, facts }) => world.inLimit(name) && facts.controlPlane?.keys[0]?.name !== keys.final[0]?.name,
    );
  const changeable = new Set(
    controlPlanesOf(world)
      .filter(({ name }) => world.inLimit(name))
      .map(({ name }) => name),
  );
  const leftOut = currentApiServers(world).filter(
    ({ name }) => !changeable.has(name) && !newcomersOf(world).some((machine) => machine.name === name),
  );
  if (changesKeys && changeable.size > 0 && leftOut.length > 0) {
    const message = `An encryption key must reach every API server, and ${nameList(leftOut)} is outside the limit or down.`;
    draft.problems.push({
      code: 'encryption-needs-all',
      message,
      next: 'Run apply for all control planes, once they all answer.',
    });
  }
}

/** A joining control plane takes the settings stored in the cluster, which change only when all the others have. */
export function recordForNewcomers(rollout: Rollout, cluster: ClusterState): ControlPlaneRecord {
  const { world } = rollout;
  const reachesAll = controlPlanesOf(world).every(({ name }) => world.inLimit(name));
  const record = reachesAll ? rollout.record : (cluster.uploaded ?? rollout.record);
  const essentials = ({ keys, kubernetes }: ControlPlaneRecord): unknown => [keys, kubernetes.version];
  const outdated =
    !reachesAll &&
    controlPlanesOf(world).some(({ facts }) => !isSame(essentials(facts.controlPlane ?? record), essentials(record)));
  if (outdated && newcomersOf(world).some((machine) => hasRole(machine, 'control-plane'))) {
    const message =
      'A change of version or encryption key is unfinished, so a new control plane would not match the others.';
    world.draft.problems.push({
      code: 'encryption-needs-all',
      message,
      next: 'Run apply for all control planes first.',
    });
  }
  return record;
}
