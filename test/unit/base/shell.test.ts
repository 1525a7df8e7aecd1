import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { lastLines, sh } from '../../../src/base/shell.js';

// No piece spells a command, so a word that got out of its quotes could do no harm.
const pieces = fc.constantFrom(..." \t\n\r'''\"\"\\$`*?[]{}(),~#!=;%-é☃7", '$HOME', '${7}', '$((1))', '{1,2}');
const words = fc.string({ unit: pieces, maxLength: 8 });
const printedBy = (script) =>
  execFileSync('bash', ['--norc'], { input: script, encoding: 'utf8', env: { PATH: process.env.PATH } })
    .split('\0')
    .slice(0, -1);

describe('sh', () => {
  it('brings any words to bash unchanged: alone, as a list, assigned and within a word', () => {
    fc.assert(
      fc.property(fc.array(words, { minLength: 60, maxLength: 60 }), (list) => {
        const each = list.map((word) => sh`value=${word}; printf '%s\\0' ${word} "$value" /${word}.yaml\n`);
        expect(printedBy(sh`printf '%s\\0' ${list}\n` + each.join(''))).toEqual([
          ...list,
          ...list.flatMap((word) => [word, word, `/${word}.yaml`]),
        ]);
      }),
      { seed: 1, numRuns: 20 },
    );
  });

  it('makes no word of an empty list, and one of an empty text or a number', () => {
    expect(printedBy(sh`printf '%s\\0' ${[]} ${''} ${0}`)).toEqual(['', '0']);
  });
});

describe('lastLines', () => {
  it('drops blank and repeated lines, and keeps both ends of a long one', () => {
    const [short, long, ...rest] = lastLines(`old\n\n again \r\nagain\nstart${'.'.repeat(900)}end\n`, 2);
    expect([short, rest]).toEqual(['again', []]);
    expect(long).toMatch(/^start.{1,292}end$/);
  });
});
