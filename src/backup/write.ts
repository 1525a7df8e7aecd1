import { createHash } from 'node:crypto';
import { writePrivately } from '../base/private-file.js';
import { tarOf, textEntry } from '../bundle/tar.js';
import type { Snapshot } from '../etcd/snapshot.js';
import type { ControlPlaneRecord, HostRecord } from '../observe/records.js';
import { encrypted } from './cipher.js';
import { BACKUP_FORMAT, INDEX, SNAPSHOT } from './format.js';

export interface Contents {
  time: string;
  host: HostRecord;
  controlPlane: ControlPlaneRecord;
  keys: Record<string, string>;
  snapshot: Snapshot;
}

async function* archiveOf({ keys, snapshot, ...about }: Contents): AsyncGenerator<Buffer> {
  const hash = createHash('sha256');
  for await (const chunk of tarOf(
    [
      textEntry(INDEX, `${JSON.stringify({ format: BACKUP_FORMAT, ...about }, null, 2)}\n`),
      ...Object.entries(keys).map(([path, text]) => textEntry(path.slice(1), text)),
      { path: SNAPSHOT, ...snapshot },
    ],
    0o600,
  )) {
    hash.update(chunk);
    yield chunk;
  }
  yield Buffer.from(`${hash.digest('hex')}\n`);
}

export function backupBytes(contents: Contents, password: string | undefined): AsyncGenerator<Buffer> {
  return encrypted(archiveOf(contents), password);
}

export function writeBackup(path: string, contents: Contents, password: string | undefined): Promise<void> {
  return writePrivately(path, backupBytes(contents, password));
}
