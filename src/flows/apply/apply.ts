import type { Problem } from '../../base/errors.js';
import { hasRole, installsPodNetwork } from '../../cluster/settings.js';
import type { Machine } from '../../components/machine.js';
import { planAddons } from '../../features/addons/index.js';
import { podNetworkOf } from '../../features/network/index.js';
import { isLiveControlPlane } from '../../observe/hosts.js';
import type { Planning } from '../../planning/builder.js';
import { ipvsRefusals } from '../../planning/effective-settings.js';
import type { ApplyIntent } from '../../planning/intent.js';
import { isJoined } from '../../planning/members.js';
import { preflight } from '../../planning/preflight/preflight.js';
import { foreignHosts } from '../../planning/safety/ownership.js';
import { recoveryBlockers } from '../../planning/safety/recovery-state.js';
import { apiUnavailable, etcdUnavailable } from '../../planning/unavailable.js';
import { planSchedule } from '../backup/schedule.js';
import { planCheck } from '../phases/checks.js';
import { planEnd, restoreToFinish, resyncSteps } from '../phases/settle.js';
import { planExpiredCore } from '../renew-certs/renew-certs.js';
import { planConvergence } from './converge.js';
import { firstControlPlaneOf, planInstall } from './install.js';
import { planAccessRepair } from './repair-access.js';
import { planControlPlaneRepair } from './repair-control-plane.js';

/** `scale` adds workers and touches nothing else; `upgrade` adds no host. */
export function narrowed(planning: Planning, { only }: ApplyIntent): Planning {
  if (only !== 'scale' && only !== 'upgrade') return planning;
  const isNew = (machine: Machine): boolean => !isJoined(planning, machine) && !machine.facts.etcdData;
  const isWorker = (machine: Machine): boolean => !hasRole(machine, 'control-plane') && !hasRole(machine, 'etcd');
  const excluded = planning.machines.filter(
    (machine) =>
      planning.inLimit(machine.name) &&
      (only === 'scale'
        ? !isWorker(machine) ||
          (!isNew(machine) && planning.observed.cluster?.nodes.get(machine.name)?.managed !== undefined)
        : isNew(machine)),
  );
  for (const { name } of excluded.filter(isNew)) {
    planning.builder.warnings.push({
      code: 'host-skipped',
      host: name,
      message: `${name} is not in the cluster, and this command does not add it.`,
      next: 'Run apply, or the playbook cluster.yml.',
    });
  }
  const names = new Set(excluded.map(({ name }) => name));
  return { ...planning, inLimit: (name) => planning.inLimit(name) && !names.has(name) };
}

/** The nodes are proved before the add-ons that need them, unless an add-on is their network. */
function planWorkloads(planning: Planning, intent: ApplyIntent, firstControlPlane?: Machine): void {
  const hasNetwork = installsPodNetwork(planning.settings);
  // The check waits for DNS by itself, so its pods can start together with those of a new CoreDNS.
  const newDns = firstControlPlane ? planning.builder.reaching('dnsUp') : [];
  const before = planning.builder.planned().filter((step) => !newDns.includes(step));
  if (hasNetwork) planCheck(planning, before);
  planAddons(planning, intent, firstControlPlane);
  if (!hasNetwork) planCheck(planning);
}

/** Such a problem changes nothing about the steps, so they can be shown with it. */
function leavesPlanAlone({ code, next = '' }: Problem): boolean {
  return code === 'host-unreachable' || next.includes('preflight.waive');
}

function planNewCluster(planning: Planning, intent: ApplyIntent): void {
  const firstControlPlane = firstControlPlaneOf(planning);
  if (!firstControlPlane || planControlPlaneRepair(planning)) return;
  planInstall(planning, intent, firstControlPlane);
  planWorkloads(planning, intent, firstControlPlane);
  planSchedule(planning);
}

function planRunningCluster(planning: Planning, intent: ApplyIntent): void {
  const { builder, observed } = planning;
  if (intent.wipeEtcd)
    builder.warnings.push({
      code: 'etcd-in-use',
      message: '--wipe-etcd does nothing here: the objects in etcd are those of this running cluster.',
    });
  if (
    builder.problems.length > 0 ||
    planAccessRepair(planning) ||
    planExpiredCore(planning) ||
    planControlPlaneRepair(planning)
  )
    return;
  if (!observed.cluster) builder.problems.push(apiUnavailable(planning));
  else if (observed.etcd.health !== 'healthy') builder.problems.push(etcdUnavailable(planning));
  else planConvergence(planning, intent, observed.cluster);
  if (builder.problems.length > 0) return;
  const restore = restoreToFinish(planning);
  if (restore) resyncSteps(planning, []);
  planWorkloads(planning, intent);
  planSchedule(planning);
  if (restore) planEnd(planning, restore);
}

function planAddonsAlone(planning: Planning, intent: ApplyIntent): void {
  const { builder, observed } = planning;
  builder.problems.push(...foreignHosts(planning));
  if (planning.limited)
    builder.problems.push({ code: 'usage', message: 'Add-ons run on any host, so --addons takes no --limit.' });
  else if (observed.cluster) planAddons(planning, intent);
  else builder.problems.push(apiUnavailable(planning));
}

export function planApply(planning: Planning, intent: ApplyIntent): void {
  if (intent.addons) {
    planAddonsAlone(planning, intent);
    return;
  }
  const { builder } = planning;
  const blocking = recoveryBlockers(planning).filter(({ host }) => host === undefined || planning.inLimit(host));
  builder.problems.push(...blocking);
  if (blocking.length > 0)
    builder.problems.push(
      ...planning.hosts.flatMap(({ host, problem }) => (problem && planning.inLimit(host.name) ? problem : [])),
    );
  else {
    preflight(planning, podNetworkOf(planning.settings));
    builder.problems.push(...ipvsRefusals(planning.cluster, planning.settings, builder.warnings));
    if (!planning.hosts.some(isLiveControlPlane)) {
      planNewCluster(planning, intent);
      return;
    }
    const aside = builder.problems.every(leavesPlanAlone) ? builder.problems.splice(0) : [];
    planRunningCluster(planning, intent);
    builder.problems.unshift(...aside);
  }
}
