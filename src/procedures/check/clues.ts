import { attempt, Failure } from '../../base/errors.js';
import { sh } from '../../base/shell.js';
import { isV6 } from '../../cluster/addresses.js';
import type { Machine } from '../../components/machine.js';
import { droppingRules } from '../../diagnosis/firewall.js';
import type { Finding } from '../../diagnosis/rule.js';
import { NODES, SYSTEM, type Node, type Pod } from '../../kube/objects.js';
import { nodeState } from '../../observe/api.js';
import { findingsOf } from '../../observe/health-findings.js';
import { probe } from '../../observe/probe.js';
import { kubeletPort, observeVitals } from '../../observe/vitals.js';
import type { Clues, Complaint } from './complaints.js';
import type { Checker } from './trials.js';

/** Beyond so many hosts, the rest have the same trouble. */
const MOST_HOSTS = 20;

/** Why a pod does not run, in the words of the kubelet or the runtime. */
export async function startComplaint({ kube }: Checker, node: string, pod: Pod | undefined): Promise<Complaint> {
  const complaint = { symptom: 'start' as const, hosts: [node], seen: `A pod does not start on ${node}.` };
  if (!pod) return { ...complaint, text: 'Something deleted it.' };
  const events = await kube.list<{ message: string }>(`${SYSTEM}/events`, {
    fieldSelector: `involvedObject.name=${pod.metadata.name},type=Warning`,
  });
  const { waiting, terminated } = pod.status.containerStatuses?.[0]?.state ?? {};
  const said = [pod.status.message, waiting?.message, terminated?.message, ...events.map(({ message }) => message)];
  return { ...complaint, text: said.filter(Boolean).join('\n') || 'The kubelet has said nothing about it.' };
}

async function counters({ access, signal }: Checker, host: string): Promise<string> {
  const script =
    'for each in ip{,6}tables{,-legacy}; do echo @$each; $each-save -c 2>/dev/null; done | grep -E "^[@*]|^:\\S+ DROP|-j (DROP|REJECT)"';
  return (await access.connections.shell(host).exec(script, { signal })).stdout;
}

/** The rules whose counters rise while `retry` fails again. */
async function droppers(
  checker: Checker,
  { hosts, machines }: { hosts: string[]; machines: Machine[] },
  input: boolean,
  retry: () => Promise<void>,
): Promise<Finding[]> {
  const read = (): Promise<string[]> => Promise.all(hosts.map((host) => counters(checker, host)));
  const { pods, services } = checker.settings.network;
  const addresses = machines.flatMap(({ nodeAddresses }) => nodeAddresses);
  const ranges = [...pods, ...services, ...addresses.map((address) => `${address}/${isV6(address) ? 128 : 32}`)];
  const before = await read();
  await retry();
  return (await read()).flatMap((after, index) =>
    droppingRules(before[index] ?? '', after, input, ranges).map((finding) => ({ ...finding, host: hosts[index] })),
  );
}

/** Whether a host reaches another at all. A refused connection is an answer. */
async function pathFindings({ access, settings, signal }: Checker, host: string, peer: Machine): Promise<Finding[]> {
  const [address] = peer.nodeAddresses;
  const script = sh`said=$(timeout 3 bash -c 'exec 3<>"/dev/tcp/$0/$1"' ${address} ${kubeletPort(settings)} 2>&1) && exit
    [[ $said != *refused* ]] || exit 0
    ip -o route get ${address} 2>&1
    ip neighbour show to ${address} nud permanent`;
  const { stdout } = await access.connections.shell(host).exec(script, { signal });
  const [route = '', neighbour = ''] = stdout.split('\n');
  if (route === '') return [];
  const [, device, linkAddress] = / dev (\S+) lladdr (\S+)/.exec(neighbour) ?? [];
  return device && linkAddress
    ? [{ kind: 'static-neighbour', host, details: [peer.name, address, device, linkAddress] }]
    : [{ kind: 'peer-unreachable', host, details: [peer.name, address, route.replace(/ (uid|\\).*/, '').trim()] }];
}

/** Tries both ways between the hosts of the first pods that did not reach each other. */
async function brokenPaths(checker: Checker, complaints: Complaint[], hosts: Machine[]): Promise<Finding[]> {
  const pair = complaints.find(({ symptom }) => symptom === 'network')?.hosts ?? [];
  const [one, other] = hosts.filter(({ name }) => pair.includes(name));
  if (!one || !other) return [];
  return (await Promise.all([pathFindings(checker, one.name, other), pathFindings(checker, other.name, one)])).flat();
}

/** Looks again at the hosts that the complaints name, at the control planes and at the cluster. */
export async function gatherClues(
  checker: Checker,
  complaints: Complaint[],
  machines: Machine[],
  retry: () => Promise<void>,
): Promise<Clues> {
  const { access, settings, kube, signal } = checker;
  const named = [...new Set(complaints.flatMap(({ hosts }) => hosts))].slice(0, MOST_HOSTS);
  const isServer = ({ facts, roles }: Machine): boolean =>
    facts.controlPlane !== undefined || roles.includes('control-plane');
  const chosen = machines.filter((machine) => named.includes(machine.name) || isServer(machine));
  const probed = await Promise.all(
    chosen.map(async (machine): Promise<Machine[]> => {
      const facts = await attempt(probe(access.connections.shell(machine.name), machine, settings, signal));
      return facts instanceof Failure ? [] : [{ ...machine, facts }];
    }),
  );
  const hosts = probed.flat().filter(({ facts }) => facts.membership === 'joined');
  const servers = hosts.filter(isServer).map(({ name, nodeAddresses: [address] }) => ({ name, address }));
  const nodes = new Map((await kube.list<Node>(NODES)).map(nodeState).map((node) => [node.name, node]));
  const travels = complaints.some(({ symptom }) => symptom !== 'start' && symptom !== 'write');
  const input = complaints.some(({ symptom }) => symptom === 'logs' || settings.network.plugin !== 'bridge');
  const [vitals, paths, dropped] = await Promise.all([
    observeVitals(access, servers, nodes, settings),
    brokenPaths(checker, complaints, hosts),
    travels ? droppers(checker, { hosts: hosts.map(({ name }) => name), machines }, input, retry) : [],
  ]);
  const findings = findingsOf({ vitals, cluster: { nodes }, etcd: { members: [] } }, hosts, settings);
  return {
    findings: [...findings, ...dropped, ...paths],
    failingPods: vitals.failingPods,
    networkApp: checker.networkAgent.pods?.app,
  };
}
