import { isSame } from '../../base/digest.js';
import { BIN } from '../../components/component.js';
import { artifactFor, type Machine } from '../../components/machine.js';
import { etcdUrl } from '../../observe/observe.js';
import { RECORD_FORMAT, type RestoreRecord } from '../../observe/records.js';
import type { After, Planning } from '../../planning/builder.js';
import type { PlanInputs } from '../../planning/inputs.js';
import { installedVersion } from '../../planning/installed.js';
import { controlPlanesOf, endpointOf } from '../../planning/members.js';
import { unfinishedRestore } from '../../planning/safety/recovery-state.js';
import { issueEtcdClient } from '../../procedures/dedicated-etcd.js';
import * as etcd from '../../procedures/recovery/etcd.js';
import { ControlPlanes } from './control-plane.js';

const PHASE = 'restore';
/** Faster than any etcd writes, so that each restore ends above every revision that a client can have seen. */
const REVISIONS_PER_SECOND = 10_000;
const EPOCH_SECONDS = 1_700_000_000;

/** The inputs as they are once etcd has been stopped: no member is needed, and no host has lost its place. */
export function withoutEtcd<Inputs extends PlanInputs>(inputs: Inputs): Inputs {
  return { ...inputs, observed: { ...inputs.observed, etcd: { health: 'unknown', members: [], routes: [] } } };
}

type Aim = Pick<RestoreRecord, 'id' | 'rebuild' | 'lost' | 'survivor' | 'file'>;

/** Carries an unfinished restore of the same data on, so that all members are built alike. */
export function restoreRecord(inputs: PlanInputs, members: Machine[], aim: Aim): RestoreRecord {
  const peers = members.map(endpointOf).sort((left, right) => (left.name < right.name ? -1 : 1));
  const begun = unfinishedRestore(inputs);
  const isAlike = begun?.id === aim.id && begun.survivor === aim.survivor && isSame(begun.peers, peers);
  if (begun?.phase === 'replacing' && isAlike) return { ...begun, ...aim };
  const seen = inputs.machines.map(({ facts }) => Math.max(facts.generation, facts.restore?.generation ?? 0));
  const generation = Math.max(Math.floor(inputs.observed.time / 1000), Math.max(0, ...new Set(seen)) + 1);
  const revision = Math.max(0, generation - EPOCH_SECONDS) * REVISIONS_PER_SECOND;
  return { format: RECORD_FORMAT, phase: 'replacing', generation, revision, peers, ...aim };
}

export function partOf(inputs: PlanInputs, machine: Machine, restore: RestoreRecord): etcd.Part {
  const { installed, controlPlane } = machine.facts;
  const stacked = controlPlane?.etcd.mode === 'stacked' ? controlPlane.versions.etcd : undefined;
  const version = installedVersion(installed, 'etcd') ?? stacked ?? inputs.settings.versions.etcd;
  return {
    machine,
    restore,
    etcdutl: { artifact: artifactFor(machine, 'etcd', version), file: 'etcdutl', directory: BIN },
  };
}

function buildSteps(planning: Planning, parts: etcd.Part[], origin: etcd.Origin, after: After): After {
  return parts.map((part) =>
    planning.builder.chain(part.machine.name, {
      name: 'unpack',
      title: 'Build the new etcd data beside the old',
      reason: `from ${typeof origin === 'string' ? `the data of ${origin}` : origin.path}`,
      phase: PHASE,
      after: [...after, ...planning.builder.fetches(part.machine, [part.etcdutl])],
      run: (context) => etcd.buildMember(context, part, origin),
    }),
  );
}

function stopSteps({ builder, machines }: Planning, restore: RestoreRecord, after: After): After {
  const stopped = machines
    .filter(({ facts }) => facts.controlPlane && facts.membership !== 'none')
    .map(({ name }) =>
      builder.chain(name, {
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
function readySteps(planning: Planning, parts: etcd.Part[], origin: etcd.Origin, restore: RestoreRecord): After {
  if (typeof origin !== 'string') return stopSteps(planning, restore, buildSteps(planning, parts, origin, []));
  const fetched = parts.flatMap(({ machine, etcdutl }) => planning.builder.fetches(machine, [etcdutl]));
  const stopped = stopSteps(planning, restore, fetched);
  const copied = parts
    .filter(({ machine }) => machine.name === origin)
    .map((part) =>
      planning.builder.chain(origin, {
        name: 'copy-data',
        title: 'Stop etcd and copy its data',
        reason: 'it has applied the most writes',
        phase: PHASE,
        after: stopped,
        run: (context) => etcd.copySurvivor(context, part),
      }),
    );
  return buildSteps(planning, parts, origin, [...stopped, ...copied]);
}

/** Gives all members the same new data, and starts them as a new etcd cluster, which no old member can join. */
export function planMembers(
  planning: Planning,
  members: Machine[],
  restore: RestoreRecord,
  origin: etcd.Origin,
): After {
  const { builder } = planning;
  const parts = members
    .filter(({ facts }) => facts.generation !== restore.generation)
    .map((machine) => partOf(planning, machine, restore));
  const ready = parts.length > 0 ? readySteps(planning, parts, origin, restore) : [];
  const swapped = parts.map((part) =>
    builder.chain(part.machine.name, {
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
    builder.chain(name, {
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
export function endpointsAfter({ settings }: PlanInputs, { peers }: RestoreRecord): string[] {
  return settings.etcd.mode === 'dedicated' ? peers.map(({ address }) => etcdUrl(address)).sort() : [];
}

/** Starts the control planes that the cluster has, with their own settings. */
export function planApiStart(planning: Planning, restore: RestoreRecord, after: After): After {
  const controlPlanes = new ControlPlanes(planning);
  const endpoints = endpointsAfter(planning, restore);
  const signer = restore.peers[0]?.name ?? '';
  return controlPlanesOf(planning).map((machine) => {
    const { name } = machine;
    const record = controlPlanes.recordOf(machine);
    if (endpoints.length > 0) {
      planning.builder.chain(name, {
        name: 'etcd-client',
        title: 'Issue its certificate for etcd',
        reason: 'etcd may have a new CA',
        phase: PHASE,
        after,
        run: (context) => issueEtcdClient(context, name, signer),
      });
    }
    const options = { name: 'start-api', after, unhealthyReason: 'etcd has its new data' };
    return controlPlanes.roll(machine, { ...record, etcd: { ...record.etcd, endpoints } }, options);
  });
}
