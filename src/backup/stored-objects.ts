import protobuf from 'protobufjs/minimal.js';
import { scanBucket } from './bolt.js';

// etcd keeps each version of a key under its revision. A deletion is a revision with one more byte.
const REVISION_BYTES = 17;
const [KEY, VALUE] = [0x0a, 0x2a];

export interface Wanted {
  /** The keys whose values are needed. */
  read: string[];
  /** The start of the keys whose names are enough. */
  listed: string;
}

interface Version {
  key: string;
  revision: string;
  /** Undefined for a deletion. */
  value?: Buffer;
}

function versionOf(revision: Buffer, message: Buffer, wanted: Wanted): Version | undefined {
  if (revision.length < REVISION_BYTES || message[0] !== KEY) return undefined;
  const reader = protobuf.Reader.create(message.subarray(1));
  try {
    const version = { key: reader.string(), revision: revision.toString('hex') };
    const isListed = version.key.startsWith(wanted.listed);
    if (!isListed && !wanted.read.includes(version.key)) return undefined;
    if (revision.length > REVISION_BYTES) return version;
    if (isListed) return { ...version, value: Buffer.alloc(0) };
    for (let tag = reader.uint32(); tag !== VALUE; tag = reader.uint32()) reader.skipType(tag & 7);
    return { ...version, value: Buffer.from(reader.bytes()) };
  } catch (error) {
    // A freed page may have been overwritten in part.
    if (error instanceof RangeError || (error instanceof Error && /varint|wire type/.test(error.message)))
      return undefined;
    throw error;
  }
}

/** The wanted keys that exist in a snapshot, with their latest values. */
export async function storedObjects(chunks: AsyncIterable<Buffer>, wanted: Wanted): Promise<Map<string, Buffer>> {
  const versions = await scanBucket(chunks, 'key', (revision, message) => versionOf(revision, message, wanted));
  const objects = new Map<string, Buffer>();
  for (const { key, value } of versions.sort((left, right) => (left.revision < right.revision ? -1 : 1))) {
    if (value) objects.set(key, value);
    else objects.delete(key);
  }
  return objects;
}

/** One entry of a ConfigMap as the API server stores it. */
export function configMapEntry(stored: Buffer | undefined, name: string): string | undefined {
  const start = Buffer.from(protobuf.Writer.create().uint32(KEY).string(name).uint32(0x12).finish());
  const at = stored?.lastIndexOf(start) ?? -1;
  return stored && at >= 0 ? protobuf.Reader.create(stored.subarray(at + start.length)).string() : undefined;
}
