import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { corefileFaults } from '../../../src/cluster/versions/corefile.js';

const server = (...lines) => `.:53 {\n${lines.join('\n')}\n}\n`;
const CACHE = 'cache 30 {\n disable success cluster.local\n}';
const GOOD = ['errors', 'health {\n lameduck 5s\n}', 'kubernetes cluster.local {\n pods insecure\n}', CACHE, 'loop'];
const HARMLESS = [
  '# proxy . 198.51.100.1 {',
  'log . "{remote} }\n proxy {"',
  'hosts {\n 198.51.100.7 proxy\n fallthrough\n}',
  'template IN A {\n answer "{{ .Name }} 60 IN A 198.51.100.7"\n}',
  'forward . {$UPSTREAM}',
  'import custom/*.override',
];

describe('a Corefile', () => {
  it.each([
    ['proxy . /etc/resolv.conf', '1.12.1', 'no longer has the plugin proxy', 'forward'],
    ['kubernetes x {\n upstream\n}', '1.12.1', 'no longer has the option upstream of kubernetes', 'Remove'],
    ['foward . 198.51.100.1', '1.12.1', 'has no plugin foward', 'Did you mean forward?'],
    ['multisocket', '1.11.3', 'does not have the plugin multisocket yet', '1.12.0 or later'],
    [CACHE, '1.8.4', 'does not have the option disable of cache yet', '1.9.4 or later'],
    ['cache {', '1.12.1', 'finds a brace without a partner', 'Pair'],
  ])('is refused for %j in %s', (text, version, cause, next) => {
    expect(corefileFaults(server(text), version)).toMatchObject([{ cause, next: expect.stringContaining(next) }]);
  });

  it('may name any plugin in a release that is newer than the table, but no removed one', () => {
    expect(corefileFaults(server('novel', 'proxy . x'), '1.15.0')).toMatchObject([{ line: 3 }]);
  });

  it('has its one fault found on the right line, among comments, quotes and nested blocks', () => {
    const parts = fc.array(fc.constantFrom(...GOOD, ...HARMLESS));
    fc.assert(
      fc.property(parts, parts, fc.constantFrom('\n', '\r\n'), (above, below, ending) => {
        const faults = (...middle) =>
          corefileFaults(server(...above, ...middle, ...below).replaceAll('\n', ending), '1.12.1');
        expect(faults()).toEqual([]);
        expect(faults('federation x')).toMatchObject([{ line: ['', ...above, ''].join('\n').split('\n').length }]);
      }),
      { seed: 1 },
    );
  });
});
