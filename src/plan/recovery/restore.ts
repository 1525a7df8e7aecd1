import { DEDICATED_CA, type Backup } from '../../backup/format.js';
import type { Problem } from '../../base/errors.js';
import { hasRole, isNode } from '../../cluster/settings.js';
import { controlPlaneRecord } from '../../components/control-plane.js';
import type { Machine } from '../../components/machine.js';
import type { RestoreRecord } from '../../observe/records.js';
import { equipMember } from '../../procedures/dedicated-etcd.js';
import { found } from '../../procedures/join.js';
import { keysScript } from '../../procedures/prepare.js';
import { noteRestore, recordScript, seedScript, sendSnapshot } from '../../procedures/recovery/etcd.js';
import {
  abandonPods,
  deleteLostNodes,
  markAbsentNodes,
  restartWithNewAuthority,
} from '../../procedures/recovery/nodes.js';
import { planApply } from '../apply.js';
import type { After } from '../draft.js';
import { planHosts } from '../install.js';
import { planEtcdClient } from '../joins.js';
import { preflight } from '../preflight.js';
import { planBase, planEtcdSoftware } from '../prepare.js';
import { currentApiServers } from '../topology.js';
import { controlPlanesOf, etcdNewcomersOf, isEtcdMember, isJoined, newcomersOf, type World } from '../world.js';
import { differencesOf, planCatchUp, removedSince } from './differences.js';
import { endpointsAfter, partOf, planApiStart, planMembers, restoreRecord, withoutEtcd } from './replace.js';
import * as checks from './restore-checks.js';
import { planEnd, resyncSteps, servingStep } from './settle.js';
import { unfinishedRestore } from './state.js';

/** Gives new hosts of a dedicated etcd their certificates: from a member's CA, the backup's, or a new one. */
function equipNewcomers(world: World, prepared: Map<string, After>, backup: Backup): void {
  const [cert, key] = DEDICATED_CA.map((path) => backup.keys[path]);
  const saved = cert !== undefined && key !== undefined ? { cert, key } : undefined;
  let source = world.machines.find((machine) => isEtcdMember(world, machine))?.name;
  let first: After = [];
  for (const machine of etcdNewcomersOf(world)) {
    const from = source ?? saved;
    const id = world.draft.chain(machine.name, {
      name: 'etcd-certificate',
      title: 'Issue its etcd certificate',
      reason: 'not a member yet',
      phase: 'etcd',
      after: [...first, ...(prepared.get(machine.name) ?? [])],
      run: (context) => equipMember(context, machine, from),
    });
    if (source === undefined) [source, first] = [machine.name, [id]];
  }
}

function dataReplaced({ time = 'the snapshot' }: Backup): Problem {
  return {
    code: 'etcd-data-replaced',
    message: `Every change to the cluster's objects since ${time} is undone, and the API is away meanwhile.`,
    next: 'Afterwards, kubewright plan shows where the restored cluster differs from the file.',
  };
}

const etcdHostsOf = ({ machines }: World): Machine[] => machines.filter((machine) => hasRole(machine, 'etcd'));

/** The control planes are there: their data is replaced, and nothing else of them changes. */
function planInPlace(whole: World, backup: Backup): void {
  const isBlankControlPlane = (name: string): boolean => {
    const machine = whole.machine(name);
    return machine !== undefined && !hasRole(machine, 'etcd') && !isJoined(withoutEtcd(whole), machine);
  };
  const isCore = (name: string): boolean =>
    whole.observed.hosts.get(name)?.host.roles.some((role) => role !== 'worker') === true;
  const inLimit = (name: string): boolean => whole.inLimit(name) && isCore(name) && !isBlankControlPlane(name);
  const world = { ...withoutEtcd(whole), inLimit, limited: true };
  const { draft, settings } = world;
  preflight(world);
  draft.problems.push(...checks.runningMismatches(world, backup), ...checks.leftRunning(whole));
  if (draft.problems.length > 0) return;

  const members = settings.etcd.mode === 'stacked' ? controlPlanesOf(world) : etcdHostsOf(world);
  const lost = removedSince(whole, backup);
  const restore = restoreRecord(whole, members, { id: backup.id, file: backup.path, rebuild: false, lost });
  const prepared = etcdNewcomersOf(world).map((machine) => {
    const base = planBase(world, machine, currentApiServers(world));
    return [machine.name, planEtcdSoftware(world, machine, settings.versions.etcd, base)] as const;
  });
  equipNewcomers(world, new Map(prepared), backup);
  const started = planApiStart(world, restore, planMembers(world, members, restore, backup));
  const serving = servingStep(world, restore, started, async (context) => {
    await deleteLostNodes(context, lost);
    const staying = [...backup.nodes, ...settings.hosts.map(({ name }) => name)].filter((name) => !lost.includes(name));
    if (lost.length > 0) await abandonPods(context, staying);
  });
  planCatchUp(world, backup, resyncSteps(world, [serving]));
  planEnd(world, restore);
  draft.warnings.push(dataReplaced(backup), ...differencesOf(whole, backup, lost));
}

/** From here on an apply is refused, which would make an empty cluster with the backup's id. */
function noteStep({ draft }: World, { name, facts }: Machine, restore: RestoreRecord): void {
  if (facts.restore?.generation === restore.generation) return;
  const id = draft.add(name, {
    name: 'note-restore',
    title: 'Record that a restore has begun',
    reason: 'so that no other command builds on these hosts',
    phase: 'prepare',
    after: facts.record ? [] : [`${name}/claim`],
    run: (context) => noteRestore(context, name, restore),
  });
  draft.gather(name, [id]);
}

function initStep(world: World, founder: Machine, restore: RestoreRecord, backup: Backup): string {
  const { draft, settings, materials } = world;
  const etcdEndpoints = endpointsAfter(world, restore);
  const record = controlPlaneRecord(settings, { etcdEndpoints, keys: backup.record.keys, materials });
  const prepared = planHosts(world, record, founder);
  noteStep(world, founder, restore);
  const keys = Object.fromEntries(Object.entries(backup.keys).filter(([path]) => !DEDICATED_CA.includes(path)));
  let seed = recordScript(restore) + keysScript(keys);
  if (settings.etcd.mode === 'dedicated') {
    equipNewcomers(world, prepared, backup);
    const after = planMembers(world, etcdHostsOf(world), restore, backup);
    planEtcdClient(world, founder, { source: restore.peers[0]?.name, after });
  } else {
    const part = partOf(world, founder, restore);
    seed += seedScript(part);
    draft.chain(founder.name, {
      name: 'send-snapshot',
      title: 'Send the snapshot',
      reason: `from ${backup.path}`,
      phase: 'restore',
      after: draft.fetches(founder, [part.etcdutl]),
      run: (context) => sendSnapshot(context, part, backup),
    });
  }
  return draft.chain(founder.name, {
    name: 'init',
    title: 'Start the first control plane on the restored data',
    reason: 'no control plane is left',
    phase: 'control plane',
    run: (context) => found(context, founder, record, seed),
  });
}

/** No control plane is left: the first is made from the backup, and an ordinary apply adds the other hosts. */
function planRebuild(whole: World, backup: Backup): void {
  const world = withoutEtcd(whole);
  const { draft, machines, settings } = world;
  draft.problems.push(...checks.rebuildMismatches(world, backup), ...checks.leftRunning(whole));
  // The data fits either layout of etcd.
  preflight({ ...world, running: { ...backup.record, etcd: { ...backup.record.etcd, mode: settings.etcd.mode } } });
  const founder =
    machines.find(({ facts }) => facts.membership === 'founding' || (facts.restore?.rebuild && facts.controlPlane)) ??
    newcomersOf(world).find((machine) => hasRole(machine, 'control-plane'));
  if (!founder || draft.problems.length > 0) return;

  const members = settings.etcd.mode === 'stacked' ? [founder] : etcdHostsOf(world);
  const restore = restoreRecord(whole, members, { id: backup.id, file: backup.path, rebuild: true, lost: [] });
  const present = [founder, ...machines.filter((machine) => isJoined(world, machine))].map(({ name }) => name);
  const expected = settings.hosts.filter(isNode).map(({ name }) => name);
  const founded = initStep(world, founder, restore, backup);
  servingStep(
    world,
    { ...restore, peers: [...restore.peers, { name: founder.name, address: founder.nodeAddresses[0] }] },
    [founded],
    async (context) => {
      await markAbsentNodes(context, present);
      await abandonPods(context, expected);
      if (backup.clusterId === undefined) await restartWithNewAuthority(context, founder.name);
    },
  );
  draft.continues = true;
  draft.warnings.push(...differencesOf(world, backup, []));
  draft.warnings.push({
    code: 'plan-continues',
    message: 'The first control plane is restored first. How the other hosts join it is planned afterwards.',
  });
  if (machines.some((machine) => isEtcdMember(world, machine) && !machine.facts.restore))
    draft.warnings.push(dataReplaced(backup));
  if (backup.clusterId !== undefined) return;
  draft.warnings.push({
    code: 'new-authority',
    message: 'A bare snapshot holds no keys, so the cluster gets a new CA and service account key.',
    next: 'Afterwards, hand out new kubeconfigs and re-create long-lived service account tokens.',
  });
}

export function planRestore(world: World): void {
  const { draft, settings, materials } = world;
  const { backup } = materials;
  if (!backup || settings.etcd.mode === 'external') {
    draft.problems.push(checks.EXTERNAL_ETCD);
    return;
  }
  const unfinished = unfinishedRestore(world);
  const begun = unfinished?.id === backup.id ? unfinished : undefined;
  // A restore that is under way was checked when it began, and may since have made a new CA.
  const foreign = begun ? undefined : checks.foreignBackup(world, backup);
  if (foreign) {
    draft.problems.push(foreign);
  } else if (begun?.phase === 'settling' && begun.rebuild) {
    planApply(world, { action: 'apply', only: 'install' });
  } else if (begun?.phase === 'settling') {
    planCatchUp(world, backup, resyncSteps(world, []));
    planEnd(world, begun);
    draft.warnings.push({
      code: 'restore-unfinished',
      message: 'This data is in place already; only the last steps of its restore are left.',
    });
  } else if (begun?.rebuild === true || controlPlanesOf(withoutEtcd(world)).length === 0) {
    planRebuild(world, backup);
  } else {
    planInPlace(world, backup);
  }
}
