import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { planKeys } from '../../../src/planning/safety/encryption-keys.js';

/** An API server without a configuration reads and writes plain text. */
const namesOf = (keys) => (keys.length > 0 ? keys.map(({ provider, name }) => `${provider}:${name}`) : ['identity:']);

const settings = fc.option(
  fc.record({ provider: fc.constantFrom('secretbox', 'aescbc', 'identity'), key: fc.constantFrom('a', 'b', 'c') }),
  { nil: undefined },
);
const runs = fc.array(fc.record({ encryption: settings, killedAfter: fc.nat(8) }), { minLength: 1, maxLength: 6 });

describe('encryption keys', () => {
  it('are never dropped, and can be read everywhere before they write, whatever is asked and wherever runs are killed', () => {
    fc.assert(
      fc.property(fc.integer({ min: 1, max: 3 }), runs, (count, history) => {
        const servers = Array.from({ length: count }, () => []);
        const written = new Set(['identity:']);
        for (const { encryption, killedAfter } of history) {
          const { final, reading, spreads, created } = planKeys(encryption, [...servers]);
          if (created) expect(servers.flat()).not.toContainEqual(created);
          const rolls = [...(spreads ? [reading] : []), () => final].flatMap((next) =>
            [...servers.keys()].map((index) => ({ index, next })),
          );
          for (const { index, next } of rolls.slice(0, killedAfter)) {
            const had = namesOf(servers[index]);
            servers[index] = next(servers[index]);
            expect(namesOf(servers[index])).toEqual(expect.arrayContaining(had));
            written.add(namesOf(servers[index])[0]);
            for (const keys of servers) expect(namesOf(keys)).toEqual(expect.arrayContaining([...written]));
          }
        }
      }),
      { seed: 1, numRuns: 500 },
    );
  });

  it('write with the key that the file names, and stay as they are when it names none', () => {
    const { final } = planKeys({ provider: 'aescbc', key: 'b' }, [planKeys({ key: 'a' }, []).final]);
    expect(final[0]).toEqual({ provider: 'aescbc', name: 'b' });
    expect(planKeys(undefined, [final])).toMatchObject({ final, spreads: false, created: undefined });
  });

  it('do not exist in a cluster that never asked for them', () => {
    expect(planKeys(undefined, [[], []]).final).toEqual([]);
  });
});
