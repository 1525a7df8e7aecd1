import { expect, test } from 'vitest';
import { artifact } from '../../../src/artifacts/catalog.js';
import { publishedHash } from '../../../src/artifacts/checksum.js';
import { sourceOf } from '../../../src/artifacts/sources.js';

const runc = artifact('runc', 'v1.3.0', 'arm64');
const kubeadm = artifact('kubeadm', '1.34.3', 'amd64');
const hrefs = (...args: Parameters<typeof sourceOf>): string[] => Object.values(sourceOf(...args)).map(String);

test('a mirror holds files under their upstream host and path', () => {
  expect(hrefs(runc, { mirror: 'https://m.test/files/' })).toEqual([
    'https://m.test/files/github.com/opencontainers/runc/releases/download/v1.3.0/runc.arm64',
    'https://m.test/files/github.com/opencontainers/runc/releases/download/v1.3.0/runc.sha256sum',
  ]);
});

test('the longest rewrite wins, also over the mirror', () => {
  const rewrites = { 'https://dl.k8s.io/': 'https://a.test/', 'https://dl.k8s.io/release/': 'https://b.test/' };
  expect(hrefs(kubeadm, { mirror: 'https://m.test', rewrites })[0]).toBe(
    'https://b.test/v1.34.3/bin/linux/amd64/kubeadm',
  );
});

test('rewriting a whole URL moves its checksum too', () => {
  const rewrites = { [runc.url]: 'https://a.test/x/runc', [kubeadm.url]: 'https://a.test/adm?key=1' };
  expect(hrefs(runc, { rewrites })[1]).toBe('https://a.test/x/runc.sha256sum');
  expect(hrefs(kubeadm, { rewrites })[1]).toBe('https://a.test/adm.sha256?key=1');
});

const [a, b] = ['a'.repeat(64), 'b'.repeat(64)];
test.each([
  [a, a],
  [`${a.toUpperCase()}\r\n`, a],
  [`-----BEGIN PGP SIGNED MESSAGE-----\n\n${a}  runc.amd64\n${b} *out/runc.arm64\n`, b],
  [`${a}  runc.amd64\n`, undefined],
  ['<html>Sign in</html>', undefined],
])('reads the published checksum in %j', (text, expected) => {
  expect(publishedHash(text, ['runc.arm64'])).toBe(expected);
});
