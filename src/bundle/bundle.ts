import { createReadStream } from 'node:fs';
import { open, type FileHandle } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { Header } from 'tar';
import { sha256 } from '../base/digest.js';
import { Failure, messageOf } from '../base/errors.js';
import { isMapping } from '../base/merge.js';
import { blobPath, blobsOf, BUNDLE_FORMAT, CHECKSUM_ENTRY, damaged, INDEX_ENTRY } from './format.js';
import { indexSchema, ownerOf, type Blob, type BundleIndex } from './format.js';
import { BLOCK, checked, CHUNK_BYTES, paddingOf } from './tar.js';

interface Extent {
  start: number;
  size: number;
}

/** Far above any real bundle; they bound the memory that a wrong file can take. */
const MOST_INDEX_BYTES = 2 ** 24;
const MOST_ENTRIES = 100_000;

async function bytesAt(file: FileHandle, { start, size }: Extent): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.alloc(size), 0, size, start);
  return buffer.subarray(0, bytesRead);
}

/** Undefined for a block that is no header. */
function headerIn(block: Buffer): Header | undefined {
  try {
    const header = new Header(block);
    return header.cksumValid || header.nullBlock ? header : undefined;
  } catch (error) {
    if (/base256|safe integer/.test(messageOf(error))) return undefined;
    throw error;
  }
}

/** Hops from header to header, so that any entry can later be read by itself. */
async function extentsIn(file: FileHandle, path: string): Promise<Map<string, Extent>> {
  const extents = new Map<string, Extent>();
  const { size: end } = await file.stat();
  for (let at = 0, count = 0; count < MOST_ENTRIES; count += 1) {
    if (at + 2 * BLOCK > end) throw damaged(path, `it ends early, after ${end} bytes`);
    const header = headerIn(await bytesAt(file, { start: at, size: BLOCK }));
    if (header?.nullBlock) return extents;
    const { path: name, size = -1 } = header ?? {};
    if (name === undefined || !(size >= 0))
      throw damaged(path, at === 0 ? 'it is not a plain tar archive' : `the header at byte ${at} is not valid`);
    extents.set(name, { start: at + BLOCK, size });
    at += BLOCK + size + paddingOf(size);
  }
  throw damaged(path, `it has more than ${MOST_ENTRIES} entries`);
}

function parseIndex(path: string, text: string): BundleIndex {
  let data: unknown;
  try {
    data = JSON.parse(text);
  } catch (error) {
    throw damaged(path, `its index is not JSON (${messageOf(error)})`);
  }
  if (isMapping(data) && typeof data.format === 'number' && data.format > BUNDLE_FORMAT) {
    throw new Failure({
      code: 'bundle-format',
      message: `The bundle ${path} has format ${data.format}, and this Kubewright reads format ${BUNDLE_FORMAT}.`,
      next: 'Use the Kubewright that made it, or make it again with this one.',
    });
  }
  const parsed = indexSchema.safeParse(data);
  if (parsed.success) return parsed.data;
  throw damaged(path, `its index has no valid ${parsed.error.issues[0]?.path.join('.') ?? 'content'}`);
}

/** An archive whose every file has matched its checksum. */
export class Bundle {
  private constructor(
    readonly path: string,
    readonly index: BundleIndex,
    /** The SHA-256 of the index, which covers all the rest. */
    readonly checksum: string,
    private readonly extents: ReadonlyMap<string, Extent>,
  ) {}

  /** Reads the whole archive once. */
  static async open(path: string, signal?: AbortSignal): Promise<Bundle> {
    try {
      const file = await open(path);
      const bundle = await Bundle.load(file, path).finally(() => file.close());
      for (const blob of blobsOf(bundle.index))
        await finished(Readable.from(bundle.read(blob, signal), { objectMode: false }).resume());
      return bundle;
    } catch (error) {
      if (!(error instanceof Error && 'syscall' in error)) throw error;
      const next = 'Correct the path, or make the bundle with kubewright bundle create.';
      const message = `The bundle ${path} cannot be read.`;
      throw new Failure({ code: 'file-unreadable', message, evidence: [messageOf(error)], next }, { cause: error });
    }
  }

  private static async load(file: FileHandle, path: string): Promise<Bundle> {
    const extents = await extentsIn(file, path);
    const textOf = async (name: string): Promise<string> => {
      const extent = extents.get(name);
      if (!extent || extent.size > MOST_INDEX_BYTES) throw damaged(path, `it has no usable ${name}`);
      return (await bytesAt(file, extent)).toString();
    };
    const text = await textOf(INDEX_ENTRY);
    const checksum = sha256(text);
    if (!(await textOf(CHECKSUM_ENTRY)).startsWith(checksum))
      throw damaged(path, 'its index does not match its checksum');
    return new Bundle(path, parseIndex(path, text), checksum, extents);
  }

  /** Checks the blob again, because the file may have changed since it was opened. */
  read(blob: Blob, signal?: AbortSignal): AsyncIterable<Buffer> {
    const { start, size } = this.extents.get(blobPath(blob)) ?? {};
    if (start === undefined || size === undefined)
      throw damaged(this.path, `a file of ${ownerOf(this.index, blob)} is missing`);
    const chunks =
      size === 0
        ? Readable.from([])
        : createReadStream(this.path, { start, end: start + size - 1, highWaterMark: CHUNK_BYTES, signal });
    return checked(chunks, blob, () =>
      damaged(this.path, `a file of ${ownerOf(this.index, blob)} does not match its checksum`),
    );
  }
}
