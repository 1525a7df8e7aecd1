import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { storePath } from '../../../src/components/component.js';
import { assumeInstalled, changeFor } from '../../../src/components/reconcile.js';

const RUNS = { seed: 1, numRuns: 400 };
const BLANK = { components: {}, files: {}, links: {}, units: {} };
const UNIT = 'thing.service';

const files = fc.uniqueArray(
  fc.record({
    path: fc.constantFrom('/etc/a', '/etc/b', '/etc/c'),
    secret: fc.boolean(),
    text: fc.constantFrom('one', 'two'),
  }),
  { selector: ({ path }) => path },
);
const components = fc.tuple(files, fc.constantFrom('1.0.0', '2.0.0')).map(([list, version]) => ({
  name: 'thing',
  title: 'the thing',
  programs: [{ artifact: { name: 'thing', version }, file: 'thing', directory: '/usr/local/bin', affects: UNIT }],
  files: list.map(({ path, secret, text }) => ({
    path,
    content: `${secret ? 'hush ' : ''}${text}\n`,
    mode: secret ? 0o600 : 0o644,
    affects: path === '/etc/a' ? UNIT : undefined,
  })),
  units: [{ name: UNIT, running: true }],
}));
const storedFor = ({ programs }) => programs.map(storePath);
const from = (old, wanted) => changeFor(wanted, assumeInstalled(BLANK, old), storedFor(old));
const paths = (list) => list.map(({ path }) => path);

describe('the reconciler', () => {
  it('installs all of a component on a blank host, and then finds nothing to do', () => {
    fc.assert(
      fc.property(components, (component) => {
        const { files, programs } = component;
        expect(changeFor(component, BLANK, [])).toMatchObject({ fresh: true, files, programs, enable: [UNIT] });
        expect(from(component, component)).toBeUndefined();
      }),
      RUNS,
    );
  });

  it('writes what differs, drops what is not wanted, restarts only for a cause, and shows no secret', () => {
    fc.assert(
      fc.property(components, components, (old, wanted) => {
        const change = from(old, wanted) ?? { files: [], dropped: [], actions: [], diff: '', reasons: [] };
        const differing = wanted.files.filter(
          ({ path, content }) => old.files.find((file) => file.path === path)?.content !== content,
        );
        const upgraded = old.programs[0].artifact.version !== wanted.programs[0].artifact.version;
        expect(change.files).toEqual(differing);
        expect(change.dropped).toEqual(paths(old.files).filter((path) => !paths(wanted.files).includes(path)));
        expect(change.actions.map(({ verb }) => verb)).toEqual(
          upgraded || paths(differing).includes('/etc/a') ? ['restart'] : [],
        );
        expect(change.diff + change.reasons.join()).not.toContain('hush');
      }),
      RUNS,
    );
  });

  it.each([
    ['written', ['restart']],
    ['restarted', []],
  ])('finishes a change that a crash left %s', (pending, verbs) => {
    const [component] = fc.sample(components, { seed: 1, numRuns: 1 });
    const installed = assumeInstalled(BLANK, component);
    installed.components.thing.pending = pending;
    expect(changeFor(component, installed, storedFor(component))).toMatchObject({
      resumed: true,
      actions: verbs.map((verb) => ({ verb })),
    });
  });

  it('sends a program again when its copy in the store is not whole', () => {
    const [component] = fc.sample(components, { seed: 1, numRuns: 1 });
    expect(changeFor(component, assumeInstalled(BLANK, component), []).programs).toEqual(component.programs);
  });
});
