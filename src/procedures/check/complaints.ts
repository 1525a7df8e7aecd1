import type { Problem } from '../../base/errors.js';
import { lastLines } from '../../base/shell.js';
import { causeIn, causesOf, UNKNOWN } from '../../diagnosis/causes.js';
import type { Finding, Symptom } from '../../diagnosis/rule.js';
import { failingPodProblem } from '../../observe/health-findings.js';
import type { FailingPod } from '../../observe/observed.js';
import type { Trial } from './trials.js';

/** Something that did not work. */
export interface Complaint {
  symptom: Symptom;
  /** The nodes that took part, the one that tried first. */
  hosts: string[];
  /** What was seen, as a sentence. */
  seen: string;
  /** What a program said about it. */
  text?: string;
}

export interface Clues {
  findings: Finding[];
  failingPods: FailingPod[];
  /** The DaemonSet that runs the pod network, if one does. */
  networkApp?: string;
}

/** A symptom has no cause of its own while one that comes earlier is unexplained. */
const DEPTH: Symptom[] = ['write', 'start', 'network', 'service', 'dns'];

/** The system workloads whose trouble can show as a symptom. */
function workloadsBehind(symptom: Symptom, networkApp: string | undefined): string[] {
  const network = networkApp === undefined ? [] : [networkApp];
  const bySymptom: Partial<Record<Symptom, string[]>> = {
    start: network,
    network,
    service: ['kube-proxy', ...network],
    dns: ['kube-proxy', 'coredns'],
  };
  return bySymptom[symptom] ?? [];
}

const NEXT: Record<Symptom, string> = {
  write: 'Run kubewright status.',
  start: 'Look at journalctl -u kubelet -u containerd on that host.',
  network: 'Check that the network between the hosts passes pod traffic: security groups, source checks and the MTU.',
  service: "Look at kube-proxy's log and at iptables-save -t nat on that host.",
  dns: "Look at CoreDNS's log and at the ConfigMap kube-system/coredns.",
  logs: "Look at journalctl -u kubelet on that host, and at the API server's log.",
};

export function complaintOf({ node, peer, symptom, target, address = '', outcome }: Trial): Complaint {
  const hosts = peer === undefined ? [node] : [node, peer];
  if (symptom === 'logs') return { symptom, hosts, seen: `The log of a pod on ${node} cannot be read.`, text: outcome };
  const seen =
    outcome === 'small-only'
      ? `Small packets from a pod on ${node} reach ${target}, and full-size ones are lost.`
      : outcome === 'wrong-answer'
        ? `DNS at ${address} tells a pod on ${node} no address for kubernetes.default.`
        : `A pod on ${node} does not reach ${target} at ${address}.`;
  return { symptom, hosts, seen };
}

function causeOf(
  { symptom, hosts, text = '' }: Complaint,
  { findings, failingPods, networkApp }: Clues,
): Problem | undefined {
  const isNear = (host: string | undefined): boolean => host === undefined || hosts.includes(host);
  const [found] = causesOf(
    findings.filter(({ host }) => isNear(host)),
    symptom,
  );
  const failingPod = failingPods.find(
    ({ pod, node }) =>
      workloadsBehind(symptom, networkApp).some((app) => pod.includes(`/${app}-`)) &&
      (isNear(node) || pod.includes('/coredns-')),
  );
  // The servers behind a Service or an API server may be on any host.
  const [far] = symptom === 'start' || symptom === 'network' ? [] : causesOf(findings, symptom);
  return found ?? (failingPod && failingPodProblem(failingPod)) ?? causeIn(text, hosts[0]) ?? far;
}

export interface Verdict {
  problems: Problem[];
  /** No problem has an unknown cause. */
  explained: boolean;
}

/** Follows each complaint down to its cause. Complaints with one cause make one problem. */
export function verdictOn(complaints: Complaint[], clues: Clues): Verdict {
  const problems = new Map<string, Problem>();
  const deepest = DEPTH.find((symptom) => complaints.some((each) => each.symptom === symptom));
  let explained = true;
  for (const complaint of complaints.toSorted(
    (left, right) => DEPTH.indexOf(left.symptom) - DEPTH.indexOf(right.symptom),
  )) {
    const {
      symptom,
      hosts: [host],
      seen,
      text = '',
    } = complaint;
    const cause = causeOf(complaint, clues);
    const follows = symptom !== deepest && symptom !== 'logs' && !(deepest === 'start' && symptom === 'network');
    if (!cause && follows) continue;
    explained &&= cause !== undefined;
    const problem = cause ?? { code: 'check-failed', host, message: `${seen} ${UNKNOWN}`, next: NEXT[symptom] };
    const evidence = cause ? [seen, ...(cause.evidence ?? [])] : lastLines(text, 3);
    const key = `${problem.host ?? ''} ${problem.message}`;
    if (!problems.has(key)) problems.set(key, { ...problem, evidence });
  }
  return { problems: [...problems.values()], explained };
}
