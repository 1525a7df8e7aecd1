import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { canAdd, canRemove, canRestart, hasQuorum, removalOrder } from '../../../src/cluster/quorum.js';

const member = fc.record({
  learner: fc.constantFrom(false, false, false, true),
  health: fc.constantFrom('healthy', 'healthy', 'healthy', 'unhealthy', 'unknown'),
  leaves: fc.boolean(),
});
const clusters = fc
  .array(member, { minLength: 1, maxLength: 6 })
  .map((members) => members.map((each, index) => ({ ...each, id: `m${index}` })));
const holds = (check) => fc.assert(fc.property(clusters, check), { seed: 1, numRuns: 500 });

/** The voters that are up outnumber the others. */
const works = (members) =>
  members.reduce((lead, { learner, health }) => lead + (learner ? 0 : health === 'healthy' ? 1 : -1), 0) > 0;
const without = (members, gone) => members.filter((each) => each !== gone);
const someOrderWorks = (members, leaving) =>
  leaving.length === 0 ||
  leaving.some(
    (next) =>
      works(members) && works(without(members, next)) && someOrderWorks(without(members, next), without(leaving, next)),
  );

describe('the quorum rules', () => {
  it('count all voters, no learner, and unknown health as down', () => {
    holds((members) => void expect(hasQuorum(members)).toBe(works(members)));
  });

  it('allow a removal exactly when etcd works before and after it', () => {
    holds((members) => {
      for (const each of members) expect(canRemove(members, each.id)).toBe(someOrderWorks(members, [each]));
    });
  });

  it('allow a new member only while no voter is down', () => {
    holds((members) => {
      const down = members.some(({ learner, health }) => !learner && health !== 'healthy');
      expect(canAdd(members)).toBe(works(members) && !down);
    });
  });

  it('restart a healthy voter only if the others carry on, or if one or two are all there is', () => {
    holds((members) => {
      const voters = members.filter(({ learner }) => !learner);
      for (const each of voters.filter(({ health }) => health === 'healthy')) {
        const meanwhile = [...without(voters, each), { ...each, health: 'unhealthy' }];
        expect(canRestart(members, each.id)).toBe(works(voters.length > 2 ? meanwhile : voters));
      }
    });
  });

  it('find a safe order of removal whenever there is one', () => {
    holds((members) => {
      const leaving = members.filter(({ leaves }) => leaves);
      const order = removalOrder(members, leaving);
      expect(order && new Set(order)).toEqual(someOrderWorks(members, leaving) ? new Set(leaving) : undefined);
      let left = members;
      for (const next of order ?? []) {
        left = without(left, next);
        expect(works(left)).toBe(true);
      }
    });
  });
});
