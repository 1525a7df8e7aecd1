import { isSame } from '../../base/digest.js';
import { BIN } from '../../components/component.js';
import { artifactFor, type Machine } from '../../components/machine.js';
import { etcdUrl } from '../../observe/observe.js';
import { RECORD_FORMAT, type RestoreRecord } from '../../observe/records.js';
import { issueEtcdClient } from '../../procedures/dedicated-etcd.js';
import * as etcd from '../../procedures/recovery/etcd.js';
import { ControlPlanes } from '../control-plane.js';
import type { After } from '../draft.js';
import { installedVersion } from '../node-update.js';
import { controlPlanesOf, placeOfMachine, type World } from '../world.js';
import { unfinishedRestore } from './state.js';

const PHASE = 'restore';
/** Faster than any etcd writes, so that each restore ends above every revision that a client can have seen. */
const REVISIONS_PER_SECOND = 10_000;
const EPOCH_SECONDS = 1_700_000_000;

/** The world as it is once etcd has been stopped: no member is needed, and no host has lost its place. */
export function withoutEtcd(world: World): World {
  return { ...world, observed: { ...world.observed, etcd: { health: 'unknown', members: [], routes: [] } } };
}

type Aim = Pick<RestoreRecord, 'id' | 'rebuild' | 'lost' | 'survivor' | 'file'>;

/** Carries an unfinished restore of the same data on, so that all members are built alike. */
export function restoreRecord(world: World, members: Machine[], aim: Aim): RestoreRecord {
  const peers = members.map(placeOfMachine).sort((left, right) => (left.name < right.name ? -1 : 1));
  const begun = unfinishedRestore(world);
  const isAlike = begun?.id === aim.id && begun.survivor === aim.survivor && isSame(begun.peers, peers);
  if (begun?.phase === 'replacing' && isAlike) return { ...begun, ...aim };
  const seen = world.machines.map(({ facts }) => Math.max(facts.generation, facts.restore?.generation ?? 0));
  const generation = Math.max(Math.floor(world.observed.time / 1000), Math.max(0, ...new Set(seen)) + 1);
  const revision = Math.max(0, generation - EPOCH_SECONDS) * REVISIONS_PER_SECOND;
  return { format: RECORD_FORMAT, phase: 'replacing', generation, revision, peers, ...aim };
}

export function partOf(world: World, machine: Machine, restore: RestoreRecord): etcd.Part {
  const { installed, controlPlane } = machine.facts;
  const stacked = controlPlane?.etcd.mode === 'stacked' ? controlPlane.versions.etcd : undefined;
  const version = installedVersion(installed, 'etcd') ?? stacked ?? world.settings.versions.etcd;
  return {
    machine,
    restore,
    etcdutl: { artifact: artifactFor(machine, 'etcd', version), file: 'etcdutl', directory: BIN },
  };
}

function buildSteps(world: World, parts: etcd.Part[], origin: etcd.Origin, after: After): After {
  return parts.map((part) =>
    world.draft.chain(part.machine.name, {
      name: 'unpack',
      title: 'Build the new etcd data beside the old',
      reason: `from ${typeof origin === 'string' ? `the data of ${origin}` : origin.path}`,
      phase: PHASE,
      after: [...after, ...world.draft.fetches(part.machine, [part.etcdutl])],
      run: (context) => etcd.buildMember(context, part, origin),
    }),
  );
}

function stopSteps({ draft, machines }: World, restore: RestoreRecord, after: After): After {
  const stopped = machines
    .filter(({ facts }) => facts.controlPlane && facts.membership !== 'none')
    .map(({ name }) =>
      draft.chain(name, {
        name: 'stop-api',
        title: 'Stop the API server and the controllers',
        reason: 'nothing may use etcd while its data is replaced',
        phase: PHASE,
        restarts: ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'],
        after,
        run: (context) => etcd.stopApiServer(context, name, restore),
      }),
    );
  return [...after, ...stopped];
}

/** A snapshot is unpacked on every member before anything stops. A survivor's database can be read only once it has. */
function readySteps(world: World, parts: etcd.Part[], origin: etcd.Origin, restore: RestoreRecord): After {
  if (typeof origin !== 'string') return stopSteps(world, restore, buildSteps(world, parts, origin, []));
  const fetched = parts.flatMap(({ machine, etcdutl }) => world.draft.fetches(machine, [etcdutl]));
  const stopped = stopSteps(world, restore, fetched);
  const copied = parts
    .filter(({ machine }) => machine.name === origin)
    .map((part) =>
      world.draft.chain(origin, {
        name: 'copy-data',
        title: 'Stop etcd and copy its data',
        reason: 'it has applied the most writes',
        phase: PHASE,
        after: stopped,
        run: (context) => etcd.copySurvivor(context, part),
      }),
    );
  return buildSteps(world, parts, origin, [...stopped, ...copied]);
}

/** Gives all members the same new data, and starts them as a new etcd cluster, which no old member can join. */
export function planMembers(world: World, members: Machine[], restore: RestoreRecord, origin: etcd.Origin): After {
  const { draft } = world;
  const parts = members
    .filter(({ facts }) => facts.generation !== restore.generation)
    .map((machine) => partOf(world, machine, restore));
  const ready = parts.length > 0 ? readySteps(world, parts, origin, restore) : [];
  const swapped = parts.map((part) =>
    draft.chain(part.machine.name, {
      name: 'swap-data',
      title: 'Put the new etcd data in place',
      reason: part.machine.facts.etcdData ? 'the present data is kept aside' : 'the host has none',
      phase: PHASE,
      restarts: ['etcd'],
      after: ready,
      run: (context) => etcd.swapMember(context, part),
    }),
  );
  return members.map(({ name }) =>
    draft.chain(name, {
      name: 'start-etcd',
      title: 'Start etcd',
      reason: 'every member has the new data',
      phase: PHASE,
      after: swapped,
      run: (context) => etcd.startMember(context, name),
    }),
  );
}

/** Where API servers find a dedicated etcd after the restore. */
export function endpointsAfter({ settings }: World, { peers }: RestoreRecord): string[] {
  return settings.etcd.mode === 'dedicated' ? peers.map(({ address }) => etcdUrl(address)).sort() : [];
}

/** Starts the control planes that the cluster has, with their own settings. */
export function planApiStart(world: World, restore: RestoreRecord, after: After): After {
  const controlPlanes = new ControlPlanes(world);
  const endpoints = endpointsAfter(world, restore);
  const signer = restore.peers[0]?.name ?? '';
  return controlPlanesOf(world).map((machine) => {
    const { name } = machine;
    const record = controlPlanes.recordOf(machine);
    if (endpoints.length > 0) {
      world.draft.chain(name, {
        name: 'etcd-client',
        title: 'Issue its certificate for etcd',
        reason: 'etcd may have a new CA',
        phase: PHASE,
        after,
        run: (context) => issueEtcdClient(context, name, signer),
      });
    }
    const options = { name: 'start-api', after, ailment: 'etcd has its new data' };
    return controlPlanes.roll(machine, { ...record, etcd: { ...record.etcd, endpoints } }, options);
  });
}
