import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { labelsAndTaintsChange, taintsOf } from '../../../src/components/labels-and-taints.js';

const labelsAndTaints = (keys) =>
  fc.dictionary(fc.constantFrom(...keys), fc.constantFrom('', 'x', 'y'), { noNullPrototype: true });
const hostWith = ({ labels, taints }) => ({
  name: 'w1',
  address: '198.18.2.2',
  roles: ['worker'],
  labels,
  taints: Object.entries(taints).map(([key, value]) => `${key}${value && `=${value}`}:NoSchedule`),
});

/** What the API server makes of the merge patch. */
function patched(node, { patch: { metadata, spec } }) {
  const labels = Object.entries({ ...node.labels, ...metadata.labels }).filter(([, value]) => value !== null);
  const managed = JSON.parse(metadata.annotations['kubewright.io/managed']);
  return { labels: Object.fromEntries(labels), taints: spec.taints, managed };
}

describe('labels and taints', () => {
  it('follow the file through any edits, leave those of others, and then rest', () => {
    const edits = fc.array(
      fc.record({ labels: labelsAndTaints(['a', 'b', 'c']), taints: labelsAndTaints(['a', 'b']) }),
      { minLength: 1 },
    );
    const theirs = { key: 'a', effect: 'NoExecute' };
    fc.assert(
      fc.property(edits, labelsAndTaints(['their', 'other']), (history, foreign) => {
        let node = { labels: foreign, taints: [theirs] };
        for (const wanted of history) {
          const change = labelsAndTaintsChange(hostWith(wanted), node);
          if (change) node = patched(node, change);
          expect(node.labels).toEqual({ ...foreign, ...wanted.labels });
          expect(node.taints).toContainEqual(theirs);
          const own = node.taints.filter((taint) => taint !== theirs).map(({ key, value = '' }) => [key, value]);
          expect(own.sort()).toEqual(Object.entries(wanted.taints).sort());
          expect(labelsAndTaintsChange(hostWith(wanted), node)).toBeUndefined();
        }
      }),
      { seed: 1, numRuns: 200 },
    );
  });

  it('keep workloads off a control plane unless it is a worker too', () => {
    expect(taintsOf({ roles: ['control-plane'] })).toEqual([
      { key: 'node-role.kubernetes.io/control-plane', effect: 'NoSchedule' },
    ]);
    expect(taintsOf({ roles: ['control-plane', 'worker'] })).toEqual([]);
  });
});
