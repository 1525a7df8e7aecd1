import { isIPv6 } from 'node:net';
import { attempt, Failure } from '../../base/errors.js';
import { hostAsset, sh } from '../../base/shell.js';
import type { Symptom } from '../../diagnosis/rule.js';
import { podPath, type Pod } from '../../kube/objects.js';
import type { Context } from '../context.js';
import { dnsQuestion, framed } from '../dns-message.js';
import { CHECK_PORT } from './objects.js';

/** What a check needs. It changes no host. */
export type Checker = Pick<Context, 'settings' | 'access' | 'kube' | 'networkAgent' | 'signal' | 'log' | 'activity'>;

/** One thing that a node's pod must be able to do. */
export interface Trial {
  node: string;
  symptom: Symptom;
  /** As in check.sh, except for `logs`, which the API is asked for. */
  kind: 'fill' | 'ask' | 'connect' | 'resolve' | 'logs';
  /** For a person, such as "a pod on w2". */
  target: string;
  address?: string;
  port?: number;
  /** The other node. */
  peer?: string;
  /** `ok`, or else how it failed the last time. */
  outcome?: string;
}

/** More than a jumbo frame holds. */
const LARGE_BYTES = 10_000;
const PATIENCE_S = 2;

export const addressesOf = ({ status }: Pod): string[] => (status.podIPs ?? []).map(({ ip }) => ip);

/** The next node and the one half-way round, so that each is reached and reaches, at a cost that grows linearly. */
export function peersOf(nodes: string[], index: number): string[] {
  const peers = [1, Math.floor(nodes.length / 2)].map((step) => nodes[(index + step) % nodes.length] ?? '');
  return [...new Set(peers)].filter((peer) => peer !== nodes[index]);
}

export interface Targets {
  /** The check's own Service. */
  service: string[];
  api: string[];
}

/** The trials of the nodes whose pods run. Those not in `subjects` only take part in the ring. */
export function trialsOf(pods: Map<string, Pod>, subjects: Set<string>, { service, api }: Targets): Trial[] {
  const nodes = [...pods.keys()];
  const addresses = new Map([...pods].map(([node, pod]) => [node, addressesOf(pod)]));
  return nodes.flatMap((node, index): Trial[] => {
    const hasFamily = (address: string): boolean =>
      addresses.get(node)?.some((own) => isIPv6(own) === isIPv6(address)) ?? false;
    const ring = peersOf(nodes, index).flatMap((peer) =>
      (addresses.get(peer) ?? []).map((address): Trial => ({
        node,
        peer,
        symptom: 'network',
        kind: 'fill',
        target: `a pod on ${peer}`,
        address,
        port: CHECK_PORT,
      })),
    );
    if (!subjects.has(node)) return ring;
    const services = (list: string[], kind: Trial['kind'], target: string, port: number): Trial[] =>
      list.filter(hasFamily).map((address) => ({ node, symptom: 'service', kind, target, address, port }));
    return [
      ...ring,
      ...services(service, 'ask', 'a Service', CHECK_PORT),
      ...services(api, 'connect', "the API's Service", 443),
      { node, symptom: 'dns', kind: 'resolve', target: 'DNS' },
      { node, symptom: 'logs', kind: 'logs', target: 'its log' },
    ];
  });
}

async function readLog({ kube }: Checker, pod: Pod): Promise<string> {
  const path = `${podPath(pod)}/log?tailLines=1`;
  const reply = await attempt(kube.send({ path, accept: '*/*', timeoutMs: PATIENCE_S * 2000 }));
  if (reply instanceof Failure) return reply.message;
  return reply.status === 200 && reply.body !== '' ? 'ok' : reply.body || 'The log is empty.';
}

async function connect({ access, settings, signal }: Checker, pod: Pod, trials: Trial[]): Promise<void> {
  const container = pod.status.containerStatuses?.[0]?.containerID?.replace(/^.*\//, '') ?? '';
  const list = trials.map(({ kind, address = '', port = '' }, index) => `${index} ${kind} ${address} ${port}`);
  const [small, large] = [0, LARGE_BYTES].map((padding) => framed(dnsQuestion('check', padding)).toString('base64'));
  const question = dnsQuestion(`kubernetes.default.svc.${settings.network.dns.domain}`).toString('base64');
  const given = sh`CONTAINER=${container} TRIALS=(${list}) PATIENCE=${PATIENCE_S} SMALL=${small ?? ''} LARGE=${large ?? ''} QUESTION=${question}\n`;
  const { stdout } = await access.connections
    .shell(pod.spec.nodeName ?? '')
    .exec(given + hostAsset('check.sh'), { signal });
  const outcomes = new Map([...stdout.matchAll(/^(\S+) (\S+)$/gm)].map(([, name, outcome]) => [name, outcome]));
  for (const [index, trial] of trials.entries()) {
    trial.outcome = outcomes.get(String(index)) ?? 'unreachable';
    if (trial.kind === 'resolve') trial.address = outcomes.get('resolver');
  }
}

/** Tries once more those of a pod's trials that have not passed yet. */
export async function runTrials(checker: Checker, pod: Pod, trials: Trial[]): Promise<void> {
  const open = trials.filter(({ outcome }) => outcome !== 'ok');
  const connections = open.filter(({ kind }) => kind !== 'logs');
  await Promise.all([
    connections.length > 0 ? connect(checker, pod, connections) : undefined,
    ...open.filter(({ kind }) => kind === 'logs').map(async (trial) => (trial.outcome = await readLog(checker, pod))),
  ]);
}
