import { Failure } from '../base/errors.js';
import { sh } from '../base/shell.js';
import { ETCD_GENERATION } from '../cluster/layout.js';
import { canRemove, canRestart } from '../cluster/quorum.js';
import type { Etcd } from '../etcd/client.js';
import type { EtcdRoute, NodeEndpoint } from '../observe/access.js';
import { observeEtcd } from '../observe/etcd.js';
import type { EtcdMember, EtcdState } from '../observe/observed.js';
import { inspect, until, type Context } from './context.js';

/** A member has no name until it has started. */
export function memberAt(members: EtcdMember[], { name, address }: NodeEndpoint): EtcdMember | undefined {
  return (
    members.find((member) => member.name === name) ??
    members.find((member) => member.name === '' && member.address === address)
  );
}

export function describeMembers(members: EtcdMember[]): string[] {
  return members.map(
    ({ name, address, health, learner }) =>
      `${name || address}: ${name ? health : 'was added, and has never started'}${learner ? ' (learner)' : ''}`,
  );
}

/** Looks again right before acting, since members can fail after the plan was made. */
export async function awaitEtcd(
  context: Context,
  what: string,
  condition: (members: EtcdMember[]) => boolean = () => true,
): Promise<EtcdState> {
  let state: EtcdState | undefined;
  return until(context, {
    what,
    async check() {
      state = await observeEtcd(context.access, context.etcdRoutes);
      return state.health === 'healthy' && condition(state.members) && state;
    },
    explain: () =>
      new Failure({
        code: 'etcd-quorum',
        message: `Gave up waiting for ${what}.`,
        evidence: [...describeMembers(state?.members ?? []), ...(state?.problem ? [state.problem.message] : [])],
        next: 'Bring the members that are down back, then run the same command.',
      }),
  });
}

export function etcdClientFor(context: Context, route: EtcdRoute | undefined): Etcd {
  if (route) return context.access.etcd(route);
  throw new Failure(
    { code: 'etcd-unavailable', message: 'No healthy etcd member answers.', next: 'Run kubewright status.' },
    { transient: true },
  );
}

export async function awaitSafeRestart(context: Context, place: NodeEndpoint): Promise<void> {
  await awaitEtcd(context, `etcd to be able to spare ${place.name}`, (members) =>
    canRestart(members, memberAt(members, place)?.id ?? ''),
  );
}

/** Does nothing when the host has no member. */
export async function removeMember(context: Context, place: NodeEndpoint): Promise<void> {
  const { members } = await awaitEtcd(context, `etcd to be able to do without ${place.name}`, (all) =>
    canRemove(all, memberAt(all, place)?.id ?? ''),
  );
  const leaving = memberAt(members, place);
  if (!leaving) return;
  const heir = members.find((member) => member !== leaving && member.health === 'healthy' && member.route);
  if (leaving.leader && heir) await etcdClientFor(context, leaving.route).handLeadershipTo(heir.id);
  await etcdClientFor(context, heir?.route).remove(leaving.id);
}

/** A line of script that marks a new member's data as descending from the same restore as that of `source`. */
export async function generationScript(context: Context, source: string): Promise<string> {
  const generation = await inspect(context, source, sh`[ ! -f ${ETCD_GENERATION} ] || cat ${ETCD_GENERATION}`);
  return generation === ''
    ? sh`rm -f ${ETCD_GENERATION}\n`
    : sh`echo ${Number(generation)} | kw_write ${ETCD_GENERATION} 600\n`;
}
