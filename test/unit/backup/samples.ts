import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import protobuf from 'protobufjs/minimal.js';
import { keyPaths } from '../../../src/backup/format.js';

const fixture = (name: string) =>
  JSON.parse(readFileSync(new URL(`../../fixtures/records/${name}-1.json`, import.meta.url), 'utf8'));

export const withChecksum = (data: Buffer) => Buffer.concat([data, createHash('sha256').update(data).digest()]);

/** Ends as etcd's snapshots do, and starts with its database's mark. */
export function snapshotOf(body: Buffer) {
  return withChecksum(Buffer.concat([Buffer.alloc(16), Buffer.from('edda0ced', 'hex'), body]));
}

const PAGE = 1024;

/** A database with one leaf for each write, where a null value is a deletion. No branch leads to the `freed` ones. */
export function databaseOf(writes, freed) {
  const meta = Buffer.alloc(PAGE);
  const pages = [meta];
  const add = (flags: number, count: number, body: Buffer) => {
    const id = Buffer.concat(pages).length / PAGE;
    const page = Buffer.alloc(Math.ceil((16 + body.length) / PAGE) * PAGE);
    page.writeUInt32LE(id, 0);
    page.writeUInt16LE(flags, 8);
    page.writeUInt16LE(count, 10);
    page.writeUInt32LE(page.length / PAGE - 1, 12);
    pages.push(page.fill(body, 16, 16 + body.length));
    return id;
  };
  const words = (...numbers: number[]) => Buffer.from(Uint32Array.from(numbers).buffer);
  const leaf = (flags: number, key: Buffer, value: Uint8Array) =>
    add(2, 1, Buffer.concat([words(flags, 16, key.length, value.length), key, value]));
  const leaves = [...writes, ...freed].map(({ key, value }, index) => {
    const revision = Buffer.concat([Buffer.alloc(17).fill(index + 1, 7, 8), Buffer.from(value ? '' : 't')]);
    const message = protobuf.Writer.create().uint32(0x0a).string(key);
    if (value)
      message
        .uint32(0x18)
        .int64(index + 1)
        .uint32(0x2a)
        .bytes(value);
    return leaf(0, revision, message.finish());
  });
  const live = leaves.slice(0, writes.length).toReversed();
  const branch = add(1, live.length, Buffer.concat(live.map((id) => words(0, 0, id, 0))));
  meta.write('edda0ced', 16, 'hex');
  meta.writeUInt32LE(PAGE, 24);
  meta.writeUInt32LE(leaf(1, Buffer.from('key'), words(branch, 0, 0, 0)), 32);
  return withChecksum(Buffer.concat(pages));
}

export function contentsOf(body: Buffer) {
  const [host, controlPlane] = [fixture('host'), fixture('control-plane')];
  const snapshot = snapshotOf(body);
  return {
    ...{ time: '2026-12-01T03:00:00Z', host, controlPlane },
    keys: Object.fromEntries(keyPaths(controlPlane).map((path) => [path, `the text of ${path}`])),
    snapshot: {
      size: snapshot.length,
      async *content() {
        yield snapshot;
      },
    },
  };
}
