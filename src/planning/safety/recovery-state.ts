import type { Problem } from '../../base/errors.js';
import { quorumOf } from '../../cluster/quorum.js';
import { holdsEtcd } from '../../components/os.js';
import type { RestoreRecord } from '../../observe/records.js';
import { describeMembers } from '../../procedures/etcd-members.js';
import type { PlanInputs } from '../inputs.js';
import { nameList } from '../name-list.js';
import { foreignCluster } from './ownership.js';

// What the hosts say of a lost quorum and of restores. Every command that changes or reports on a cluster asks.

/** The latest restore or recovery, if it is unfinished. One host that has got further speaks for all. */
export function unfinishedRestore(inputs: PlanInputs): RestoreRecord | undefined {
  const ours = inputs.machines.filter((machine) => !foreignCluster(inputs, machine));
  const newest = Math.max(0, ...new Set(ours.map(({ facts }) => facts.generation)));
  return ours
    .flatMap(({ facts }) => facts.restore ?? [])
    .filter(({ generation }) => generation >= newest)
    .sort(
      (left, right) =>
        right.generation - left.generation || Number(right.phase === 'settling') - Number(left.phase === 'settling'),
    )[0];
}

export function restoreUnfinished({ survivor, lost, file }: RestoreRecord): Problem {
  const command = survivor === undefined ? `restore ${file ?? 'FILE'}` : ['recover', ...lost].join(' ');
  return {
    code: 'restore-unfinished',
    message: `A ${survivor === undefined ? 'restore' : 'recovery'} of etcd stopped half-way.`,
    next: `Run kubewright etcd ${command} again.`,
  };
}

/** Hosts that were away during a restore, and still hold the data from before it. */
function supersededProblems(inputs: PlanInputs): Problem[] {
  return inputs.machines
    .filter(({ facts }) => facts.superseded && (facts.membership === 'joined' || 'etcd' in facts.installed.components))
    .map(({ name }) => ({
      code: 'etcd-superseded',
      host: name,
      message: `${name} holds etcd data from before the last restore or recovery, and is no longer a member.`,
      next: `Copy its /var/lib/etcd if you need it, run kubewright remove ${name}, and then apply to add it back.`,
    }));
}

export interface QuorumLoss {
  /** Voting members whose data can be reached. */
  survivors: string[];
  /** Those on hosts that do not answer, or that the file does not have. */
  silent: string[];
}

/** Undefined while etcd has a quorum, or while starting its stopped members would give it one. */
export function quorumLoss(inputs: PlanInputs): QuorumLoss | undefined {
  const { etcd, hosts } = inputs.observed;
  if (!inputs.running || etcd.health === 'healthy' || inputs.settings.etcd.mode === 'external') return undefined;
  if (etcd.problem?.code === 'etcd-split') return undefined;
  const hasData = (name: string): boolean => {
    const machine = inputs.machine(name);
    return (
      machine !== undefined && machine.facts.etcdData && !machine.facts.superseded && !foreignCluster(inputs, machine)
    );
  };
  // With no member running, only the file says which there are.
  const voters =
    etcd.members.length > 0
      ? etcd.members.filter(({ learner }) => !learner).map(({ name, address }) => name || address)
      : inputs.hosts
          .filter(({ host, problem }) => holdsEtcd(host, inputs.settings) && (problem ?? hasData(host.name)))
          .map(({ host }) => host.name);
  const survivors = voters.filter(hasData);
  if (survivors.length >= quorumOf(voters.length)) return undefined;
  return { survivors, silent: voters.filter((name) => hosts.get(name)?.facts === undefined).sort() };
}

export function quorumLost(inputs: PlanInputs, { survivors, silent }: QuorumLoss): Problem {
  const named = (names: string[]): string => nameList(names.map((name) => ({ name })));
  const back = silent.length > 0 ? `Bring ${named(silent)} back. If that cannot be done, run` : 'Run';
  return {
    code: 'etcd-quorum-lost',
    message: `etcd has lost its quorum: ${survivors.length > 0 ? `only the data on ${named(survivors)}` : 'no data of any member'} can be reached.`,
    evidence: describeMembers(inputs.observed.etcd.members),
    next: `${back} kubewright etcd ${survivors.length > 0 ? ['recover', ...silent].join(' ') : 'restore FILE'}.`,
  };
}

/** What no apply can repair, each with the command that can. */
export function recoveryBlockers(inputs: PlanInputs): Problem[] {
  const begun = unfinishedRestore(inputs);
  if (begun?.phase === 'replacing') return [restoreUnfinished(begun)];
  const loss = quorumLoss(inputs);
  return [...(loss ? [quorumLost(inputs, loss)] : []), ...supersededProblems(inputs)];
}
