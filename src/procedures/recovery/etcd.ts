import { Readable } from 'node:stream';
import type { Backup } from '../../backup/format.js';
import { hostAsset, sh } from '../../base/shell.js';
import { RECORDS, RESTORE_RECORD } from '../../cluster/layout.js';
import { storePath, type Program } from '../../components/component.js';
import { peerUrl } from '../../components/etcd.js';
import type { Machine } from '../../components/machine.js';
import type { RestoreRecord } from '../../observe/records.js';
import { stopChild } from '../../ssh/process.js';
import { inspect, job, TRANSFER_TIMEOUT_MS, write, type Context } from '../context.js';
import { writeFile } from '../prepare.js';
import { upload } from '../upload.js';

/** One host's part in a restore. */
export interface Part {
  machine: Machine;
  restore: RestoreRecord;
  etcdutl: Program;
}

/** Where the data comes from: a file on this machine, or the database of a surviving member. */
export type Origin = Backup | string;

function library({ restore, etcdutl }: Part): string {
  return sh`GENERATION=${restore.generation} ETCDUTL=${storePath(etcdutl)}\n` + hostAsset('restore.sh');
}

export function recordScript(restore: RestoreRecord): string {
  return writeFile(RESTORE_RECORD, `${JSON.stringify(restore, null, 2)}\n`);
}

export async function noteRestore(context: Context, host: string, restore: RestoreRecord): Promise<void> {
  await write(context, host, recordScript(restore));
}

async function receive(context: Context, part: Part, content: AsyncIterable<Buffer>, size: number): Promise<void> {
  async function* counted(): AsyncGenerator<Buffer> {
    let sent = 0;
    for await (const chunk of content) {
      context.progress((sent += chunk.length), size);
      yield chunk;
    }
  }
  const script = sh`rm -f $records/restore-*.db*
    (umask 077 && cat >$snapshot.part)
    [ "$(stat -c %s $snapshot.part)" = ${size} ] || { rm $snapshot.part; echo 'the transfer ended early: unexpected EOF' >&2; exit 1; }
    sync -d $snapshot.part && mv -T $snapshot.part $snapshot`;
  const input = Readable.from(counted(), { objectMode: false });
  const options = { input, timeoutMs: TRANSFER_TIMEOUT_MS, signal: context.signal };
  await write(context, part.machine.name, library(part) + script, options).finally(() => input.destroy());
}

/** Puts etcdutl and the snapshot on the host. The survivor's database passes through memory only. */
export async function sendSnapshot(context: Context, part: Part, origin: Origin): Promise<void> {
  await upload(context, part.machine.name, [part.etcdutl]);
  if ((await inspect(context, part.machine.name, `${library(part)}[ -f $snapshot ] || echo missing`)) === '') return;
  context.activity('sending the snapshot');
  if (typeof origin !== 'string') return receive(context, part, origin.snapshot(), origin.snapshotBytes);
  const path = `${RECORDS}/restore-${part.restore.generation}.db`;
  const size = Number(await inspect(context, origin, sh`stat -c %s ${path}`));
  const sender = await context.access.connections.shell(origin).start(sh`cat ${path}`);
  await receive(context, part, sender.stdout, size).finally(() => stopChild(sender));
}

function buildScript({ machine, restore }: Part): string {
  const peers = restore.peers.map(({ name, address }) => `${name}=${peerUrl(address)}`).join(',');
  const flags = [
    ...['--name', machine.name, '--initial-cluster', peers],
    ...['--initial-advertise-peer-urls', peerUrl(machine.nodeAddresses[0])],
    // A member's own database ends in no checksum.
    ...(restore.survivor === undefined ? [] : ['--skip-hash-check']),
  ];
  return sh`kw_build_member ${restore.revision} ${flags}\n`;
}

/** Builds the member's new data beside the old, which proves that etcd can read the snapshot. */
export async function buildMember(context: Context, part: Part, origin: Origin): Promise<void> {
  if ((await inspect(context, part.machine.name, `${library(part)}kw_built || echo missing`)) === '') return;
  await sendSnapshot(context, part, origin);
  context.activity('unpacking the snapshot');
  await job(context, part.machine.name, library(part) + buildScript(part));
}

/** Gives a first control plane its data, each time that kubeadm init starts over. */
export function seedScript(part: Part): string {
  return `${library(part)}rm -f $records/etcd-generation\n${buildScript(part)}kw_swap_member\n`;
}

export async function stopApiServer(context: Context, host: string, restore: RestoreRecord): Promise<void> {
  context.activity('waiting for the API server to stop');
  await job(
    context,
    host,
    `${recordScript(restore)}kw_stop_pods kube-apiserver kube-controller-manager kube-scheduler`,
  );
}

/** A member that stops in good order writes all that it has applied to its database. */
export async function copySurvivor(context: Context, part: Part): Promise<void> {
  context.activity('waiting for etcd to stop');
  const copy = 'kw_stop_etcd\n[ -f $snapshot ] || kw_write $snapshot 600 <$data/member/snap/db';
  await job(context, part.machine.name, recordScript(part.restore) + library(part) + copy);
}

export async function swapMember(context: Context, part: Part): Promise<void> {
  const host = part.machine.name;
  const output = await job(context, host, `${recordScript(part.restore)}${library(part)}kw_stop_etcd\nkw_swap_member`);
  for (const [, text = ''] of output.matchAll(/^notice (.*)$/gm)) context.notice(`${host}: ${text}`);
}

export async function startMember(context: Context, host: string): Promise<void> {
  await job(context, host, `${hostAsset('restore.sh')}kw_start_etcd`);
}

/** Starts a member, and waits until it has applied what its log holds. */
export async function wakeSurvivor(context: Context, host: string): Promise<void> {
  await startMember(context, host);
  const script = `replayed() { [[ $(kw_get 2381 /metrics) =~ $'\\n'etcd_server_proposals_applied_total\\ [1-9] ]]; }
    kw_await replayed || { echo 'etcd has not read its log' >&2; exit 1; }`;
  await inspect(context, host, script, context.signal);
}
