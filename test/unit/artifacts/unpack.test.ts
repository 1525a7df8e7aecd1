import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { unpackExecutables } from '../../../src/artifacts/unpack.js';
import { scratch, tarball } from './servers.js';

async function unpack(archive: Buffer): Promise<Record<string, string>> {
  const [path, into] = [join(scratch(), 'archive'), scratch()];
  writeFileSync(path, archive);
  await unpackExecutables(path, into, { bytes: 1_000_000, entries: 10 });
  return Object.fromEntries(readdirSync(into).map((name) => [name, readFileSync(join(into, name), 'utf8')]));
}

test('takes regular executables only, by base name', async () => {
  const large = 'ab'.repeat(300_001);
  const archive = tarball([
    { path: 'bin/', type: 'Directory' },
    { path: 'bin/containerd', content: large },
    { path: 'bin/empty' },
    { path: './ctr', content: 'two' },
    { path: 'README.md', mode: 0o644, content: 'text' },
    { path: 'bin/soft', type: 'SymbolicLink', linkpath: '../outside' },
    { path: 'bin/hard', type: 'Link', linkpath: 'ctr' },
  ]);
  expect(await unpack(archive)).toEqual({ containerd: large, ctr: 'two', empty: '' });
});

test.each([
  ['unsafe path', tarball([{ path: '../outside', content: 'x' }])],
  ['unsafe path', tarball([{ path: 'bin/.sha256sums', content: 'x' }])],
  ['two executables', tarball([{ path: 'a/x' }, { path: 'b/x' }])],
  ['more than 1000000 bytes', tarball([{ path: 'x', mode: 0o644, content: '0'.repeat(2_000_000) }])],
  ['more than 10 entries', tarball(Array.from({ length: 11 }, (_, index) => ({ path: `f${index}` })))],
  ['no executable', tarball([{ path: 'x', mode: 0o644 }])],
  ['Truncated', gzipSync(gunzipSync(tarball([{ path: 'x', content: 'x'.repeat(5000) }])).subarray(0, 2048))],
  ['incorrect header', Buffer.from('<html>not an archive</html>')],
])('refuses an archive: %s', async (reason, archive) => {
  await expect(unpack(archive)).rejects.toThrow(reason);
});
