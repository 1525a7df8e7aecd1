import { fingerprint } from '../../../../base/digest.js';
import { Failure } from '../../../../base/errors.js';
import { until, type Context } from '../../../../procedures/context.js';
import { podFailure, systemPods } from '../../../../procedures/health.js';
import { CALICO_API, NODE_STATUSES, observeBgp } from '../observe.js';
import { isUp, missingSessions, type Session } from '../sessions.js';
import { readNodes } from './health.js';

/** Each node that is asked writes its whole table again and again, so few are asked at once. */
const AT_ONCE = 8;
const UPDATE_SECONDS = 2;

interface NodeStatus {
  status?: { bgp?: { peersV4?: Session[]; peersV6?: Session[] } };
}

interface Gap {
  node: string;
  peer: string;
  text: string;
}

const statusName = (node: string): string => `kubewright-${fingerprint(node)}`;
const statusPath = (node: string): string => `${NODE_STATUSES}/${statusName(node)}`;

async function readGaps(context: Context, names: string[]): Promise<Gap[]> {
  const [nodes, { mesh }] = await Promise.all([readNodes(context), observeBgp(context.kube)]);
  const topology = { nodes, mesh, pods: context.settings.network.pods };
  const gaps = names.map(async (name): Promise<Gap[]> => {
    const node = nodes.find((each) => each.name === name);
    if (!node || !isUp(node)) return [{ node: name, peer: name, text: `${name} is down` }];
    const { peersV4 = [], peersV6 = [] } = (await context.kube.get<NodeStatus>(statusPath(name)))?.status?.bgp ?? {};
    return missingSessions(node, [...peersV4, ...peersV6], topology).map((gap) => ({ ...gap, node: name }));
  });
  return (await Promise.all(gaps)).flat();
}

async function explainGaps(context: Context, gaps: Gap[]): Promise<Failure> {
  const ends = new Set(gaps.flatMap(({ node, peer }) => [node, peer]));
  // A pod that runs and is not ready is the effect of the missing sessions; one that does not run is their cause.
  const stopped = (await systemPods(context, 'calico-node')).filter(
    ({ spec, status }) =>
      ends.has(spec.nodeName ?? '') &&
      (status.phase !== 'Running' || status.containerStatuses?.some(({ state }) => state?.waiting)),
  );
  if (stopped.length > 0) return podFailure(context, 'Calico', stopped);
  const host = gaps[0]?.node ?? '';
  const own = gaps.filter(({ node }) => node === host);
  return new Failure({
    code: 'bgp-sessions-down',
    host,
    message: `${own.length} of the BGP sessions of ${host} ${own.length > 1 ? 'are' : 'is'} not established.`,
    evidence: own.slice(0, 5).map(({ text }) => text),
    next: 'Let TCP port 179 through between the nodes, then run the same command. No other route was taken away.',
  });
}

async function awaitBatch(context: Context, names: string[]): Promise<void> {
  const { kube } = context;
  const forget = (): Promise<unknown> => Promise.all(names.map((name) => kube.delete(statusPath(name))));
  // A report that a killed run left may be from before the change.
  await forget();
  try {
    for (const node of names) {
      await kube.apply(NODE_STATUSES, {
        apiVersion: CALICO_API,
        kind: 'CalicoNodeStatus',
        metadata: { name: statusName(node) },
        spec: { node, classes: ['BGP'], updatePeriodSeconds: UPDATE_SECONDS },
      });
    }
    let gaps: Gap[] = [];
    await until(context, {
      what: 'the BGP sessions',
      check: async () => (gaps = await readGaps(context, names)).length === 0,
      explain: () => explainGaps(context, gaps),
    });
  } finally {
    await forget();
  }
}

/** Returns when each of these nodes reports all the sessions that the present roles and mesh call for. */
export async function awaitSessions(context: Context, names: string[]): Promise<void> {
  for (let start = 0; start < names.length; start += AT_ONCE)
    await awaitBatch(context, names.slice(start, start + AT_ONCE));
}

export async function awaitAllSessions(context: Context): Promise<void> {
  const up = (await readNodes(context)).filter(isUp).map(({ name }) => name);
  await awaitSessions(context, up);
}
