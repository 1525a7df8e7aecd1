/** An etcd member, as far as the quorum is concerned. */
export interface Voter {
  id: string;
  learner: boolean;
  health: 'healthy' | 'unhealthy' | 'unknown';
}

const votersOf = <T extends Voter>(members: readonly T[]): T[] => members.filter(({ learner }) => !learner);
const healthyAmong = (members: readonly Voter[]): number =>
  votersOf(members).filter(({ health }) => health === 'healthy').length;

export function quorumOf(voters: number): number {
  return Math.floor(voters / 2) + 1;
}

/** Counted over all voting members; one whose health is unknown counts as down. */
export function hasQuorum(members: readonly Voter[]): boolean {
  return healthyAmong(members) >= quorumOf(votersOf(members).length);
}

/** The removal needs a quorum to pass, and must leave one. */
export function canRemove(members: readonly Voter[], id: string): boolean {
  return hasQuorum(members) && hasQuorum(members.filter((member) => member.id !== id));
}

/** etcd itself takes a new member only while all voters are in touch. */
export function canAdd(members: readonly Voter[]): boolean {
  return votersOf(members).length > 0 && healthyAmong(members) === votersOf(members).length;
}

/** One or two members cannot keep a quorum through a restart; they may restart while all are healthy. */
export function canRestart(members: readonly Voter[], id: string): boolean {
  const target = members.find((member) => member.id === id);
  if (!target || target.health === 'unhealthy' || target.learner) return true;
  if (votersOf(members).length <= 2) return canAdd(members);
  return hasQuorum(members.map((member) => (member === target ? { ...member, health: 'unhealthy' } : member)));
}

/** The order in which members can leave, those that are down first; undefined when the quorum would be lost. */
export function removalOrder<T extends Voter>(members: readonly T[], leaving: readonly T[]): T[] | undefined {
  const order = leaving.toSorted(
    (left, right) => Number(left.health === 'healthy') - Number(right.health === 'healthy'),
  );
  let left = members;
  for (const { id } of order) {
    if (!canRemove(left, id)) return undefined;
    left = left.filter((member) => member.id !== id);
  }
  return order;
}
