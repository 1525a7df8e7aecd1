import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { keyPaths } from '../../../src/backup/format.js';

const fixture = (name: string) =>
  JSON.parse(readFileSync(new URL(`../../fixtures/records/${name}-1.json`, import.meta.url), 'utf8'));

/** Ends as etcd's snapshots do, and starts with its database's mark. */
export function snapshotOf(body: Buffer) {
  const data = Buffer.concat([Buffer.alloc(16), Buffer.from('edda0ced', 'hex'), body]);
  return Buffer.concat([data, createHash('sha256').update(data).digest()]);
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
