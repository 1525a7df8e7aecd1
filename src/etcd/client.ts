import { attempt, Failure } from '../base/errors.js';
import type { GrpcConnection } from './grpc.js';
import { decode, encode, type MessageName } from './messages.js';

export interface Member {
  id: string;
  /** Empty until the member has started. */
  name: string;
  peerUrls: string[];
  clientUrls: string[];
  learner: boolean;
}

export interface MemberStatus {
  header: { clusterId: string; memberId: string; revision: string };
  version: string;
  size: string;
  leader: string;
  appliedIndex: string;
  errors: string[];
  quota: string;
  sizeInUse: string;
}

export interface Entry {
  key: string;
  revision: string;
}

interface Entries {
  entries: { key: Buffer; revision: string }[];
  more: boolean;
  count: string;
}

const READ_TIMEOUT_MS = 5000;
const WRITE_TIMEOUT_MS = 30_000;
const MAINTENANCE_TIMEOUT_MS = 600_000;
const [DEACTIVATE, NOSPACE] = [2, 1];
const PAGE_SIZE = 10_000;

/** The keys that start with `prefix/`, so that `/registry` never takes in `/registry-other`. */
function below(prefix: string): { key: Buffer; end: Buffer } {
  if (!/^\/.*[^/]$/.test(prefix)) throw new RangeError(`"${prefix}" is not a key prefix`);
  return { key: Buffer.from(`${prefix}/`), end: Buffer.from(`${prefix}0`) };
}

/** One etcd member. */
export class Etcd {
  constructor(private readonly connection: GrpcConnection) {}

  async status(): Promise<MemberStatus> {
    return (await this.call('Maintenance/Status', ['Empty', {}], 'Status')) as MemberStatus;
  }

  /** A linearizable read, which succeeds only on a voting member that is in touch with a quorum. */
  async checkQuorum(): Promise<void> {
    await this.call('KV/Range', ['Range', { key: Buffer.from('health'), countOnly: true }], 'Entries');
  }

  async members(): Promise<Member[]> {
    return ((await this.call('Cluster/MemberList', ['Empty', {}], 'Members')) as { members: Member[] }).members;
  }

  async addLearner(peerUrl: string): Promise<void> {
    await this.call(
      'Cluster/MemberAdd',
      ['NewMember', { peerUrls: [peerUrl], learner: true }],
      'Empty',
      WRITE_TIMEOUT_MS,
    );
  }

  async promote(id: string): Promise<void> {
    await this.call('Cluster/MemberPromote', ['Id', { id }], 'Empty', WRITE_TIMEOUT_MS);
  }

  async remove(id: string): Promise<void> {
    await this.call('Cluster/MemberRemove', ['Id', { id }], 'Empty', WRITE_TIMEOUT_MS);
  }

  /** Only the leader accepts this. */
  async handLeadershipTo(id: string): Promise<void> {
    await this.call('Maintenance/MoveLeader', ['Id', { id }], 'Empty', WRITE_TIMEOUT_MS);
  }

  /** Drops the history before a revision. */
  async compact(revision: string): Promise<void> {
    const request = { revision, physical: true };
    const done = await attempt(this.call('KV/Compact', ['Compaction', request], 'Empty', MAINTENANCE_TIMEOUT_MS));
    // An API server or an earlier try has got there first.
    if (done instanceof Failure && !done.message.includes('has been compacted')) throw done;
  }

  /** The member answers nobody meanwhile. */
  async defragment(): Promise<void> {
    await this.call('Maintenance/Defragment', ['Empty', {}], 'Empty', MAINTENANCE_TIMEOUT_MS);
  }

  async clearSpaceAlarm(memberId: string): Promise<void> {
    const request = { action: DEACTIVATE, memberId, alarm: NOSPACE };
    await this.call('Maintenance/Alarm', ['AlarmRequest', request], 'Empty', WRITE_TIMEOUT_MS);
  }

  async count(prefix: string): Promise<number> {
    return Number(
      ((await this.call('KV/Range', ['Range', { ...below(prefix), countOnly: true }], 'Entries')) as Entries).count,
    );
  }

  async *keys(prefix: string): AsyncGenerator<Entry> {
    const range = below(prefix);
    for (let more = true; more;) {
      const page = (await this.call(
        'KV/Range',
        ['Range', { ...range, limit: PAGE_SIZE, keysOnly: true }],
        'Entries',
        WRITE_TIMEOUT_MS,
      )) as Entries;
      for (const { key, revision } of page.entries) yield { key: key.toString(), revision };
      const last = page.entries.at(-1);
      if (last) range.key = Buffer.concat([last.key, Buffer.from([0])]);
      more = page.more;
    }
  }

  async deleteBelow(prefix: string): Promise<number> {
    return Number(
      ((await this.call('KV/DeleteRange', ['Delete', below(prefix)], 'Deleted', WRITE_TIMEOUT_MS)) as { count: string })
        .count,
    );
  }

  /** The database, followed by its SHA-256. */
  async *snapshot(): AsyncGenerator<{ blob: Buffer; remaining: string }> {
    for await (const message of this.connection.call(
      '/etcdserverpb.Maintenance/Snapshot',
      encode('Empty', {}),
      WRITE_TIMEOUT_MS,
    )) {
      yield decode('Chunk', message) as { blob: Buffer; remaining: string };
    }
  }

  close(): void {
    this.connection.close();
  }

  private async call(
    method: string,
    request: [MessageName, Record<string, unknown>],
    reply: MessageName,
    timeoutMs = READ_TIMEOUT_MS,
  ): Promise<unknown> {
    let last: Uint8Array = new Uint8Array();
    for await (const message of this.connection.call(`/etcdserverpb.${method}`, encode(...request), timeoutMs))
      last = message;
    return decode(reply, last);
  }
}
