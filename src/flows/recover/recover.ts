import type { Problem } from '../../base/errors.js';
import { findHosts } from '../../cluster/identity.js';
import { isNode } from '../../cluster/settings.js';
import { apiAccessOf } from '../../features/api-access/index.js';
import type { After, Planning } from '../../planning/builder.js';
import type { PlanInputs } from '../../planning/inputs.js';
import type { RecoverIntent } from '../../planning/intent.js';
import { controlPlanesOf, endpointOf, isEtcdMember, isJoined } from '../../planning/members.js';
import { nameList } from '../../planning/name-list.js';
import { foreignHosts } from '../../planning/safety/ownership.js';
import {
  quorumLoss,
  quorumLost,
  restoreUnfinished,
  unfinishedRestore,
  type QuorumLoss,
} from '../../planning/safety/recovery-state.js';
import { componentStep } from '../../planning/steps/component.js';
import { wakeSurvivor } from '../../procedures/recovery/etcd.js';
import { deleteLostNodes } from '../../procedures/recovery/nodes.js';
import { planApiStart, planMembers, restoreRecord, withoutEtcd } from '../phases/etcd-replace.js';
import { planEnd, resyncSteps, servingStep } from '../phases/settle.js';
import { EXTERNAL_ETCD } from '../restore/refusals.js';

const RECOVERY = 'recovery';
const named = (names: string[]): string => nameList(names.map((name) => ({ name })));

function resolve(planning: Planning, references: string[], known: string[]): string[] {
  const all = planning.hosts.map(({ host }) => host);
  // With no member running, one that has left the file cannot be told from a slip.
  const unknowable = planning.observed.etcd.members.length === 0;
  // A member that never started has no name, and its address may be that of a host in service.
  const unstarted = planning.observed.etcd.members.filter(({ name }) => !name).map(({ address }) => address);
  const names = references.flatMap((reference) => {
    if (known.includes(reference) || unstarted.includes(reference)) return reference;
    const [host, other] = findHosts(all, reference);
    if (host && !other) return host.name;
    if (unknowable && !host) return reference;
    const message = `"${reference}" is not one host of the file or of etcd.`;
    planning.builder.problems.push({
      code: 'unknown-host',
      message,
      next: `Name the lost ones among ${nameList(all)}.`,
    });
    return [];
  });
  return [...new Set([...known, ...names])].sort();
}

/** Only silence counts: a host that turns the login down, or whose etcd port is open, is alive. */
function stillAnswering({ observed }: PlanInputs, name: string): Problem | undefined {
  const { facts, problem } = observed.hosts.get(name) ?? {};
  const member = observed.etcd.members.find((each) => (each.name || each.address) === name);
  const sign =
    facts !== undefined
      ? 'over SSH'
      : problem && problem.code !== 'host-unreachable'
        ? `at its SSH port (${problem.message})`
        : member && member.health !== 'unknown' && "at etcd's port";
  if (!sign) return undefined;
  return {
    code: 'host-not-lost',
    host: name,
    message: `${name} is named as lost, and still answers ${sign}.`,
    next:
      facts && !facts.etcdData
        ? 'It has no etcd data, so leave it out of the command.'
        : 'Power it off, or leave it out of the command.',
  };
}

function checkNamed(planning: Planning, lost: string[], silent: string[]): void {
  const { builder } = planning;
  builder.problems.push(...foreignHosts(planning));
  builder.problems.push(...lost.flatMap((name) => stillAnswering(planning, name) ?? []));
  const unreachable = planning.hosts.filter(
    ({ host, problem }) => problem && host.roles.some((role) => role !== 'worker'),
  );
  const unnamed = [...new Set([...silent, ...unreachable.map(({ host }) => host.name)])].filter(
    (name) => !lost.includes(name),
  );
  if (unnamed.length === 0) return;
  builder.problems.push({
    code: 'host-not-named',
    message: `${named(unnamed)} cannot be asked, and may hold later writes than the survivors.`,
    next: `Bring it back. If it is gone for good, run kubewright etcd recover ${[...lost, ...unnamed].join(' ')}.`,
  });
}

/** A stopped member's database may be behind its log, so it runs before the survivors are compared. */
function wakeSteps({ builder, observed }: Planning, { survivors }: QuorumLoss): boolean {
  for (const name of survivors.filter((each) => !observed.etcd.applied?.has(each))) {
    builder.add(name, {
      name: 'wake-etcd',
      title: 'Start etcd',
      reason: 'only a running member can say how many writes it has',
      phase: 'etcd',
      run: (context) => wakeSurvivor(context, name),
    });
  }
  return builder.continueLater('The survivors are started first, and the recovery is planned afterwards.');
}

/** Should the lost hosts come back together, they would serve the old data, so no node may be sent to them. */
function fenceSteps(planning: Planning): After {
  const component = apiAccessOf(planning.settings).component?.(
    controlPlanesOf(planning).map(endpointOf),
    planning.settings,
  );
  if (!component) return [];
  return planning.machines
    .filter((machine) => isNode(machine) && isJoined(planning, machine))
    .map((machine) => componentStep(planning, machine, component, { after: [] }));
}

function planFrom(whole: Planning, survivor: string, lost: string[]): void {
  const planning = withoutEtcd(whole);
  const { builder, settings } = planning;
  const members =
    settings.etcd.mode === 'stacked'
      ? controlPlanesOf(planning)
      : planning.machines.filter(
          (machine) =>
            isEtcdMember(planning, machine) || machine.facts.restore?.peers.some(({ name }) => name === machine.name),
        );
  const restore = restoreRecord(whole, members, { id: RECOVERY, survivor, lost, rebuild: false });
  const fenced = fenceSteps(planning);
  const started = planApiStart(planning, restore, [...fenced, ...planMembers(planning, members, restore, survivor)]);
  resyncSteps(planning, [servingStep(planning, restore, started, (context) => deleteLostNodes(context, lost))]);
  planEnd(planning, restore);
  const { afterLoss = '' } = apiAccessOf(settings);
  builder.warnings.push(
    {
      code: 'etcd-data-replaced',
      message: `etcd goes on from the data of ${survivor}. Any write that reached only the lost members is gone for good.`,
      next: `Afterwards, replace the lost hosts or take them out of the file, and run kubewright apply. ${afterLoss}`.trim(),
    },
    ...planning.hosts.flatMap(({ host, problem }) => (problem && !lost.includes(host.name) ? problem : [])),
  );
}

function withoutLoss({ observed, running }: PlanInputs): Problem {
  if (!running)
    return {
      code: 'no-cluster',
      message: 'No control plane of the file answers with a cluster.',
      next: 'Run kubewright etcd restore FILE.',
    };
  return observed.etcd.health === 'healthy'
    ? {
        code: 'etcd-has-quorum',
        message: 'etcd has its quorum, so there is nothing to recover.',
        next: 'To drop a dead host, run kubewright remove --force.',
      }
    : {
        code: 'etcd-has-quorum',
        message: 'Enough members still have their data to make a quorum.',
        next: 'Run kubewright apply to start them.',
      };
}

export function planRecover(planning: Planning, { lost: references }: RecoverIntent): void {
  const { builder, observed } = planning;
  const begun = unfinishedRestore(planning);
  const loss = quorumLoss(planning);
  if (planning.settings.etcd.mode === 'external') {
    builder.problems.push(EXTERNAL_ETCD);
  } else if (begun?.phase === 'replacing') {
    const lost = resolve(planning, references, begun.lost);
    checkNamed(planning, lost, []);
    // Should the survivor have gone too, a member that already has its data stands in for it.
    const heir =
      planning.machine(begun.survivor ?? '') ??
      planning.machines.find(({ facts }) => facts.generation === begun.generation);
    if (begun.survivor === undefined) builder.problems.push(restoreUnfinished(begun));
    else if (!heir) builder.problems.push(quorumLost(planning, { survivors: [], silent: [begun.survivor] }));
    else if (builder.problems.length === 0) planFrom(planning, heir.name, lost);
  } else if (!loss && begun?.survivor !== undefined) {
    resyncSteps(planning, []);
    planEnd(planning, begun);
  } else if (!loss || loss.survivors.length === 0) {
    builder.problems.push(loss ? quorumLost(planning, loss) : withoutLoss(planning));
  } else {
    const lost = resolve(planning, references, []);
    checkNamed(planning, lost, loss.silent);
    if (builder.problems.length > 0 || wakeSteps(planning, loss)) return;
    const applied = (name: string): number => observed.etcd.applied?.get(name) ?? 0;
    planFrom(
      planning,
      loss.survivors.reduce((best, name) => (applied(name) > applied(best) ? name : best)),
      lost,
    );
  }
}
