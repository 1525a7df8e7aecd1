import type { Problem } from '../../base/errors.js';
import { findHosts } from '../../cluster/identity.js';
import { isNode } from '../../cluster/settings.js';
import { apiProxyComponent } from '../../components/api-proxy.js';
import { wakeSurvivor } from '../../procedures/recovery/etcd.js';
import { deleteLostNodes } from '../../procedures/recovery/nodes.js';
import type { After } from '../draft.js';
import type { RecoverIntent } from '../intent.js';
import { foreignHosts } from '../ownership.js';
import { componentStep } from '../prepare.js';
import { nameList } from '../skew.js';
import { controlPlanesOf, isEtcdMember, isJoined, placeOfMachine, type World } from '../world.js';
import { planApiStart, planMembers, restoreRecord, withoutEtcd } from './replace.js';
import { EXTERNAL_ETCD } from './restore-checks.js';
import { planEnd, resyncSteps, servingStep } from './settle.js';
import { quorumLoss, quorumLost, restoreUnfinished, unfinishedRestore, type Loss } from './state.js';

const RECOVERY = 'recovery';
const named = (names: string[]): string => nameList(names.map((name) => ({ name })));

function resolve(world: World, references: string[], known: string[]): string[] {
  const all = world.hosts.map(({ host }) => host);
  // With no member running, one that has left the file cannot be told from a slip.
  const unknowable = world.observed.etcd.members.length === 0;
  const names = references.flatMap((reference) => {
    const [host, other] = findHosts(all, reference);
    if (host && !other) return host.name;
    if (known.includes(reference) || (unknowable && !host)) return reference;
    const message = `"${reference}" is not one host of the file or of etcd.`;
    world.draft.problems.push({ code: 'unknown-host', message, next: `Name the lost ones among ${nameList(all)}.` });
    return [];
  });
  return [...new Set([...known, ...names])].sort();
}

/** Only silence counts: a host that turns the login down, or whose etcd port is open, is alive. */
function stillAnswering({ observed }: World, name: string): Problem | undefined {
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

function checkNamed(world: World, lost: string[], silent: string[]): void {
  const { draft } = world;
  draft.problems.push(...foreignHosts(world));
  draft.problems.push(...lost.flatMap((name) => stillAnswering(world, name) ?? []));
  const unreachable = world.hosts.filter(
    ({ host, problem }) => problem && host.roles.some((role) => role !== 'worker'),
  );
  const unnamed = [...new Set([...silent, ...unreachable.map(({ host }) => host.name)])].filter(
    (name) => !lost.includes(name),
  );
  if (unnamed.length === 0) return;
  draft.problems.push({
    code: 'host-not-named',
    message: `${named(unnamed)} cannot be asked, and may hold later writes than the survivors.`,
    next: `Bring it back. If it is gone for good, run kubewright etcd recover ${[...lost, ...unnamed].join(' ')}.`,
  });
}

/** A stopped member's database may be behind its log, so it runs before the survivors are compared. */
function wakeSteps({ draft, observed }: World, { survivors }: Loss): boolean {
  for (const name of survivors.filter((each) => !observed.etcd.applied?.has(each))) {
    draft.add(name, {
      name: 'wake-etcd',
      title: 'Start etcd',
      reason: 'only a running member can say how many writes it has',
      phase: 'etcd',
      run: (context) => wakeSurvivor(context, name),
    });
    draft.continues = true;
  }
  if (draft.continues)
    draft.warnings.push({
      code: 'plan-continues',
      message: 'The survivors are started first, and the recovery is planned afterwards.',
    });
  return draft.continues;
}

/** Should the lost hosts come back together, they would serve the old data, so no node may be sent to them. */
function fenceSteps(world: World): After {
  const component = apiProxyComponent(controlPlanesOf(world).map(placeOfMachine));
  if (world.settings.kubernetes.endpoint !== undefined) return [];
  return world.machines
    .filter((machine) => isNode(machine) && isJoined(world, machine))
    .map((machine) => componentStep(world, machine, component, { after: [] }));
}

function planFrom(whole: World, survivor: string, lost: string[]): void {
  const world = withoutEtcd(whole);
  const { draft, settings } = world;
  const members =
    settings.etcd.mode === 'stacked'
      ? controlPlanesOf(world)
      : world.machines.filter(
          (machine) =>
            isEtcdMember(world, machine) || machine.facts.restore?.peers.some(({ name }) => name === machine.name),
        );
  const restore = restoreRecord(whole, members, { id: RECOVERY, survivor, lost, rebuild: false });
  const fenced = fenceSteps(world);
  const started = planApiStart(world, restore, [...fenced, ...planMembers(world, members, restore, survivor)]);
  resyncSteps(world, [servingStep(world, restore, started, (context) => deleteLostNodes(context, lost))]);
  planEnd(world, restore);
  const balancer = settings.kubernetes.endpoint === undefined ? '' : ' Take them out of your load balancer.';
  draft.warnings.push(
    {
      code: 'etcd-data-replaced',
      message: `etcd goes on from the data of ${survivor}. Any write that reached only the lost members is gone for good.`,
      next: `Afterwards, replace the lost hosts or take them out of the file, and run kubewright apply.${balancer}`,
    },
    ...world.hosts.flatMap(({ host, problem }) => (problem && !lost.includes(host.name) ? problem : [])),
  );
}

function withoutLoss({ observed, running }: World): Problem {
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

export function planRecover(world: World, { lost: references }: RecoverIntent): void {
  const { draft, observed } = world;
  const begun = unfinishedRestore(world);
  const loss = quorumLoss(world);
  if (world.settings.etcd.mode === 'external') {
    draft.problems.push(EXTERNAL_ETCD);
  } else if (begun?.phase === 'replacing') {
    const lost = resolve(world, references, begun.lost);
    checkNamed(world, lost, []);
    // Should the survivor have gone too, a member that already has its data stands in for it.
    const heir =
      world.machine(begun.survivor ?? '') ?? world.machines.find(({ facts }) => facts.generation === begun.generation);
    if (begun.survivor === undefined) draft.problems.push(restoreUnfinished(begun));
    else if (!heir) draft.problems.push(quorumLost(world, { survivors: [], silent: [begun.survivor] }));
    else if (draft.problems.length === 0) planFrom(world, heir.name, lost);
  } else if (!loss && begun?.survivor !== undefined) {
    resyncSteps(world, []);
    planEnd(world, begun);
  } else if (!loss || loss.survivors.length === 0) {
    draft.problems.push(loss ? quorumLost(world, loss) : withoutLoss(world));
  } else {
    const lost = resolve(world, references, []);
    checkNamed(world, lost, loss.silent);
    if (draft.problems.length > 0 || wakeSteps(world, loss)) return;
    const applied = (name: string): number => observed.etcd.applied?.get(name) ?? 0;
    planFrom(
      world,
      loss.survivors.reduce((best, name) => (applied(name) > applied(best) ? name : best)),
      lost,
    );
  }
}
