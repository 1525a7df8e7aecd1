import { hasRole } from '../cluster/settings.js';
import type { Machine } from '../components/machine.js';
import { holdsEtcd } from '../components/os.js';
import type { EtcdRoute, NodeEndpoint } from '../observe/access.js';
import { etcdUrl } from '../observe/observe.js';
import type { StepInfo } from '../runner/events.js';
import { describeStep } from '../runner/step.js';
import type { Milestone, Planning } from './builder.js';
import type { PlanInputs } from './inputs.js';
import type { Intent } from './intent.js';
import { endpointOf } from './members.js';
import type { Plan } from './plan.js';
import { lossesOf, lossRefusals } from './safety/losses.js';

function etcdRoutesOf({ settings, machines, observed }: PlanInputs): EtcdRoute[] {
  const { mode } = settings.etcd;
  if (mode === 'external') return observed.etcd.routes;
  const holders = machines.filter(
    (machine) =>
      !machine.facts.superseded && (holdsEtcd(machine, settings) || 'etcd' in machine.facts.installed.components),
  );
  return holders.map(({ name, nodeAddresses }) => ({ via: name, url: etcdUrl(nodeAddresses[0]), mode }));
}

function controlPlaneHostsOf({ machines }: PlanInputs): Machine[] {
  return machines.filter((machine) => machine.facts.controlPlane ?? hasRole(machine, 'control-plane'));
}

/** Servers that answer come first, and those that the plan resets come last. */
function apiServersOf(planning: Planning, runs: boolean): NodeEndpoint[] {
  const { builder, observed } = planning;
  const reaches = (milestone: Milestone, { name }: Machine): boolean =>
    runs && builder.reaching(milestone, name).length > 0;
  const rank = (machine: Machine): number =>
    reaches('reset', machine) ? 2 : observed.hosts.get(machine.name)?.api?.health === 'healthy' ? 0 : 1;
  return controlPlaneHostsOf(planning)
    .filter(({ facts }) => !facts.superseded)
    .toSorted(
      (left, right) => rank(left) - rank(right) || Number(reaches('apiUp', right)) - Number(reaches('apiUp', left)),
    )
    .map(endpointOf);
}

/** Every run locks the control planes first and in the same order, so two runs always meet. */
function locksOf(planning: Planning, steps: StepInfo[]): string[] {
  const changed = new Set([...steps.map(({ host }) => host), ...(steps.length > 0 ? planning.builder.proved : [])]);
  const controlPlanes = controlPlaneHostsOf(planning)
    .map(({ name }) => name)
    .sort();
  return [
    ...new Set([...controlPlanes, ...planning.machines.map(({ name }) => name).filter((name) => changed.has(name))]),
  ];
}

/** DNS comes last in an install, so a cluster without it has not finished one. */
function installOf({ builder, observed }: Planning, { action }: Intent): Plan['install'] {
  if (builder.reaching('apiUp').length > 0) return 'new';
  return action === 'apply' && !observed.cluster?.dns && builder.reaching('dnsUp').length > 0 ? 'resumed' : undefined;
}

/** Turns what the phases have built into a plan, and refuses it if it loses what the user has not given up. */
export function finishedPlan(planning: Planning, intent: Intent): Plan {
  const { builder, settings } = planning;
  const losses = lossesOf(planning);
  builder.problems.push(...lossRefusals(losses, planning));
  const { problems, warnings, continues, together, charts } = builder;
  const runs = problems.length === 0;
  const steps = runs ? builder.steps : [];
  return {
    ...{ steps, problems, warnings, losses, settings, continues, together, charts },
    refusedSteps: runs ? [] : builder.steps.map(describeStep),
    install: runs ? installOf(planning, intent) : undefined,
    vacated: [...new Set([...builder.vacated.keys(), ...builder.evictingTaints.keys()])],
    apiServers: apiServersOf(planning, runs),
    etcdRoutes: etcdRoutesOf(planning),
    locks: locksOf(planning, steps),
  };
}
