import type { Problem } from '../base/errors.js';
import { installsPodNetwork, isNode } from '../cluster/settings.js';
import type { Machine } from '../components/machine.js';
import { causesOf, crashProblem, isHarmful } from '../diagnosis/causes.js';
import { APPLY } from '../diagnosis/rule.js';
import { podNetworkOf } from '../features/network/index.js';
import { controlPlaneUnhealthyReason } from '../flows/apply/repair-control-plane.js';
import { failingPodProblem } from '../observe/health-findings.js';
import type { EtcdMember, HostObservation } from '../observe/observed.js';
import type { PlanInputs } from '../planning/inputs.js';
import { controlPlanesOf } from '../planning/members.js';
import { etcdUnavailable } from '../planning/unavailable.js';
import { isWorking } from '../procedures/health.js';

/** A symptom gives way to a cause that was found on its host, or for the whole cluster. */
function isExplained({ findings }: PlanInputs, host: string | undefined): boolean {
  return (
    causesOf(
      findings.filter((finding) => finding.host === host),
      host === undefined ? 'write' : 'start',
    ).length > 0
  );
}

function stoppedUnits({ name: host, facts }: Pick<Machine, 'name' | 'facts'>): Problem[] {
  const { components, units } = facts.installed;
  const stopped = Object.values(components)
    .flatMap((component) => component.units)
    .filter((unit) => !units[unit]?.active);
  const symptom = { code: 'service-unhealthy', host, next: APPLY };
  // The kubelet fails with its runtime, and never the other way round.
  const crashed = stopped.find((unit) => facts.evidence?.logs[unit]);
  if (crashed !== undefined && !(crashed === 'kubelet.service' && stopped.includes('containerd.service')))
    return [crashProblem(symptom, `${crashed} keeps stopping`, facts.evidence?.logs[crashed] ?? '')];
  const message = `${stopped.join(' and ')} ${stopped.length > 1 ? 'are' : 'is'} not running.`;
  return stopped.length > 0 ? [{ ...symptom, message }] : [];
}

function hostSymptoms(
  inputs: PlanInputs,
  { host: { name: host, roles }, facts, problem, unlisted }: HostObservation,
): Problem[] {
  const node = inputs.observed.cluster?.nodes.get(host);
  if (problem) return [problem];
  if (unlisted || !facts || facts.superseded || !inputs.running) return [];
  if (!facts.record || (isNode({ roles }) && facts.membership !== 'joined')) {
    const state = facts.membership === 'none' ? 'is in the file and not in the cluster' : 'has joined only in part';
    return [{ code: 'not-installed', host, message: `${host} ${state}.`, next: APPLY }];
  }
  if (isExplained(inputs, host)) return [];
  const stopped = stoppedUnits({ name: host, facts });
  if (stopped.length > 0 || !inputs.observed.cluster || !isNode({ roles })) return stopped;
  if (node && isWorking(node, inputs.settings.network.plugin)) return [];
  if (isExplained(inputs, undefined) || inputs.findings.some((finding) => finding.host === host && isHarmful(finding)))
    return [];
  const message = `The node is not Ready: ${node?.reason ?? 'it is not registered'}`;
  return [{ code: 'node-not-ready', host, message, next: APPLY }];
}

function controlPlaneSymptoms(inputs: PlanInputs, machine: Machine): Problem[] {
  const { name: host, facts } = machine;
  const unhealthyReason = controlPlaneUnhealthyReason(inputs, machine);
  if (unhealthyReason === undefined || isExplained(inputs, host) || isExplained(inputs, undefined)) return [];
  const symptom = { code: 'control-plane-unhealthy', host, next: APPLY };
  const pod = unhealthyReason.split(' ')[0] ?? '';
  const manifest = Object.entries(facts.manifests).find(([name]) => name === pod)?.[1];
  if (manifest && manifest.actual !== manifest.generated)
    return [
      {
        ...symptom,
        message: `On ${host}, ${unhealthyReason}: its manifest ${manifest.actual === undefined ? 'is missing' : 'was changed by hand'}.`,
      },
    ];
  const log = facts.evidence?.logs[pod];
  return [
    log
      ? crashProblem(symptom, `On ${host}, ${unhealthyReason}`, log)
      : { ...symptom, message: `On ${host}, ${unhealthyReason}.` },
  ];
}

function memberProblem({ id, name, address }: EtcdMember): Problem {
  const code = 'etcd-unavailable';
  if (name) {
    const next = `Bring the host back and run kubewright apply, or run kubewright remove --force ${name}.`;
    return { code, host: name, message: `The etcd member ${name} is down.`, next };
  }
  // Its address may be that of a host in service, which a remove would take out of the cluster.
  return {
    code,
    host: address,
    message: `The etcd member at ${address} was added, and has never started.`,
    next: `If Kubewright was adding it, run kubewright apply. Otherwise start it, or delete it with etcdctl member remove ${BigInt(id).toString(16)}.`,
  };
}

function etcdSymptoms(inputs: PlanInputs): Problem[] {
  const { observed, settings } = inputs;
  if (observed.etcd.health !== 'healthy')
    return controlPlanesOf(inputs).some(({ name }) => isExplained(inputs, name)) ? [] : [etcdUnavailable(inputs)];
  return observed.etcd.members
    .filter(({ health }) => health !== 'healthy' && settings.etcd.mode !== 'external')
    .map(memberProblem);
}

export function clusterSymptoms(inputs: PlanInputs): Problem[] {
  const { observed, running, settings, findings } = inputs;
  if (!running) return [];
  const failingPods = observed.vitals?.failingPods ?? [];
  const isDnsExplained = causesOf(findings, 'dns').length + failingPods.length > 0;
  const dnsDown = observed.cluster && installsPodNetwork(settings) && !observed.cluster.dns?.available;
  return [
    ...controlPlanesOf(inputs).flatMap((machine) => controlPlaneSymptoms(inputs, machine)),
    ...etcdSymptoms(inputs),
    ...failingPods.filter(({ node }) => !isExplained(inputs, node)).map(failingPodProblem),
    ...(podNetworkOf(settings).problems?.(inputs) ?? []),
    ...(observed.apiProblem && !isExplained(inputs, undefined) ? [observed.apiProblem] : []),
    ...(dnsDown && !isDnsExplained
      ? [{ code: 'workload-not-ready', message: 'No CoreDNS pod is ready.', next: APPLY }]
      : []),
  ];
}

export function hostsSymptoms(inputs: PlanInputs): Problem[] {
  return inputs.hosts.flatMap((observation) => hostSymptoms(inputs, observation));
}

/** What was found on the cluster's hosts. A closed port needs no word of its own where a rule is known to close it. */
export function foundCauses(inputs: PlanInputs): Problem[] {
  if (!inputs.running) return [];
  const { findings } = inputs;
  const isDerived = ({ kind }: { kind: string }): boolean =>
    kind === 'kubelet-unreachable' || (kind.startsWith('stale-') && kind !== 'stale-unit' && kind !== 'stale-pod');
  const roots = findings.filter((finding) => !isDerived(finding));
  const stopped = new Set(
    inputs.machines.filter((machine) => stoppedUnits(machine).length > 0).map(({ name }) => name),
  );
  const unexplained = findings
    .filter(isDerived)
    .filter(
      ({ host = '' }) => !stopped.has(host) && !roots.some((root) => (root.host ?? host) === host && isHarmful(root)),
    );
  return causesOf([...roots, ...unexplained]);
}
