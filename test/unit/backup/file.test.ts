import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { execa } from 'execa';
import fc from 'fast-check';
import protobuf from 'protobufjs/minimal.js';
import { afterAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { openBackup } from '../../../src/backup/read.js';
import { writeBackup } from '../../../src/backup/write.js';
import { packageFile } from '../../../src/base/paths.js';
import { backupFiles } from '../../../src/operations/backup-files.js';
import { saveEncrypted } from '../../../src/procedures/recovery/saved-files.js';
import { contentsOf, databaseOf, snapshotOf, withChecksum } from './samples.js';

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
    const target = (to) => codeOf(backupFiles({ action: 'backup', to }, { etcd: {} }));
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
  const configMap = (name, key, text) => ({
    key: `/registry/configmaps/kube-system/${name}`,
    value: protobuf.Writer.create().uint32(0x0a).string(key).uint32(0x12).string(text).finish(),
  });
  const node = (name, value = Buffer.alloc(5000)) => ({ key: `/registry/minions/${name}`, value });
  const settings = (name) =>
    configMap('kubewright', 'controlPlane', JSON.stringify({ ...contentsOf(BODY).controlPlane, name }));
  const history = [
    settings('earlier'),
    configMap('kube-root-ca.crt', 'ca.crt', 'its CA'),
    ...['cp1', 'w1', 'w2'].map((name) => node(name)),
    node('w1', null),
    settings('latest'),
  ];
  const snapshot = databaseOf(history, [node('compacted-away'), settings('freed')]);

  it('says whose it is and which Nodes it has by its live pages, not by freed ones', async () => {
    writeFileSync(copy, snapshot);
    const facts = { record: { name: 'latest' }, authority: 'its CA', nodes: ['cp1', 'w2'], keys: {} };
    expect(await open(copy)).toMatchObject(facts);
  });

  it('is encrypted when there is a password, as are the keys beside it, and only the newest ten stay', async () => {
    vi.stubEnv('KUBEWRIGHT_STATE_DIR', root);
    onTestFinished(() => void vi.unstubAllEnvs());
    const folder = join(root, 'snapshots');
    const old = Array.from({ length: 12 }, (_, day) => `shop-202001${10 + day}T000000Z-before-1.3${day % 4}.0.db`);
    const others = ['shop-20190101T000000Z-before-wipe.db', 'shop-two-20190101T000000Z-before-1.33.4.db', 'shop.db'];
    mkdirSync(folder);
    for (const name of [...old, ...others]) writeFileSync(join(folder, name), '');
    const context = { settings: { name: 'shop' } };
    const file = await saveEncrypted(context, 'before-1.34.3.db', [snapshot], 'word');
    expect(readdirSync(folder).sort()).toEqual([...old.slice(3), ...others, basename(file)].sort());
    const encryptionKeys = await saveEncrypted(context, 'encryption.json', [Buffer.from('{"kind": "keys"}')], 'word');
    expect([readFileSync(file).includes('its CA'), readFileSync(encryptionKeys).includes('kind')]).toEqual([
      false,
      false,
    ]);
    const restore = (word) =>
      backupFiles({ action: 'restore', file, encryptionKeys }, { etcd: { prefix: '/registry' } }, word);
    expect(Object.values((await restore('word')).backup.keys)).toEqual(['{"kind": "keys"}']);
    expect(await codeOf(restore('other'))).toBe('backup-password');
  });

  it('is refused when it is cut short or holds no cluster', async () => {
    expect(await opening(snapshotOf(BODY).subarray(0, -1))).toBe('backup-damaged');
    expect(await opening(snapshotOf(BODY))).toBe('backup-foreign');
  });

  it('is opened or refused whatever its pages hold', () =>
    fc.assert(
      fc.asyncProperty(fc.array(fc.tuple(fc.nat(40), fc.nat(60), fc.nat(255))), async (changes) => {
        const data = Buffer.from(snapshot.subarray(0, -32));
        for (const [page, offset, byte] of changes)
          data[(page * 1024 + 40 * Number(page === 0) + offset) % data.length] = byte;
        expect(await opening(withChecksum(data))).toMatch(/^(opened|backup-foreign|record-unreadable)$/);
      }),
      { seed: 1, numRuns: 100 },
    ));
});
