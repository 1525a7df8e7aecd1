import { attempt, Failure } from '../base/errors.js';
import { sh } from '../base/shell.js';
import { milliseconds } from '../cluster/fields.js';
import { ETCD_CLIENT_PKI, ETCD_GENERATION, ETCD_PKI, RECORDS } from '../cluster/layout.js';
import { canAdd } from '../cluster/quorum.js';
import { ETCD_BOOTSTRAP, ETCD_UNIT, peerUrl } from '../components/etcd.js';
import type { Machine } from '../components/machine.js';
import type { KeyPair } from '../etcd/certificates.js';
import { inspect, job, until, write, type Context } from './context.js';
import { awaitEtcd, etcdClientFor, generationScript, memberAt } from './etcd-members.js';
import { writeFile } from './prepare.js';

const certificates = (): Promise<typeof import('../etcd/certificates.js')> => import('../etcd/certificates.js');
const lifetimeMs = ({ settings }: Context): number => milliseconds(settings.kubernetes.certificateValidity ?? '8760h');

const pairScript = (path: string, { cert, key }: KeyPair): string =>
  writeFile(`${path}.key`, key) + writeFile(`${path}.crt`, cert, '644');

async function authorityOn(context: Context, host: string): Promise<KeyPair> {
  const [cert = '', key = ''] = await context.access.readFiles(host, [`${ETCD_PKI}/ca.crt`, `${ETCD_PKI}/ca.key`]);
  return { cert, key };
}

/** Every member keeps the CA, so that any of them can bring in the next. */
async function memberScript(context: Context, machine: Machine, authority: KeyPair): Promise<string> {
  const serves = [machine.name, 'localhost', '127.0.0.1', ...machine.nodeAddresses];
  const member = await (
    await certificates()
  ).issue(authority, { name: machine.name, serves, lifetimeMs: lifetimeMs(context) });
  return pairScript(`${ETCD_PKI}/ca`, authority) + pairScript(`${ETCD_PKI}/member`, member);
}

function startScript(state: 'new' | 'existing', peers: string[]): string {
  return (
    sh`touch ${RECORDS}/owns-etcd-data\n` +
    writeFile(ETCD_BOOTSTRAP, `ETCD_INITIAL_CLUSTER_STATE=${state}\nETCD_INITIAL_CLUSTER=${peers.join(',')}\n`) +
    sh`kw_systemctl restart ${ETCD_UNIT}
      started() { kw_keeps_failing ${ETCD_UNIT} && kw_unit_failed ${ETCD_UNIT}; [ -n "$(kw_pid_of etcd)" ] && [ -d /var/lib/etcd/member/wal ]; }
      kw_await started || kw_unit_failed ${ETCD_UNIT}
      rm ${ETCD_BOOTSTRAP}\n`
  );
}

export async function awaitMember(context: Context, host: string): Promise<void> {
  context.activity('waiting for etcd');
  await inspect(
    context,
    host,
    sh`up() { kw_keeps_failing ${ETCD_UNIT} && kw_unit_failed ${ETCD_UNIT}; kw_etcd_healthy; }; kw_await up || kw_unit_failed ${ETCD_UNIT}`,
  );
}

async function ownOrNewAuthority(context: Context, host: string): Promise<KeyPair> {
  const existing = await attempt(authorityOn(context, host));
  if (existing instanceof Failure && existing.transient) throw existing;
  return existing instanceof Failure ? (await certificates()).createAuthority('etcd-ca') : existing;
}

/** Gives a host its member's certificate: from the CA on the host `from`, from a given CA, or else from a new one. */
export async function equipMember(context: Context, machine: Machine, from?: string | KeyPair): Promise<void> {
  const authority =
    typeof from === 'string'
      ? await authorityOn(context, from)
      : (from ?? (await ownOrNewAuthority(context, machine.name)));
  await write(context, machine.name, await memberScript(context, machine, authority));
}

/** Starts a dedicated etcd with its first member. */
export async function bootstrapEtcd(context: Context, machine: Machine): Promise<void> {
  await equipMember(context, machine);
  await job(context, machine.name, startScript('new', [`${machine.name}=${peerUrl(machine.nodeAddresses[0])}`]));
  await awaitMember(context, machine.name);
}

/** Adds a member as a learner, which has no vote until it has caught up. */
export async function joinEtcd(context: Context, machine: Machine, source: string): Promise<void> {
  const place = { name: machine.name, address: machine.nodeAddresses[0] };
  const { members, routes } = await awaitEtcd(context, 'all etcd members to be healthy', canAdd);
  const etcd = etcdClientFor(context, routes[0]);
  const listed = memberAt(members, place);
  if (listed && !listed.learner) return;
  const gaveUp = (): Failure =>
    new Failure({ code: 'etcd-unavailable', message: `etcd did not take ${machine.name} in.` });
  // A learner that an earlier try left may have any data or none, so it starts over.
  if (listed) await etcd.remove(listed.id);
  await job(
    context,
    machine.name,
    sh`systemctl stop ${ETCD_UNIT}; kw_empty /var/lib/etcd\n` +
      (await generationScript(context, source)) +
      (await memberScript(context, machine, await authorityOn(context, source))),
  );
  const own = peerUrl(place.address);
  const learner = async (): Promise<string | undefined> =>
    (await etcd.members()).find(({ peerUrls }) => peerUrls.includes(own))?.id;
  const id = await until(context, {
    what: 'etcd to accept a member',
    check: async () => (await learner()) ?? etcd.addLearner(own).then(learner),
    explain: gaveUp,
  });
  const peers = (await etcd.members()).map(
    ({ name, peerUrls }) => `${peerUrls.includes(own) ? machine.name : name}=${peerUrls[0] ?? ''}`,
  );
  await job(context, machine.name, startScript('existing', peers));
  const isVoter = async (): Promise<boolean> =>
    (await etcd.members()).some((member) => member.id === id && !member.learner);
  await until(context, {
    what: 'the member to catch up',
    check: async () => (await isVoter()) || etcd.promote(id).then(isVoter),
    explain: gaveUp,
  });
  await awaitMember(context, machine.name);
}

/** Gives a control plane the certificate that its API server shows to etcd. */
export async function issueEtcdClient(context: Context, host: string, source: string): Promise<void> {
  const authority = await authorityOn(context, source);
  const client = await (
    await certificates()
  ).issue(authority, { name: 'kube-apiserver-etcd-client', serves: [], lifetimeMs: lifetimeMs(context) });
  await write(
    context,
    host,
    writeFile(`${ETCD_CLIENT_PKI}/ca.crt`, authority.cert, '644') + pairScript(`${ETCD_CLIENT_PKI}/client`, client),
  );
}

/** etcd reads its certificate anew for each connection, so this needs no restart. */
export async function renewMember(context: Context, machine: Machine): Promise<void> {
  await equipMember(context, machine, machine.name);
}

/** Takes the etcd role off a host that keeps its others. */
export async function uninstallEtcd(context: Context, host: string): Promise<void> {
  await job(
    context,
    host,
    sh`systemctl stop ${ETCD_UNIT}; kw_empty /var/lib/etcd; rm -rf ${ETCD_PKI} ${ETCD_GENERATION} ${RECORDS}/owns-etcd-data; kw_remove etcd; [ -f ${RECORDS}/components/backup ] || rm -rf /opt/kubewright/etcd-*; systemctl daemon-reload`,
  );
}
