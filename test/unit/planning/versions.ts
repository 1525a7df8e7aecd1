// Version arithmetic of the tests' own, so that they do not lean on the code that they check.
import fc from 'fast-check';

export const minor = (version) => Number(version.split('.')[1]);
export const rank = (version) => minor(version) * 1000 + Number(version.split('.')[2]);
export const later = (left, right) => (rank(left) < rank(right) ? right : left);

export const kubernetesIn = (min, max) =>
  fc.tuple(fc.integer({ min, max }), fc.constantFrom(0, 3, 12)).map(([second, third]) => `1.${second}.${third}`);

export const ETCD = ['3.5.9', '3.5.25', '3.5.26', '3.5.31', '3.6.4', '3.6.11', '3.6.12', '3.7.0'];

/** etcd goes forward, one minor version at a time, and leaves each only from a late enough patch. */
export function etcdMayStep(from, to) {
  if (minor(to) === minor(from)) return rank(to) >= rank(from);
  return minor(to) === minor(from) + 1 && rank(from) >= rank({ 5: '3.5.26', 6: '3.6.11' }[minor(from)]);
}
