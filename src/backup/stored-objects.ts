import protobuf from 'protobufjs/minimal.js';

// etcd's database holds each version of a key as one unbroken protobuf message, so the few objects that say whose
// snapshot this is can be found without reading its tree.

/** More than any message that is looked for. */
const WINDOW_BYTES = 1 << 18;
const [KEY, CREATED, MODIFIED, VERSION, VALUE] = [0x0a, 0x10, 0x18, 0x20, 0x2a];

function prefixOf(text: string, nextTag: number): Buffer {
  return Buffer.from(protobuf.Writer.create().uint32(KEY).string(text).uint32(nextTag).finish());
}

/** Reads from a message's second field on. Undefined where it is cut off or is none. */
function versionAt(bytes: Buffer): { revision: number; value: Buffer } | undefined {
  const reader = protobuf.Reader.create(bytes);
  const numberAfter = (tag: number): number =>
    reader.uint32() === tag ? protobuf.util.LongBits.from(reader.int64()).toNumber() : NaN;
  try {
    const [created, revision, version] = [numberAfter(CREATED), numberAfter(MODIFIED), numberAfter(VERSION)];
    if (Number.isNaN(created + revision + version) || reader.uint32() !== VALUE) return undefined;
    return { revision, value: Buffer.from(reader.bytes()) };
  } catch (error) {
    if (error instanceof RangeError || (error instanceof Error && /varint/.test(error.message))) return undefined;
    throw error;
  }
}

/** The latest value of each of these keys in a snapshot. */
export async function latestValues(chunks: AsyncIterable<Buffer>, keys: string[]): Promise<(Buffer | undefined)[]> {
  const wanted = keys.map((key) => ({
    start: prefixOf(key, CREATED),
    best: undefined as ReturnType<typeof versionAt>,
  }));
  let window = Buffer.alloc(0);
  for await (const chunk of chunks) {
    window = Buffer.concat([window.subarray(-WINDOW_BYTES), chunk]);
    for (const each of wanted) {
      for (let at = window.indexOf(each.start); at >= 0; at = window.indexOf(each.start, at + 1)) {
        const found = versionAt(window.subarray(at + each.start.length - 1));
        each.best = found && found.revision > (each.best?.revision ?? 0) ? found : each.best;
      }
    }
  }
  return wanted.map(({ best }) => best?.value);
}

/** One entry of a ConfigMap as the API server stores it. */
export function configMapEntry(stored: Buffer | undefined, name: string): string | undefined {
  const start = prefixOf(name, 0x12);
  const at = stored?.lastIndexOf(start) ?? -1;
  return stored && at >= 0 ? protobuf.Reader.create(stored.subarray(at + start.length)).string() : undefined;
}
