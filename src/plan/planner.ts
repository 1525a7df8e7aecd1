import type { Cluster } from '../cluster/cluster.js';
import { hasRole } from '../cluster/settings.js';
import type { Machine, Materials } from '../components/machine.js';
import { holdsEtcd } from '../components/os.js';
import type { EtcdRoute } from '../observe/access.js';
import { etcdUrl } from '../observe/observe.js';
import type { Observed } from '../observe/observed.js';
import { describeStep } from '../runner/step.js';
import { lockedProblem } from '../ssh/lock.js';
import { narrowed, planApply } from './apply.js';
import { planBundle } from './bundle.js';
import type { Intent } from './intent.js';
import { lossesOf, lossRefusals } from './losses.js';
import type { Plan } from './plan.js';
import { planCheck } from './proofs.js';
import { planBackup } from './recovery/backup.js';
import { planRenewal } from './recovery/certificates.js';
import { planRecover } from './recovery/recover.js';
import { planRestore } from './recovery/restore.js';
import { planReset } from './reset.js';
import { planRemove } from './shrink.js';
import { placeOfMachine, worldOf, type World } from './world.js';

function planFor(world: World, intent: Intent): void {
  if (intent.action === 'apply') planApply(world, intent);
  else if (intent.action === 'remove') planRemove(world, intent);
  else if (intent.action === 'reset') planReset(world, intent);
  else if (intent.action === 'backup') planBackup(world, intent);
  else if (intent.action === 'restore') planRestore(world);
  else if (intent.action === 'recover') planRecover(world, intent);
  else planRenewal(world);
  if (intent.action === 'restore' || intent.action === 'recover') planCheck(world);
  if (world.materials.bundle) planBundle(world, world.materials.bundle);
}

function etcdRoutesOf({ settings, machines, observed }: World): EtcdRoute[] {
  const { mode } = settings.etcd;
  if (mode === 'external') return observed.etcd.routes;
  const holders = machines.filter(
    (machine) =>
      !machine.facts.superseded && (holdsEtcd(machine, settings) || 'etcd' in machine.facts.installed.components),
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
  const mayLoseData = 'allowDataLoss' in intent && intent.allowDataLoss;
  const whole = { ...worldOf(cluster, observed, materials, limit), mayLoseData };
  const world = intent.action === 'apply' ? narrowed(whole, intent) : whole;
  const { draft, machines, settings } = world;
  const held = machines.find(({ facts }) => facts.lockHolder !== undefined);
  if (held) draft.problems.push(lockedProblem(held.name, held.facts.lockHolder ?? ''));
  else planFor(world, intent);

  const losses = lossesOf(world);
  draft.problems.push(...lossRefusals(losses, world));
  const { problems, warnings, continues, together } = draft;
  const steps = problems.length > 0 ? [] : draft.steps;
  const changed = new Set([...steps.map(({ host }) => host), ...(steps.length > 0 ? draft.proved : [])]);
  const leaving = new Set(steps.filter(({ id }) => id.endsWith('/reset')).map(({ host }) => host));
  const controlPlanes = machines.filter((machine) => machine.facts.controlPlane ?? hasRole(machine, 'control-plane'));
  const rank = ({ name }: Machine): number =>
    leaving.has(name) ? 2 : observed.hosts.get(name)?.api?.health === 'healthy' ? 0 : 1;
  const founder = steps.find(({ id }) => id.endsWith('/init'))?.host;
  const byName = (left: Machine, right: Machine): number => (left.name < right.name ? -1 : 1);
  return {
    ...{ steps, problems, warnings, losses, settings, continues, together },
    refusedSteps: problems.length > 0 ? draft.steps.map(describeStep) : [],
    charts: draft.charts,
    vacated: [...new Set([...draft.vacated.keys(), ...draft.evictingTaints.keys()])],
    apiServers: controlPlanes
      .filter(({ facts }) => !facts.superseded)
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
