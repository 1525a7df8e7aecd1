import { attempt, Failure } from '../base/errors.js';
import { hostOfUrl } from '../cluster/addresses.js';
import type { Member, MemberStatus } from '../etcd/client.js';
import type { Access, EtcdRoute } from './access.js';
import type { EtcdMember, EtcdState } from './observed.js';

interface Answer {
  route: EtcdRoute;
  status: MemberStatus;
  /** Absent when the member is not in touch with a quorum. */
  members?: Member[];
  failure?: Failure;
}

async function ask(access: Access, route: EtcdRoute): Promise<Answer> {
  const etcd = access.etcd(route);
  const status = await etcd.status();
  // The list is current only after a read that went through the quorum.
  const members = await attempt(etcd.checkQuorum().then(() => etcd.members()));
  return members instanceof Failure ? { route, status, failure: members } : { route, status, members };
}

function describe(member: Member, answer: Answer | undefined): EtcdMember {
  return {
    id: member.id,
    name: member.name,
    address: hostOfUrl(member.peerUrls[0] ?? 'http://unknown'),
    learner: member.learner,
    health: answer?.members ? 'healthy' : answer ? 'unhealthy' : 'unknown',
    leader: answer?.status.leader === member.id,
    version: answer?.status.version,
    sizeBytes: answer && Number(answer.status.size),
    usedBytes: answer && Number(answer.status.sizeInUse),
    quotaBytes: Number(answer?.status.quota) || undefined,
    alarms: answer?.status.errors.flatMap((text) => /alarm:(\w+)/.exec(text)?.[1] ?? []),
    route: answer?.route,
  };
}

async function answersOf(access: Access, routes: EtcdRoute[]): Promise<{ answers: Answer[]; failures: Failure[] }> {
  const results = await Promise.all(routes.map((route) => attempt(ask(access, route))));
  return {
    answers: results.filter((result): result is Answer => !(result instanceof Failure)),
    failures: results.filter((result) => result instanceof Failure),
  };
}

/** Asks each member for itself: those on `routes`, and then any others that these know of. */
export async function observeEtcd(access: Access, routes: EtcdRoute[]): Promise<EtcdState> {
  const { answers, failures } = await answersOf(access, routes);
  const witness = answers.find(({ members }) => members) ?? answers[0];
  if (!witness) return { health: 'unknown', members: [], routes: [], problem: failures[0]?.problem };
  if (answers.some(({ status }) => status.header.clusterId !== witness.status.header.clusterId)) {
    const evidence = answers.map(({ route, status }) => `${route.url}: etcd cluster ${status.header.clusterId}`);
    const problem = {
      code: 'etcd-split',
      message: 'The etcd members belong to different etcd clusters.',
      evidence,
      next: 'Stop the members that do not hold the data.',
    };
    return { health: 'unknown', members: [], routes: [], problem };
  }
  const listed = witness.members ?? (await attempt(access.etcd(witness.route).members()));
  const members = listed instanceof Failure ? [] : listed;
  const answerOf = (member: Member): Answer | undefined =>
    answers.find(({ status }) => status.header.memberId === member.id);
  if (witness.route.mode !== 'external') {
    const asked = new Set(routes.map(({ url }) => url));
    const others = members.filter((member) => !answerOf(member)).flatMap(({ clientUrls }) => clientUrls.slice(0, 1));
    const further = others.filter((url) => !asked.has(url)).map((url) => ({ ...witness.route, url }));
    answers.push(...(await answersOf(access, further)).answers);
  }
  return {
    health: witness.members ? 'healthy' : 'unhealthy',
    members: members.map((member) => describe(member, answerOf(member))),
    routes: answers.filter((answer) => answer.members).map(({ route }) => route),
    problem: witness.failure?.problem,
  };
}
