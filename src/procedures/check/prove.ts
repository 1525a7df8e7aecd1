import pLimit from 'p-limit';
import { attempt, Failure, type Problem } from '../../base/errors.js';
import { waitFor } from '../../base/wait.js';
import { installsPodNetwork } from '../../cluster/settings.js';
import { dnsImageName } from '../../components/images.js';
import type { Machine } from '../../components/machine.js';
import { causeIn } from '../../diagnosis/causes.js';
import { NODES, type Node, type Pod, type Workload } from '../../kube/objects.js';
import { COREDNS, nodeState } from '../../observe/api.js';
import { gatherClues, startComplaint } from './clues.js';
import { complaintOf, verdictOn, type Complaint, type Verdict } from './complaints.js';
import { Fixture } from './fixture.js';
import { addressesOf, runTrials, trialsOf, type Checker, type Targets, type Trial } from './trials.js';

export interface Proof {
  /** The nodes to prove. */
  subjects: string[];
  /** A node that works, for their pods to talk to. */
  witness?: string;
  /** Every host that may be examined for a cause. */
  machines: Machine[];
  /** How long pods may take to start, and then to connect. */
  patienceMs: number;
  /** How long a cause must last to be believed. Just after a change, some pass by themselves. */
  doubtMs: number;
  /** Runs before each try. */
  assist?: () => Promise<void>;
}

/** Nothing that works takes longer, unless the hosts are busy. From then on, a cause is looked for. */
const SUSPICION_MS = 5000;
const HOSTS_AT_ONCE = 64;

const isUp = (pod: Pod | undefined): pod is Pod =>
  pod?.status.containerStatuses?.[0]?.state?.running !== undefined && addressesOf(pod).length > 0;

/** A node that runs as many pods as it may has shown that it can. */
const isFull = (pod: Pod | undefined): boolean => pod?.status.reason === 'OutOfpods';

interface Stage {
  /** Tries once, and gives whether all has passed. */
  passes: () => Promise<boolean>;
  complaints: () => Promise<Complaint[]> | Complaint[];
}

/** Tries until all passes, a cause is certain, or the time is up. Gives the problems that are left. */
async function pursue(checker: Checker, proof: Proof, { passes, complaints }: Stage): Promise<Problem[]> {
  const start = Date.now();
  let nextLook = start + SUSPICION_MS;
  let suspected: { codes: string; since: number } | undefined;
  const judge = async (): Promise<Verdict> => {
    const retry = async (): Promise<void> => {
      await passes();
    };
    const clues = await gatherClues(checker, await complaints(), proof.machines, retry);
    return verdictOn(await complaints(), clues);
  };
  const check = async (): Promise<Problem[] | undefined> => {
    await proof.assist?.();
    if (await passes()) return [];
    const isLate = Date.now() - start >= proof.patienceMs;
    if (Date.now() < nextLook && !isLate) return undefined;
    const { problems, explained } = await judge();
    nextLook = Date.now() + SUSPICION_MS;
    const codes = problems.map(({ code, host }) => `${code} ${host ?? ''}`).join();
    if (!explained || suspected?.codes !== codes) suspected = { codes, since: Date.now() };
    return isLate || (explained && Date.now() - suspected.since >= proof.doubtMs) ? problems : undefined;
  };
  return waitFor(check, {
    timeoutMs: Infinity,
    signal: checker.signal,
    explain: () => new Error('An endless wait ended'),
  });
}

async function tryOut(
  checker: Checker,
  proof: Proof,
  fixture: Fixture,
  { nodes, ...targets }: Targets & { nodes: string[] },
): Promise<Problem[]> {
  let pods = new Map<string, Pod>();
  const waiting = (): string[] => nodes.filter((node) => !isUp(pods.get(node)) && !isFull(pods.get(node)));
  checker.activity('waiting for a pod on each node');
  const unstarted = await pursue(checker, proof, {
    async passes() {
      pods = await fixture.pods();
      return waiting().length === 0;
    },
    complaints: () => pLimit(HOSTS_AT_ONCE).map(waiting(), (node) => startComplaint(checker, node, pods.get(node))),
  });
  const running = new Map(nodes.flatMap((node) => [pods.get(node)].filter(isUp).map((pod) => [node, pod] as const)));
  const hasBackend = fixture.backends.some((node) => running.has(node));
  const trials = trialsOf(running, new Set(proof.subjects), hasBackend ? targets : { ...targets, service: [] });
  const byNode = new Map([...running.keys()].map((node): [string, Trial[]] => [node, []]));
  for (const trial of trials) byNode.get(trial.node)?.push(trial);
  const failing = (): Trial[] => trials.filter(({ outcome }) => outcome !== 'ok');
  checker.activity('trying pods, Services, DNS and logs');
  const unreached = await pursue(checker, proof, {
    async passes() {
      await pLimit(HOSTS_AT_ONCE).map([...running], ([node, pod]) => runTrials(checker, pod, byNode.get(node) ?? []));
      return failing().length === 0;
    },
    complaints: () => failing().map(complaintOf),
  });
  const isNew = ({ host, message }: Problem): boolean =>
    !unstarted.some((each) => each.host === host && each.message === message);
  return [...unstarted, ...unreached.filter(isNew)];
}

/** The image that CoreDNS runs is the one that the nodes have, or can get. */
async function imageOf({ kube, settings }: Checker, { machines }: Proof): Promise<string> {
  const running = (await kube.get<Workload>(COREDNS))?.spec.template.spec.containers[0]?.image;
  const isHeld = machines.some(({ facts }) => running !== undefined && facts.images.includes(running));
  return isHeld && running !== undefined ? running : dnsImageName(settings);
}

/** Runs a pod on each node, and has it use what pods need. Gives the cause of each failure. */
export async function prove(checker: Checker, proof: Proof): Promise<Problem[]> {
  const { kube, settings } = checker;
  const [image, api, listed] = await Promise.all([
    imageOf(checker, proof),
    kube.get<{ spec: { clusterIPs: string[] } }>('/api/v1/namespaces/default/services/kubernetes'),
    installsPodNetwork(settings) ? [] : kube.list<Node>(NODES),
  ]);
  // Until someone brings a pod network, no pod is meant to start.
  const bare = new Set(listed.map(nodeState).flatMap(({ name, awaitsNetwork }) => (awaitsNetwork ? name : [])));
  const nodes = [...proof.subjects, ...(proof.witness === undefined ? [] : [proof.witness])].filter(
    (node) => !bare.has(node),
  );
  if (proof.subjects.every((node) => bare.has(node))) return [];
  const fixture = new Fixture(kube, checker.log);
  try {
    const service = await attempt(fixture.create(image, nodes));
    if (!(service instanceof Failure))
      return await tryOut(checker, proof, fixture, { nodes, service, api: api?.spec.clusterIPs ?? [] });
    if (service.transient && !causeIn(service.message)) throw service;
    const complaints = [
      { symptom: 'write' as const, hosts: [], seen: 'The API takes no write.', text: service.message },
    ];
    return verdictOn(complaints, await gatherClues(checker, complaints, proof.machines, () => Promise.resolve()))
      .problems;
  } finally {
    await fixture.remove();
  }
}
