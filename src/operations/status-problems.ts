import type { Problem } from '../base/errors.js';
import { isNode } from '../cluster/settings.js';
import type { Machine } from '../components/machine.js';
import { causesOf, crashProblem, isHarmful } from '../diagnosis/causes.js';
import { APPLY } from '../diagnosis/rule.js';
import { casualtyProblem } from '../observe/ailments.js';
import type { HostObservation } from '../observe/observed.js';
import { calicoAilments } from '../plan/calico-status.js';
import { controlPlaneAilment } from '../plan/repair.js';
import { etcdUnavailable } from '../plan/wipe.js';
import { controlPlanesOf, type World } from '../plan/world.js';
import { isWorking } from '../procedures/health.js';

/** A symptom gives way to a cause that was found on its host, or for the whole cluster. */
function isExplained({ findings }: World, host: string | undefined): boolean {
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
  world: World,
  { host: { name: host, roles }, facts, problem, stray }: HostObservation,
): Problem[] {
  const node = world.observed.cluster?.nodes.get(host);
  if (problem) return [problem];
  if (stray || !facts || facts.superseded || !world.running) return [];
  if (!facts.record || (isNode({ roles }) && facts.membership !== 'joined')) {
    const state = facts.membership === 'none' ? 'is in the file and not in the cluster' : 'has joined only in part';
    return [{ code: 'not-installed', host, message: `${host} ${state}.`, next: APPLY }];
  }
  if (isExplained(world, host)) return [];
  const stopped = stoppedUnits({ name: host, facts });
  if (stopped.length > 0 || !world.observed.cluster || !isNode({ roles })) return stopped;
  if (node && isWorking(node, world.settings.network.plugin)) return [];
  if (isExplained(world, undefined) || world.findings.some((finding) => finding.host === host && isHarmful(finding)))
    return [];
  const message = `The node is not Ready: ${node?.reason ?? 'it is not registered'}`;
  return [{ code: 'node-not-ready', host, message, next: APPLY }];
}

function controlPlaneSymptoms(world: World, machine: Machine): Problem[] {
  const { name: host, facts } = machine;
  const ailment = controlPlaneAilment(world, machine);
  if (ailment === undefined || isExplained(world, host) || isExplained(world, undefined)) return [];
  const symptom = { code: 'control-plane-unhealthy', host, next: APPLY };
  const pod = ailment.split(' ')[0] ?? '';
  const manifest = Object.entries(facts.manifests).find(([name]) => name === pod)?.[1];
  if (manifest && manifest.actual !== manifest.generated)
    return [
      {
        ...symptom,
        message: `On ${host}, ${ailment}: its manifest ${manifest.actual === undefined ? 'is missing' : 'was changed by hand'}.`,
      },
    ];
  const log = facts.evidence?.logs[pod];
  return [
    log ? crashProblem(symptom, `On ${host}, ${ailment}`, log) : { ...symptom, message: `On ${host}, ${ailment}.` },
  ];
}

function etcdSymptoms(world: World): Problem[] {
  const { observed, settings } = world;
  if (observed.etcd.health !== 'healthy')
    return controlPlanesOf(world).some(({ name }) => isExplained(world, name)) ? [] : [etcdUnavailable(world)];
  return observed.etcd.members
    .filter(({ health }) => health !== 'healthy' && settings.etcd.mode !== 'external')
    .map(({ name, address }) => name || address)
    .map((host) => ({
      code: 'etcd-unavailable',
      host,
      message: `The etcd member ${host} is down.`,
      next: `Bring the host back and run kubewright apply, or run kubewright remove --force ${host}.`,
    }));
}

export function clusterSymptoms(world: World): Problem[] {
  const { observed, running, settings, findings } = world;
  if (!running) return [];
  const casualties = observed.vitals?.casualties ?? [];
  const isDnsExplained = causesOf(findings, 'dns').length + casualties.length > 0;
  const dnsDown = observed.cluster && settings.network.plugin !== 'none' && !observed.cluster.dns?.available;
  return [
    ...controlPlanesOf(world).flatMap((machine) => controlPlaneSymptoms(world, machine)),
    ...etcdSymptoms(world),
    ...casualties.filter(({ node }) => !isExplained(world, node)).map(casualtyProblem),
    ...calicoAilments(world),
    ...(observed.apiProblem && !isExplained(world, undefined) ? [observed.apiProblem] : []),
    ...(dnsDown && !isDnsExplained
      ? [{ code: 'workload-not-ready', message: 'No CoreDNS pod is ready.', next: APPLY }]
      : []),
  ];
}

export function hostsSymptoms(world: World): Problem[] {
  return world.hosts.flatMap((observation) => hostSymptoms(world, observation));
}

/** What was found on the cluster's hosts. A closed port needs no word of its own where a rule is known to close it. */
export function foundCauses(world: World): Problem[] {
  if (!world.running) return [];
  const { findings } = world;
  const isDerived = ({ kind }: { kind: string }): boolean =>
    kind === 'kubelet-unreachable' || (kind.startsWith('stale-') && kind !== 'stale-unit' && kind !== 'stale-pod');
  const roots = findings.filter((finding) => !isDerived(finding));
  const stopped = new Set(world.machines.filter((machine) => stoppedUnits(machine).length > 0).map(({ name }) => name));
  const unexplained = findings
    .filter(isDerived)
    .filter(
      ({ host = '' }) => !stopped.has(host) && !roots.some((root) => (root.host ?? host) === host && isHarmful(root)),
    );
  return causesOf([...roots, ...unexplained]);
}
