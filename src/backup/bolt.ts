import { Bytes } from './bytes.js';

// etcd's database is a bbolt file: a tree of pages, among which freed ones still hold old data. A backup may be
// encrypted and so is read from start to end. Each page is therefore summed up, and the tree is walked afterwards.

const [HEADER_BYTES, ELEMENT_BYTES] = [16, 16];
const [BRANCH, LEAF] = [1, 2];
const IS_BUCKET = 1;
/** Far more than etcd's largest request makes of one page. */
const MOST_PAGE_BYTES = 1 << 26;

/** Gives what is worth keeping of an entry. The buffers are valid only during the call. */
export type Picker<T> = (key: Buffer, value: Buffer) => T | undefined;

interface Summary<T> {
  children: number[];
  /** The root page of each bucket, by its name. */
  buckets: [string, number][];
  picked: T[];
}

function summaryOf<T>(page: Buffer, pick: Picker<T>): Summary<T> {
  const summary: Summary<T> = { children: [], buckets: [], picked: [] };
  const end = Math.min(HEADER_BYTES + page.readUInt16LE(10) * ELEMENT_BYTES, page.length);
  for (let at = HEADER_BYTES; at < end; at += ELEMENT_BYTES) {
    if (page.readUInt16LE(8) === BRANCH) {
      summary.children.push(Number(page.readBigUInt64LE(at + 8)));
      continue;
    }
    const keyStart = at + page.readUInt32LE(at + 4);
    const valueStart = keyStart + page.readUInt32LE(at + 8);
    const key = page.subarray(keyStart, valueStart);
    const value = page.subarray(valueStart, valueStart + page.readUInt32LE(at + 12));
    if (!(page.readUInt32LE(at) & IS_BUCKET)) {
      const picked = pick(key, value);
      if (picked !== undefined) summary.picked.push(picked);
    } else if (value.length >= 8) summary.buckets.push([key.toString(), Number(value.readBigUInt64LE(0))]);
  }
  return summary;
}

async function summariesOf<T>(bytes: Bytes, pageSize: number, pick: Picker<T>): Promise<Map<number, Summary<T>>> {
  const summaries = new Map<number, Summary<T>>();
  // A freed page may claim the pages after it as its overflow, so each of those is also tried as a page of its own.
  let open: { id: number; last: number; parts: Buffer[] }[] = [];
  for (let id = 1; ; id += 1) {
    const page = await bytes.read(pageSize);
    if (page.length < pageSize) return summaries;
    const overflow = page.readUInt32LE(12);
    const isPage = Number(page.readBigUInt64LE(0)) === id && [BRANCH, LEAF].includes(page.readUInt16LE(8));
    if (isPage && overflow * pageSize < MOST_PAGE_BYTES) open.push({ id, last: id + overflow, parts: [] });
    for (const each of open) each.parts.push(page);
    for (const each of open.filter(({ last }) => last === id))
      summaries.set(each.id, summaryOf(Buffer.concat(each.parts), pick));
    open = open.filter(({ last }) => last > id);
  }
}

function treeAt<T>(summaries: Map<number, Summary<T>>, root: number | undefined): Summary<T>[] {
  const ids = new Set(root === undefined ? [] : [root]);
  for (const id of ids) for (const child of summaries.get(id)?.children ?? []) ids.add(child);
  return [...ids].flatMap((id) => summaries.get(id) ?? []);
}

/** What `pick` keeps of the live entries of one bucket, in no particular order. */
export async function scanBucket<T>(chunks: AsyncIterable<Buffer>, bucket: string, pick: Picker<T>): Promise<T[]> {
  const bytes = new Bytes(chunks);
  try {
    const meta = await bytes.read(40);
    const pageSize = meta.length === 40 ? meta.readUInt32LE(24) : 0;
    if (pageSize < 1024 || pageSize > 65_536 || pageSize % ELEMENT_BYTES !== 0) return [];
    await bytes.skip(pageSize - meta.length);
    const summaries = await summariesOf(bytes, pageSize, pick);
    const roots = new Map(treeAt(summaries, Number(meta.readBigUInt64LE(32))).flatMap(({ buckets }) => buckets));
    return treeAt(summaries, roots.get(bucket)).flatMap(({ picked }) => picked);
  } finally {
    await bytes.close();
  }
}
