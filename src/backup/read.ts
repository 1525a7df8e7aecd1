import { createReadStream } from 'node:fs';
import { Header } from 'tar';
import { Failure, messageOf } from '../base/errors.js';
import { Trailer } from '../base/trailer.js';
import { BLOCK, paddingOf } from '../bundle/tar.js';
import { PKI } from '../cluster/layout.js';
import { parseControlPlaneRecord, parseRecord } from '../observe/records.js';
import { Bytes } from './bytes.js';
import { decrypter, HEADER_BYTES, SALTED } from './cipher.js';
import * as format from './format.js';
import { configMapEntry, storedObjects } from './stored-objects.js';

const { damaged } = format;
const CHUNK_BYTES = 1 << 20;
const BOLT_MAGIC = 'edda0ced';

type Source = () => AsyncIterable<Buffer>;
export type Kind = 'archive' | 'encrypted' | 'snapshot';

async function* chunksOf(path: string, start = 0): AsyncGenerator<Buffer> {
  try {
    yield* createReadStream(path, { highWaterMark: CHUNK_BYTES, ...(start > 0 && { start }) }) as AsyncIterable<Buffer>;
  } catch (error) {
    const problem = { code: 'file-unreadable', file: path, message: 'The file cannot be read.' };
    throw new Failure({ ...problem, evidence: [messageOf(error)], next: 'Check its path.' }, { cause: error });
  }
}

async function headOf(source: Source): Promise<Buffer> {
  const bytes = new Bytes(source());
  return bytes.read(32).finally(() => bytes.close());
}

function kindOf(head: Buffer): Kind | undefined {
  if (head.toString('latin1').startsWith(`${format.INDEX}\0`)) return 'archive';
  if (head.toString('latin1').startsWith(SALTED)) return 'encrypted';
  return head.subarray(16, 20).toString('hex') === BOLT_MAGIC ? 'snapshot' : undefined;
}

/** What a file looks like, by its first bytes. */
export async function kindOfFile(path: string): Promise<Kind | undefined> {
  return kindOf(await headOf(() => chunksOf(path)));
}

async function* slice(source: Source, offset: number, size: number): AsyncGenerator<Buffer> {
  const bytes = new Bytes(source());
  try {
    await bytes.skip(offset);
    yield* bytes.take(size);
  } finally {
    await bytes.close();
  }
}

/** Gives the checksum and the size. */
async function verify(path: string, chunks: AsyncIterable<Buffer>, form: 'bytes' | 'line'): Promise<[string, number]> {
  const trailer = new Trailer(form);
  const size = await new Bytes(trailer.watch(chunks)).skip(Infinity);
  const checksum = trailer.verified();
  if (checksum === undefined) throw damaged(path, 'it does not match its checksum, so it was cut short or changed');
  return [checksum, size];
}

/** The texts before the snapshot, which comes last, and where that lies. */
async function entriesOf(path: string, bytes: Bytes): Promise<{ texts: Map<string, string>; at: [number, number] }> {
  const texts = new Map<string, string>();
  for (let offset = BLOCK, count = 0; count < format.MOST_ENTRIES; offset += BLOCK, count += 1) {
    const block = await bytes.read(BLOCK);
    const { path: name, size = 0, cksumValid } = new Header(block.length === BLOCK ? block : undefined);
    if (!cksumValid || name === undefined) break;
    if (name === format.SNAPSHOT) return { texts, at: [offset, size] };
    if (size > format.MOST_ENTRY_BYTES) throw damaged(path, `its entry ${name} is too large`);
    texts.set(name, (await bytes.read(size)).toString());
    offset += size + (await bytes.skip(paddingOf(size)));
  }
  throw damaged(path, 'it holds no snapshot');
}

async function clusterIn(
  snapshot: Source,
  prefix: string,
): Promise<{ nodes: string[]; settings?: string; authority?: string }> {
  const own = `${prefix}/configmaps/kube-system/kubewright`;
  const root = `${prefix}/configmaps/kube-system/kube-root-ca.crt`;
  const listed = `${prefix}/minions/`;
  const objects = await storedObjects(snapshot(), { read: [own, root], listed });
  return {
    nodes: [...objects.keys()].flatMap((key) => (key.startsWith(listed) ? key.slice(listed.length) : [])).sort(),
    settings: configMapEntry(objects.get(own), 'controlPlane'),
    authority: configMapEntry(objects.get(root), 'ca.crt'),
  };
}

async function openArchive(path: string, source: Source): Promise<format.Backup> {
  const [id] = await verify(path, source(), 'line');
  const bytes = new Bytes(source());
  const { texts, at } = await entriesOf(path, bytes).finally(() => bytes.close());
  const { time, host, controlPlane } = parseRecord(format.indexSchema, texts.get(format.INDEX) ?? '', path);
  const record = parseControlPlaneRecord(JSON.stringify(controlPlane ?? null), path);
  const missing = format.keyPaths(record).find((key) => !texts.get(key.slice(1)));
  if (missing !== undefined) throw damaged(path, `it lacks ${missing}`);
  // Only known paths are ever written to a host.
  const keys = Object.fromEntries(
    [...format.keyPaths(record), ...format.DEDICATED_CA].flatMap((key) => {
      const text = texts.get(key.slice(1));
      return text === undefined ? [] : [[key, text] as const];
    }),
  );
  const snapshot = (): AsyncIterable<Buffer> => slice(source, ...at);
  const [, snapshotBytes] = await verify(path, snapshot(), 'bytes');
  const authority = keys[`${PKI}/ca.crt`] ?? '';
  const { nodes } = await clusterIn(snapshot, record.etcd.prefix);
  return { path, id, clusterId: host.clusterId, time, record, authority, nodes, keys, snapshot, snapshotBytes };
}

async function openSnapshot(path: string, snapshot: Source, prefix: string): Promise<format.Backup> {
  const [id, snapshotBytes] = await verify(path, snapshot(), 'bytes');
  const { nodes, settings, authority } = await clusterIn(snapshot, prefix);
  if (settings === undefined || authority === undefined) {
    throw new Failure({
      code: 'backup-foreign',
      file: path,
      message: `The snapshot holds no cluster of Kubewright's under ${prefix}.`,
      next: 'Check the file and etcd.prefix.',
    });
  }
  const record = parseControlPlaneRecord(settings, path);
  return { path, id, record, authority, nodes, keys: {}, snapshot, snapshotBytes };
}

/** Asked only for an encrypted file. */
type Password = () => string | undefined;

/** The content of a file that may be encrypted. `fits` tells by its first bytes whether the password was right. */
export async function plainSource(
  path: string,
  ask: Password,
  fits = (head: Buffer): boolean => kindOf(head) !== undefined,
): Promise<Source> {
  const head = await headOf(() => chunksOf(path));
  if (kindOf(head) !== 'encrypted') return () => chunksOf(path);
  const password = ask();
  if (password !== undefined) {
    const source = await decrypter(head, () => chunksOf(path, HEADER_BYTES), password);
    if (fits(await headOf(source))) return source;
  }
  throw new Failure({
    code: 'backup-password',
    file: path,
    message:
      password === undefined
        ? 'The file is encrypted, and no password was given.'
        : 'The password does not open the file, or its start is damaged.',
    next: 'Give its password with --password-file, --ask-backup-pass or KUBEWRIGHT_BACKUP_PASSWORD.',
  });
}

export interface OpenOptions {
  password: Password;
  /** Where a bare snapshot keeps the cluster's objects. */
  prefix: string;
}

/** Reads all of a backup or a bare snapshot, and throws unless it is whole. */
export async function openBackup(path: string, { password, prefix }: OpenOptions): Promise<format.Backup> {
  const source = await plainSource(path, password);
  const kind = kindOf(await headOf(source));
  if (kind === 'snapshot') return openSnapshot(path, source, prefix);
  if (kind === 'archive') return openArchive(path, source);
  throw damaged(path, 'it starts like neither a backup nor an etcd snapshot');
}
