import { isSame } from '../../base/digest.js';
import { hasRole } from '../../cluster/settings.js';
import { controlPlaneRecord } from '../../components/control-plane.js';
import type { ClusterState } from '../../observe/observed.js';
import type { ControlPlaneRecord } from '../../observe/records.js';
import type { Planning } from '../../planning/builder.js';
import { fleetOf } from '../../planning/fleet.js';
import type { ApplyIntent } from '../../planning/intent.js';
import { controlPlanesOf, joiningHostsOf } from '../../planning/members.js';
import { nameList } from '../../planning/name-list.js';
import { planKeys } from '../../planning/safety/encryption-keys.js';
import { downgrades, skewProblems } from '../../planning/safety/skew.js';
import { currentApiServers, etcdEndpoints } from '../../planning/topology.js';
import { stagesOf } from '../../planning/upgrade-path.js';
import { ClusterWide } from '../phases/cluster-wide.js';
import { ControlPlanes } from '../phases/control-plane.js';
import type { Rollout } from './rollout-state.js';

/** Where the cluster is to go, and the way there. */
export function rolloutOf(planning: Planning, leaving: Set<string>): Rollout {
  const { settings, localFiles, stock } = planning;
  const fleet = fleetOf(planning, leaving);
  const pick = (key: 'apiServer' | 'kubelet' | 'etcd'): string[] => fleet.flatMap((host) => host[key] ?? []);
  const { etcd, containerd } = settings.versions;
  const target = { kubernetes: settings.kubernetes.version, etcd, containerd };
  const runtimes = fleet.flatMap((host) => (host.changeable ? (host.containerd ?? []) : []));
  const stages = stagesOf({
    controlPlanes: pick('apiServer'),
    kubelets: pick('kubelet'),
    etcd: pick('etcd'),
    containerd: settings.preflight?.waive?.includes('containerd-path') ? [] : runtimes,
    target,
    via: settings.upgrade.via ?? [],
    held: stock && { etcd: stock.versionsOf('etcd'), containerd: stock.versionsOf('containerd') },
  });
  const controlPlanes = new ControlPlanes(planning);
  const live = controlPlanesOf(planning);
  const keys = planKeys(
    settings.kubernetes.encryption,
    live.map((machine) => controlPlanes.recordOf(machine).keys),
  );
  // A key that a rollback would take away again is confirmed before anything is written with it.
  keys.spreads ||= live.some(
    ({ facts }) => (facts.confirmedControlPlane?.keys ?? keys.final).length < keys.final.length,
  );
  const record = controlPlaneRecord(settings, {
    etcdEndpoints: etcdEndpoints(planning, leaving),
    keys: keys.final,
    localFiles,
  });
  return { planning, fleet, stages, record, keys, controlPlanes, wide: new ClusterWide(planning) };
}

export function checkRollout({ planning, fleet, stages, record, keys }: Rollout, { only }: ApplyIntent): void {
  const { builder } = planning;
  const { version } = record.kubernetes;
  const backwards = downgrades(fleet, { kubernetes: version, etcd: record.versions.etcd }).map((problem) => ({
    ...planning.cluster.locate(['kubernetes', 'version']),
    ...problem,
  }));
  builder.problems.push(...(backwards.length > 0 ? backwards : skewProblems(fleet, stages)));
  if (backwards.length > 0) return;
  const behind = fleet.filter(
    ({ apiServer, kubelet }) => (apiServer ?? version) !== version || (kubelet ?? version) !== version,
  );
  const staysBehind = behind.filter(({ apiServer, changeable }) => !changeable && (apiServer ?? version) !== version);
  if (
    (only === 'install' && behind.some(({ changeable }) => changeable)) ||
    (joiningHostsOf(planning).length > 0 && staysBehind.length > 0)
  ) {
    const message = `The file asks for Kubernetes ${version}, which ${nameList(only === 'install' ? behind : staysBehind)} does not run, and this run may not upgrade it.`;
    builder.problems.push({
      code: 'version-skew',
      message,
      next: 'Upgrade the control planes first and then add hosts, or set the version that the cluster runs.',
    });
  }
  const changesKeys =
    keys.spreads ||
    controlPlanesOf(planning).some(
      ({ name, facts }) => planning.inLimit(name) && facts.controlPlane?.keys[0]?.name !== keys.final[0]?.name,
    );
  const changeable = new Set(
    controlPlanesOf(planning)
      .filter(({ name }) => planning.inLimit(name))
      .map(({ name }) => name),
  );
  const leftOut = currentApiServers(planning).filter(
    ({ name }) => !changeable.has(name) && !joiningHostsOf(planning).some((machine) => machine.name === name),
  );
  if (changesKeys && changeable.size > 0 && leftOut.length > 0) {
    const message = `An encryption key must reach every API server, and ${nameList(leftOut)} is outside the limit or down.`;
    builder.problems.push({
      code: 'encryption-needs-all',
      message,
      next: 'Run apply for all control planes, once they all answer.',
    });
  }
}

/** A joining control plane takes the settings stored in the cluster, which change only when all the others have. */
export function recordForJoiningHosts(rollout: Rollout, cluster: ClusterState): ControlPlaneRecord {
  const { planning } = rollout;
  const reachesAll = controlPlanesOf(planning).every(({ name }) => planning.inLimit(name));
  const record = reachesAll ? rollout.record : (cluster.uploaded ?? rollout.record);
  const essentials = ({ keys, kubernetes }: ControlPlaneRecord): unknown => [keys, kubernetes.version];
  const outdated =
    !reachesAll &&
    controlPlanesOf(planning).some(
      ({ facts }) => !isSame(essentials(facts.controlPlane ?? record), essentials(record)),
    );
  if (outdated && joiningHostsOf(planning).some((machine) => hasRole(machine, 'control-plane'))) {
    const message =
      'A change of version or encryption key is unfinished, so a new control plane would not match the others.';
    planning.builder.problems.push({
      code: 'encryption-needs-all',
      message,
      next: 'Run apply for all control planes first.',
    });
  }
  return record;
}
