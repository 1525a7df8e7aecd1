import protobuf from 'protobufjs/light.js';

// The fields of etcd's gRPC API that Kubewright uses, by their numbers on the wire.
const field = (id: number, type: string): protobuf.IField => ({ id, type });
const list = (id: number, type: string): protobuf.IField => ({ id, type, rule: 'repeated' });
const keyRange = { key: field(1, 'bytes'), end: field(2, 'bytes') };

const MESSAGES = {
  Empty: {},
  Header: { clusterId: field(1, 'uint64'), memberId: field(2, 'uint64'), revision: field(3, 'int64') },
  Id: { id: field(1, 'uint64') },
  Member: {
    id: field(1, 'uint64'),
    name: field(2, 'string'),
    peerUrls: list(3, 'string'),
    clientUrls: list(4, 'string'),
    learner: field(5, 'bool'),
  },
  Members: { members: list(2, 'Member') },
  NewMember: { peerUrls: list(1, 'string'), learner: field(2, 'bool') },
  Status: {
    header: field(1, 'Header'),
    version: field(2, 'string'),
    size: field(3, 'int64'),
    leader: field(4, 'uint64'),
    appliedIndex: field(7, 'uint64'),
    errors: list(8, 'string'),
    sizeInUse: field(9, 'int64'),
    quota: field(12, 'int64'),
  },
  Range: { ...keyRange, limit: field(3, 'int64'), keysOnly: field(8, 'bool'), countOnly: field(9, 'bool') },
  Entry: { key: field(1, 'bytes'), revision: field(3, 'int64') },
  Entries: { entries: list(2, 'Entry'), more: field(3, 'bool'), count: field(4, 'int64') },
  Compaction: { revision: field(1, 'int64'), physical: field(2, 'bool') },
  AlarmRequest: { action: field(1, 'int32'), memberId: field(2, 'uint64'), alarm: field(3, 'int32') },
  Delete: keyRange,
  Deleted: { count: field(2, 'int64') },
  Chunk: { remaining: field(2, 'uint64'), blob: field(3, 'bytes') },
};

export type MessageName = keyof typeof MESSAGES;

const root = protobuf.Root.fromJSON({
  nested: Object.fromEntries(Object.entries(MESSAGES).map(([name, fields]) => [name, { fields }])),
});

export function encode(name: MessageName, value: Record<string, unknown>): Uint8Array {
  const type = root.lookupType(name);
  return type.encode(type.fromObject(value)).finish();
}

/** 64-bit numbers come back as decimal text. */
export function decode(name: MessageName, bytes: Uint8Array): unknown {
  const type = root.lookupType(name);
  return type.toObject(type.decode(bytes), { longs: String, defaults: true });
}
