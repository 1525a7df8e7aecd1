import { z } from 'zod';
import { attempt, Failure } from '../base/errors.js';
import { hostAsset } from '../base/shell.js';
import { hostOfUrl } from '../cluster/addresses.js';
import { ETCD_PEER_PORT } from '../cluster/layout.js';
import { HttpConnection } from '../kube/connection.js';
import { dial } from '../ssh/dial.js';
import { dialTls } from '../ssh/tls.js';
import type { Access, EtcdRoute } from './access.js';
import type { EtcdMember, EtcdState } from './observed.js';

// A member that starts without a quorum serves no client. Its peer port and its metrics still answer.

const peers = z.array(
  z.object({ name: z.string().default(''), peerURLs: z.array(z.string()), isLearner: z.boolean().default(false) }),
);

async function membersKnownTo(access: Access, route: EtcdRoute): Promise<EtcdMember[]> {
  const place = { shell: access.connections.shell(route.via), address: hostOfUrl(route.url), port: ETCD_PEER_PORT };
  const peer = new HttpConnection(async () => dialTls(place, await access.etcdCredentials(route)));
  const reply = await attempt(peer.send({ path: '/members', timeoutMs: 5000 }).finally(() => peer.close()));
  if (reply instanceof Failure || reply.status !== 200) return [];
  return peers.parse(JSON.parse(reply.body)).map(({ name, peerURLs: [url = 'http://unknown'], isLearner }) => ({
    id: url,
    name,
    address: hostOfUrl(url),
    learner: isLearner,
    health: 'unknown',
    leader: false,
  }));
}

async function appliedOn(access: Access, host: string): Promise<[string, number][]> {
  const script = `${hostAsset('node.sh')}kw_get 2381 /metrics | sed -n 's/^etcd_server_proposals_applied_total //p'`;
  const output = await attempt(access.connections.shell(host).exec(script));
  return output instanceof Failure || !(Number(output.stdout) > 0) ? [] : [[host, Number(output.stdout)]];
}

async function withPulse(access: Access, via: string, member: EtcdMember): Promise<EtcdMember> {
  if (member.health !== 'unknown') return member;
  const stream = await attempt(dial(access.connections.shell(via), member.address, ETCD_PEER_PORT));
  if (stream instanceof Failure) return member;
  stream.destroy();
  return { ...member, health: 'unhealthy' };
}

/** Adds what can still be learnt of an etcd without a quorum: its members, which of them run, and how far each has come. */
export async function observeSurvivors(access: Access, routes: EtcdRoute[], state: EtcdState): Promise<EtcdState> {
  const applied = new Map((await Promise.all(routes.map(({ via }) => appliedOn(access, via)))).flat());
  const [best] = routes
    .filter(({ via }) => applied.has(via))
    .sort((left, right) => (applied.get(right.via) ?? 0) - (applied.get(left.via) ?? 0));
  if (!best) return { ...state, applied };
  const members = state.members.length > 0 ? state.members : await membersKnownTo(access, best);
  return { ...state, applied, members: await Promise.all(members.map((each) => withPulse(access, best.via, each))) };
}
