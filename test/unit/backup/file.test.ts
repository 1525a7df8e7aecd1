import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { execa } from 'execa';
import fc from 'fast-check';
import protobuf from 'protobufjs/minimal.js';
import { afterAll, describe, expect, it } from 'vitest';
import { openBackup } from '../../../src/backup/read.js';
import { writeBackup } from '../../../src/backup/write.js';
import { packageFile } from '../../../src/base/paths.js';
import { backupMaterials } from '../../../src/operations/backup-materials.js';
import { contentsOf, snapshotOf } from './samples.js';

const root = mkdtempSync(join(tmpdir(), 'kubewright-backup-'));
afterAll(() => rmSync(root, { recursive: true }));
const [path, copy] = [join(root, 'backup'), join(root, 'copy')];
const BODY = Buffer.from('the objects of a cluster');

const open = (file, password?) => openBackup(file, { prefix: '/registry', password: () => password });
const codeOf = (work) =>
  work.then(
    () => 'opened',
    (error) => error.problem?.code ?? error,
  );
const opening = (content, password?) => {
  writeFileSync(copy, content);
  return codeOf(open(copy, password));
};

describe('a backup file', () => {
  it('gives back what was written, whatever its size', () =>
    fc.assert(
      fc.asyncProperty(fc.uint8Array({ maxLength: 3000, size: 'max' }), async (bytes) => {
        const contents = contentsOf(Buffer.from(bytes));
        await writeBackup(path, contents, undefined);
        const backup = await open(path);
        expect(backup).toMatchObject({ keys: contents.keys, clusterId: contents.host.clusterId });
        expect(await buffer(backup.snapshot())).toEqual(snapshotOf(Buffer.from(bytes)));
      }),
      { seed: 1, numRuns: 20 },
    ));

  it('is refused when it is cut anywhere, has any bit changed, or has grown', async () => {
    await writeBackup(path, contentsOf(BODY), undefined);
    const whole = readFileSync(path);
    await fc.assert(
      fc.asyncProperty(fc.nat(whole.length - 1), fc.nat(7), async (at, bit) => {
        const altered = Buffer.from(whole);
        altered[at] ^= 1 << bit;
        for (const content of [whole.subarray(0, at), altered, Buffer.concat([whole, Buffer.of(bit)])])
          expect(await opening(content)).toBe('backup-damaged');
      }),
      { seed: 1, numRuns: 100 },
    );
  });

  it('is private, opens only with its password, and can be read with openssl and tar', async () => {
    await writeBackup(path, contentsOf(BODY), 'pass word');
    const whole = readFileSync(path);
    expect([statSync(path).mode & 0o777, whole.includes(BODY)]).toEqual([0o600, false]);
    expect(await Promise.all([undefined, 'other', 'pass word'].map((word) => codeOf(open(path, word))))).toEqual([
      'backup-password',
      'backup-password',
      'opened',
    ]);
    for (const cut of [1, 16]) expect(await opening(whole.subarray(0, -cut), 'pass word')).toBe('backup-damaged');
    const script = 'openssl enc -d -aes-256-cbc -pbkdf2 -iter 600000 -pass stdin -in "$0" | tar xO snapshot.db';
    expect((await execa('sh', ['-c', script, path], { input: 'pass word\n' })).stdout).toContain(BODY.toString());
  });

  it('leaves the earlier one in place when the snapshot breaks off', async () => {
    await writeBackup(path, contentsOf(BODY), undefined);
    const earlier = readFileSync(path);
    async function* content() {
      yield BODY;
      throw new Error('etcd went away');
    }
    await expect(
      writeBackup(path, { ...contentsOf(BODY), snapshot: { size: 99, content } }, undefined),
    ).rejects.toThrow('went away');
    expect([readFileSync(path), readdirSync(root).filter((name) => name.endsWith('.part'))]).toEqual([earlier, []]);
  });

  it('yields no file that a control plane does not share, and must have all that it does', async () => {
    const contents = contentsOf(BODY);
    await writeBackup(
      path,
      { ...contents, keys: { ...contents.keys, '/root/.ssh/authorized_keys': 'key' } },
      undefined,
    );
    expect((await open(path)).keys).toEqual(contents.keys);
    await writeBackup(path, { ...contents, keys: {} }, undefined);
    expect(await codeOf(open(path))).toBe('backup-damaged');
  });

  it('replaces a backup, and no other file', async () => {
    const target = (to) => codeOf(backupMaterials({ action: 'backup', to }, { etcd: {} }));
    writeFileSync(copy, 'name: shop\n');
    expect(await Promise.all([path, join(root, 'new'), copy, root].map(target))).toEqual([
      'opened',
      'opened',
      'file-exists',
      'file-exists',
    ]);
  });

  // People keep these for years. A new format gets new fixtures, and these are never edited.
  it.each([['backup-format-1.tar'], ['backup-format-1.encrypted', 'fixture']])('%s opens', async (name, password?) => {
    const backup = await open(packageFile(`test/fixtures/${name}`), password);
    expect(backup).toMatchObject({ time: '2026-12-01T03:00:00Z', keys: contentsOf(BODY).keys });
    expect(await buffer(backup.snapshot())).toEqual(snapshotOf(BODY));
  });
});

describe('a bare snapshot', () => {
  const stored = (name, revision, key, text) => {
    const value = protobuf.Writer.create().uint32(0x0a).string(key).uint32(0x12).string(text).finish();
    const message = protobuf.Writer.create().uint32(0x0a).string(`/registry/configmaps/kube-system/${name}`);
    return message
      .uint32(0x10)
      .int64(2)
      .uint32(0x18)
      .int64(revision)
      .uint32(0x20)
      .int64(1)
      .uint32(0x2a)
      .bytes(value)
      .finish();
  };
  const record = (name) => JSON.stringify({ ...contentsOf(BODY).controlPlane, name });

  it('says whose it is by its latest objects, wherever they lie', async () => {
    const objects = [
      stored('kubewright', 900, 'controlPlane', record('latest')),
      stored('kubewright', 8, 'controlPlane', record('earlier')),
      stored('kube-root-ca.crt', 3, 'ca.crt', 'its CA'),
    ];
    // The first lies across two of the chunks in which the file is read.
    writeFileSync(copy, snapshotOf(Buffer.concat([Buffer.alloc((1 << 20) - 100), ...objects])));
    expect(await open(copy)).toMatchObject({ record: { name: 'latest' }, authority: 'its CA', keys: {} });
  });

  it('is refused when it is cut short or holds no cluster', async () => {
    expect(await opening(snapshotOf(BODY).subarray(0, -1))).toBe('backup-damaged');
    expect(await opening(snapshotOf(BODY))).toBe('backup-foreign');
  });
});
