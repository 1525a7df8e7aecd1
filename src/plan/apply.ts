import type { Problem } from '../base/errors.js';
import { hasRole } from '../cluster/settings.js';
import type { Machine } from '../components/machine.js';
import { isLiveControlPlane } from '../observe/hosts.js';
import { planAddons } from './addons.js';
import { planConvergence } from './converge.js';
import { ipvsRefusals } from './effective.js';
import { founderOf, planInstall } from './install.js';
import type { ApplyIntent } from './intent.js';
import { planMending } from './mend.js';
import { foreignHosts } from './ownership.js';
import { preflight } from './preflight.js';
import { planCheck } from './proofs.js';
import { planSchedule } from './recovery/backup.js';
import { planExpiredCore } from './recovery/certificates.js';
import { planSettling } from './recovery/settle.js';
import { disasters } from './recovery/state.js';
import { apiUnavailable } from './remove.js';
import { planRepair } from './repair.js';
import { etcdUnavailable } from './wipe.js';
import { isJoined, type World } from './world.js';

/** `scale` adds workers and touches nothing else; `upgrade` adds no host. */
export function narrowed(world: World, { only }: ApplyIntent): World {
  if (only !== 'scale' && only !== 'upgrade') return world;
  const isNew = (machine: Machine): boolean => !isJoined(world, machine) && !machine.facts.etcdData;
  const isWorker = (machine: Machine): boolean => !hasRole(machine, 'control-plane') && !hasRole(machine, 'etcd');
  const excluded = world.machines.filter(
    (machine) =>
      world.inLimit(machine.name) &&
      (only === 'scale'
        ? !isWorker(machine) ||
          (!isNew(machine) && world.observed.cluster?.nodes.get(machine.name)?.managed !== undefined)
        : isNew(machine)),
  );
  for (const { name } of excluded.filter(isNew)) {
    world.draft.warnings.push({
      code: 'host-skipped',
      host: name,
      message: `${name} is not in the cluster, and this command does not add it.`,
      next: 'Run apply, or the playbook cluster.yml.',
    });
  }
  const names = new Set(excluded.map(({ name }) => name));
  return { ...world, inLimit: (name) => world.inLimit(name) && !names.has(name) };
}

/** The nodes are proved before the add-ons that need them, unless an add-on is their network. */
function planWorkloads(world: World, intent: ApplyIntent, founder?: Machine): void {
  const hasNetwork = world.settings.network.plugin !== 'none';
  // The check waits for DNS by itself, so its pods can start together with those of a new CoreDNS.
  const before = world.draft.steps.filter(({ id }) => !founder || id !== 'dns').map(({ id }) => id);
  if (hasNetwork) planCheck(world, before);
  planAddons(world, intent, founder);
  if (!hasNetwork) planCheck(world);
}

/** Such a problem changes nothing about the steps, so they can be shown with it. */
function leavesPlanAlone({ code, next = '' }: Problem): boolean {
  return code === 'host-unreachable' || next.includes('preflight.waive');
}

function planNewCluster(world: World, intent: ApplyIntent): void {
  const founder = founderOf(world);
  if (!founder || planRepair(world)) return;
  planInstall(world, intent, founder);
  planWorkloads(world, intent, founder);
  planSchedule(world);
}

function planRunningCluster(world: World, intent: ApplyIntent): void {
  const { draft, observed } = world;
  if (intent.wipeEtcd)
    draft.warnings.push({
      code: 'etcd-in-use',
      message: '--wipe-etcd does nothing here: the objects in etcd are those of this running cluster.',
    });
  if (draft.problems.length > 0 || planMending(world) || planExpiredCore(world) || planRepair(world)) return;
  if (!observed.cluster) draft.problems.push(apiUnavailable(world));
  else if (observed.etcd.health !== 'healthy') draft.problems.push(etcdUnavailable(world));
  else planConvergence(world, intent, observed.cluster);
  if (draft.problems.length > 0) return;
  planWorkloads(world, intent);
  planSchedule(world);
  planSettling(world);
}

function planAddonsAlone(world: World, intent: ApplyIntent): void {
  const { draft, observed } = world;
  draft.problems.push(...foreignHosts(world));
  if (world.limited)
    draft.problems.push({ code: 'usage', message: 'Add-ons run on any host, so --addons takes no --limit.' });
  else if (observed.cluster) planAddons(world, intent);
  else draft.problems.push(apiUnavailable(world));
}

export function planApply(world: World, intent: ApplyIntent): void {
  if (intent.addons) {
    planAddonsAlone(world, intent);
    return;
  }
  const { draft } = world;
  const blocking = disasters(world).filter(({ host }) => host === undefined || world.inLimit(host));
  draft.problems.push(...blocking);
  if (blocking.length > 0)
    draft.problems.push(
      ...world.hosts.flatMap(({ host, problem }) => (problem && world.inLimit(host.name) ? problem : [])),
    );
  else {
    preflight(world);
    draft.problems.push(...ipvsRefusals(world.cluster, world.settings, draft.warnings));
    if (!world.hosts.some(isLiveControlPlane)) {
      planNewCluster(world, intent);
      return;
    }
    const aside = draft.problems.every(leavesPlanAlone) ? draft.problems.splice(0) : [];
    planRunningCluster(world, intent);
    draft.problems.unshift(...aside);
  }
}
