import type { Cluster } from '../cluster/cluster.js';
import { hasRole } from '../cluster/settings.js';
import type { Machine, Materials } from '../components/machine.js';
import { holdsEtcd } from '../components/os.js';
import type { EtcdRoute } from '../observe/access.js';
import { isLiveControlPlane } from '../observe/hosts.js';
import { etcdUrl } from '../observe/observe.js';
import type { Observed } from '../observe/observed.js';
import { lockedProblem } from '../ssh/lock.js';
import { planAddons } from './addons.js';
import { planBundle } from './bundle.js';
import { planConvergence } from './converge.js';
import { founderOf, planInstall } from './install.js';
import type { ApplyIntent, Intent } from './intent.js';
import type { Plan } from './plan.js';
import { preflight } from './preflight.js';
import { apiUnavailable } from './remove.js';
import { planRepair } from './repair.js';
import { planReset } from './reset.js';
import { planRemove } from './shrink.js';
import { etcdUnavailable } from './wipe.js';
import { isJoined, placeOfMachine, worldOf, type World } from './world.js';

/** `scale` adds workers and touches nothing else; `upgrade` adds no host. */
function narrowed(world: World, { only }: ApplyIntent): World {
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

function planApply(world: World, intent: ApplyIntent): void {
  const { draft, observed } = world;
  preflight(world);
  if (!world.hosts.some(isLiveControlPlane)) {
    const founder = founderOf(world);
    if (!founder || planRepair(world)) return;
    planInstall(world, intent, founder);
    planAddons(world, intent, founder);
    return;
  }
  if (intent.wipeEtcd)
    draft.warnings.push({
      code: 'etcd-in-use',
      message: '--wipe-etcd does nothing here: the objects in etcd are those of this running cluster.',
    });
  if (draft.problems.length > 0 || planRepair(world)) return;
  if (!observed.cluster) draft.problems.push(apiUnavailable(world));
  else if (observed.etcd.health !== 'healthy') draft.problems.push(etcdUnavailable(world));
  else planConvergence(world, intent, observed.cluster);
  if (draft.problems.length === 0) planAddons(world, intent);
}

function etcdRoutesOf({ settings, machines, observed }: World): EtcdRoute[] {
  const { mode } = settings.etcd;
  if (mode === 'external') return observed.etcd.routes;
  const holders = machines.filter(
    (machine) => holdsEtcd(machine, settings) || 'etcd' in machine.facts.installed.components,
  );
  return holders.map(({ name, nodeAddresses }) => ({ via: name, url: etcdUrl(nodeAddresses[0]), mode }));
}

export interface Request {
  intent: Intent;
  /** The hosts that `--limit` selects. */
  limit?: Set<string>;
  materials: Materials;
}

/** What it takes to do as asked. A pure function: it reads no file and opens no connection. */
export function plan(cluster: Cluster, observed: Observed, { intent, limit, materials }: Request): Plan {
  const whole = worldOf(cluster, observed, materials, limit);
  const world = intent.action === 'apply' ? narrowed(whole, intent) : whole;
  const { draft, machines, settings } = world;
  const held = machines.find(({ facts }) => facts.lockHolder !== undefined);
  if (held) draft.problems.push(lockedProblem(held.name, held.facts.lockHolder ?? ''));
  else if (intent.action === 'apply') planApply(world, intent);
  else if (intent.action === 'remove') planRemove(world, intent);
  else planReset(world, intent);
  if (!held && intent.action === 'apply' && materials.bundle) planBundle(world, materials.bundle);

  const { problems, warnings, continues } = draft;
  const steps = problems.length > 0 ? [] : draft.steps;
  const changed = new Set(steps.map(({ host }) => host));
  const leaving = new Set(steps.filter(({ id }) => id.endsWith('/reset')).map(({ host }) => host));
  const controlPlanes = machines.filter((machine) => machine.facts.controlPlane ?? hasRole(machine, 'control-plane'));
  const rank = ({ name }: Machine): number =>
    leaving.has(name) ? 2 : observed.hosts.get(name)?.api?.health === 'healthy' ? 0 : 1;
  const founder = steps.find(({ id }) => id.endsWith('/init'))?.host;
  const byName = (left: Machine, right: Machine): number => (left.name < right.name ? -1 : 1);
  return {
    ...{ steps, problems, warnings, settings, continues },
    apiServers: controlPlanes
      .toSorted(
        (left, right) => rank(left) - rank(right) || Number(right.name === founder) - Number(left.name === founder),
      )
      .map(placeOfMachine),
    etcdRoutes: etcdRoutesOf(world),
    locks: [
      ...new Set(
        [...controlPlanes.toSorted(byName), ...machines.filter(({ name }) => changed.has(name))].map(
          ({ name }) => name,
        ),
      ),
    ],
  };
}
