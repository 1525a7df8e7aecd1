import { isSame } from '../base/digest.js';
import type { ControlPlaneRecord } from '../observe/records.js';
import { hasRole } from '../cluster/settings.js';
import { controlPlaneRecord } from '../components/control-plane.js';
import { holdsEtcd } from '../components/os.js';
import type { ClusterState, EtcdMember } from '../observe/observed.js';
import { awaitDns } from '../procedures/core-addons.js';
import { revokeTokens } from '../procedures/tokens.js';
import { planRouting } from './calico-routing.js';
import { ClusterWide } from './cluster-wide.js';
import { ControlPlanes } from './control-plane.js';
import type { After } from './draft.js';
import { planFinish } from './finish.js';
import { fleetOf } from './fleet.js';
import { planHosts } from './install.js';
import type { ApplyIntent } from './intent.js';
import { planEtcdJoins, planJoins, planReplacements } from './joins.js';
import { planKeys } from './keys.js';
import {
  checkRemoval,
  departingMember,
  leavingNodes,
  planDepartures,
  planProxyUpdates,
  type Departure,
  type Removal,
} from './remove.js';
import { planRollout, speakerOf, type Rollout } from './rollout.js';
import { downgrades, nameList, skewProblems } from './skew.js';
import { stagesOf } from './stages.js';
import { currentApiServers, etcdEndpoints, plannedApiServers } from './topology.js';
import { controlPlanesOf, etcdNewcomersOf, newcomersOf, type World } from './world.js';

/** What the cluster has and the file does not. Without --prune it is only reported. */
function removalOf(world: World, { prune }: ApplyIntent): Removal {
  const lostRole = world.hosts.filter(
    ({ host, stray, facts }) =>
      !stray && world.inLimit(host.name) && !hasRole(host, 'etcd') && facts?.installed.components.etcd,
  );
  const surplus: Departure[] = [
    ...world.hosts.filter(({ stray }) => stray).map((observation) => ({ observation })),
    ...lostRole.map((observation) => ({ observation, etcdOnly: true })),
  ];
  // A limit names hosts of the file, so a limited run takes out no host that is missing from it.
  const departures = prune ? surplus.filter(({ etcdOnly }) => etcdOnly ?? !world.limited) : [];
  const leaving = new Set(departures);
  for (const {
    observation: { host },
    etcdOnly,
  } of surplus.filter((each) => !leaving.has(each))) {
    const message = etcdOnly
      ? `${host.name} is an etcd member, and the file no longer gives it that role.`
      : `${host.name} is in the cluster and not in the file.`;
    world.draft.warnings.push({
      code: 'not-in-file',
      host: host.name,
      message,
      next: 'To take it out, run apply --prune without a limit.',
    });
  }
  const joiners = [...new Set([...newcomersOf(world), ...etcdNewcomersOf(world)])].filter((machine) =>
    holdsEtcd(machine, world.settings),
  );
  const joining = joiners.map(({ name, nodeAddresses: [address] }): EtcdMember => ({
    id: `new ${name}`,
    name,
    address,
    learner: false,
    health: 'healthy',
    leader: false,
  }));
  return {
    departures,
    force: false,
    apiServers: plannedApiServers(world),
    joining,
    informed: world.machines.filter(({ name }) => world.inLimit(name)),
  };
}

function rolloutOf(world: World, leaving: Set<string>): Rollout {
  const { settings, materials } = world;
  const fleet = fleetOf(world, leaving);
  const pick = (key: 'apiServer' | 'kubelet' | 'etcd'): string[] => fleet.flatMap((host) => host[key] ?? []);
  const target = { kubernetes: settings.kubernetes.version, etcd: settings.versions.etcd };
  const stages = stagesOf({
    controlPlanes: pick('apiServer'),
    kubelets: pick('kubelet'),
    etcd: pick('etcd'),
    target,
    via: settings.upgrade.via ?? [],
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

function checkRollout({ world, fleet, stages, record, keys }: Rollout, { only }: ApplyIntent): void {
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

/** What is left once hosts and settings match: DNS, the Secrets' key, and tokens that a crash left. */
function planLast(rollout: Rollout, cluster: ClusterState, after: After): void {
  const { world, wide } = rollout;
  const speaker = speakerOf(rollout);
  if (!speaker) return;
  const dns = wide.dnsStep(speaker, after);
  if (dns === undefined && cluster.dns?.available === 0 && world.settings.network.plugin !== 'none') {
    world.draft.add(null, {
      name: 'dns-ready',
      title: 'Wait until DNS answers',
      reason: 'no CoreDNS pod is ready',
      phase: 'ready',
      after,
      run: (context) => awaitDns(context, speaker.machine.name),
    });
  }
  wide.secretsStep(speaker.record, after);
}

/** Makes a running cluster match the file: replaces, upgrades, reconfigures, grows and shrinks, in that order. */
export function planConvergence(world: World, intent: ApplyIntent, cluster: ClusterState): void {
  const { draft, observed } = world;
  const removal = removalOf(world, intent);
  const rollout = rolloutOf(world, new Set(removal.departures.map(({ observation }) => observation.host.name)));
  if (removal.departures.length > 0) checkRemoval(world, removal);
  checkRollout(rollout, intent);
  if (draft.problems.length > 0) return;

  const { tokens } = cluster;
  const revoked =
    tokens.length === 0
      ? undefined
      : draft.add(null, {
          name: 'revoke-tokens',
          title: 'Revoke join tokens',
          reason: 'an earlier run left them',
          phase: 'cluster',
          run: (context) => revokeTokens(context, tokens),
        });
  // A joining control plane takes the settings stored in the cluster, which change only when all the others have.
  const reachesAll = controlPlanesOf(world).every(({ name }) => world.inLimit(name));
  const record = reachesAll ? rollout.record : (cluster.uploaded ?? rollout.record);
  const essentials = ({ keys, kubernetes }: ControlPlaneRecord): unknown => [keys, kubernetes.version];
  const outdated =
    !reachesAll &&
    controlPlanesOf(world).some(({ facts }) => !isSame(essentials(facts.controlPlane ?? record), essentials(record)));
  if (outdated && newcomersOf(world).some((machine) => hasRole(machine, 'control-plane'))) {
    const message =
      'A change of version or encryption key is unfinished, so a new control plane would not match the others.';
    draft.problems.push({ code: 'encryption-needs-all', message, next: 'Run apply for all control planes first.' });
  }
  const prepared = planHosts(world, record);
  // Members that are down stand in the way of new ones, so they leave first.
  const early = removal.departures.filter(
    ({ observation }) => (departingMember(world, observation)?.health ?? 'healthy') !== 'healthy',
  );
  const cleared = planReplacements(
    world,
    early.flatMap(({ observation }) => departingMember(world, observation) ?? []),
    planDepartures(world, early, []),
  );
  const etcd = planEtcdJoins(world, prepared, cleared);
  const network = rollout.wide.networkStep([]);
  const rolled = planRollout(rollout, [...etcd.after, network, revoked]);

  const machines = newcomersOf(world);
  const source =
    controlPlanesOf(world).find(({ name }) => observed.hosts.get(name)?.api?.health === 'healthy')?.name ?? '';
  planJoins(world, { machines, source, record, etcd, after: rolled });
  const routed = [...rolled, ...planRouting(world, rollout.wide.calico.planned, leavingNodes(removal), rolled)];
  const ready = planFinish(world, routed);
  const settled = [...routed, ...ready.values()];
  rollout.wide.calico.controllersStep(settled);
  planLast(rollout, cluster, settled);
  const proxied = removal.departures.length > 0 ? removal.informed.flatMap(({ name }) => draft.tail(name)) : [];
  const speaking = draft.steps.filter(({ host }) => host === null).map(({ id }) => id);
  planProxyUpdates(
    world,
    removal,
    planDepartures(
      world,
      removal.departures.filter((departure) => !early.includes(departure)),
      [...settled, ...proxied, ...speaking],
    ),
  );
}
