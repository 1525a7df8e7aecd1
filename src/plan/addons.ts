import type { Arch } from '../artifacts/catalog.js';
import { networkAddons } from '../cluster/addons/resolve.js';
import { ADMIN_KUBECONFIG } from '../cluster/layout.js';
import { hasRole } from '../cluster/settings.js';
import { downloadsOf, helmProgram, helmVersionFor } from '../components/addons/artifacts.js';
import { storePath, type Program } from '../components/component.js';
import type { Machine } from '../components/machine.js';
import type { AddonRecord } from '../observe/addons.js';
import { deployAddon } from '../procedures/addons/deploy.js';
import type { HelmPlace } from '../procedures/addons/helm.js';
import { awaitPodNetwork } from '../procedures/addons/network.js';
import { removeAddon, type Heir } from '../procedures/addons/remove.js';
import { fetchAddon } from '../procedures/addons/sources.js';
import { stage } from '../procedures/stage.js';
import { remarksOn, reviewAddons, type Review } from './addon-review.js';
import { bundledVersion } from './bundled-versions.js';
import { summarise, type After } from './draft.js';
import { addonLosses } from './losses.js';
import type { ApplyIntent } from './intent.js';
import type { World } from './world.js';

const PHASE = 'add-ons';

function helmFor({ settings, materials }: World, { facts }: Machine): Program {
  const { version } = settings.kubernetes;
  return helmProgram(
    facts.arch as Arch,
    bundledVersion(materials.bundle?.index, version, 'helm', helmVersionFor(version)),
  );
}

/** A control plane that stays; best one that works now, and has Helm already. */
function helmHost(world: World): Machine | undefined {
  const { machines, observed } = world;
  const merit = (machine: Machine): number =>
    (observed.hosts.get(machine.name)?.api?.health === 'healthy' ? 2 : 0) +
    Number(machine.facts.staged.includes(storePath(helmFor(world, machine))));
  return machines
    .filter((machine) => hasRole(machine, 'control-plane') && !observed.hosts.get(machine.name)?.stray)
    .sort((left, right) => merit(right) - merit(left))[0];
}

function titleOf({ addon, description: { chart }, state, difference }: Review): string {
  const applies = difference.chart.length + difference.manifests.length > 0;
  const verb = !state ? 'Install' : applies ? 'Update' : 'Wait for';
  const old = state?.record?.chart?.version;
  const from = old !== undefined && old !== chart?.version ? `, from ${old}` : '';
  return `${verb} the add-on ${addon.name}${chart ? ` (${chart.name} ${chart.version}${from})` : ''}`;
}

class AddonSteps {
  /** What a later add-on waits for, by name. One that needs no step passes on what it would have waited for. */
  private readonly done = new Map<string, After>();
  private readonly helm: HelmPlace;
  private staged: string | undefined;

  constructor(
    private readonly world: World,
    private readonly machine: Machine,
    /** Every other step of the plan: add-ons need the nodes and their labels, and nothing else needs an add-on. */
    private readonly cluster: string[],
  ) {
    const program = storePath(helmFor(world, machine));
    this.helm = { host: machine.name, program, kubeconfig: ADMIN_KUBECONFIG, scratch: '/run/kubewright' };
  }

  deploy(review: Review, network: After): After {
    const { addon, contents, description, difference, reasons } = review;
    const after = [...network, ...addon.after.flatMap((name) => this.done.get(name) ?? [])];
    const step = (): string =>
      this.world.draft.add(null, {
        name: `addon-${addon.name}`,
        title: titleOf(review),
        reason: summarise(reasons),
        phase: PHASE,
        after: [...this.cluster, ...after, this.fetch(review), difference.chart.length > 0 ? this.stage() : undefined],
        run: (context) => deployAddon(context, { addon, contents, description, helm: this.helm }),
      });
    const done = reasons.length > 0 ? [step()] : after;
    if (difference.chart.length > 0) this.world.draft.charts.push(addon.name);
    this.done.set(addon.name, done);
    return done;
  }

  network(name: string, after: After): string | undefined {
    const { draft, observed } = this.world;
    const { dns, nodes } = observed.cluster ?? {};
    const works = (dns?.available ?? 0) > 0 && ![...(nodes?.values() ?? [])].some((node) => node.awaitsNetwork);
    const changes = after.length > 0 || this.cluster.some((id) => /^dns$|\/ready$/.test(id));
    if (works && !changes) return undefined;
    return draft.add(null, {
      name: 'pod-network-ready',
      title: 'Wait until nodes are Ready and DNS answers',
      reason: `they need the add-on ${name}`,
      phase: PHASE,
      after: [...this.cluster, ...after],
      run: (context) => awaitPodNetwork(context, name, this.helm.host),
    });
  }

  /** Removes add-ons, each after those that waited for it. Gives the steps by the add-on's name. */
  remove(records: AddonRecord[], heirs: Heir[]): Map<string, string> {
    const steps = new Map<string, string>();
    const waiting = new Set(records);
    const place = (record: AddonRecord): void => {
      if (!waiting.delete(record)) return;
      const { name, chart, podNetwork } = record;
      const dependants = records.filter(({ after }) => podNetwork || after.includes(name));
      dependants.forEach(place);
      const id = this.world.draft.add(null, {
        name: `remove-addon-${name}`,
        title: `Remove the add-on ${name}, except its CRDs, namespaces and volumes`,
        reason: this.world.settings.addons?.[name] ? 'it is not enabled' : 'it is not in the file',
        phase: PHASE,
        after: [...this.cluster, ...dependants.map((each) => steps.get(each.name)), chart && this.stage()],
        run: (context) => removeAddon(context, this.helm, record, heirs),
      });
      this.world.draft.losses.push(...addonLosses(this.world, record, heirs));
      steps.set(name, id);
    };
    records.forEach(place);
    return steps;
  }

  private fetch({ addon, difference }: Review): string | undefined {
    const needed = {
      ...addon,
      chart: difference.chart.length > 0 ? addon.chart : undefined,
      manifests: difference.manifests.length > 0 ? addon.manifests : [],
    };
    if (downloadsOf(needed).length === 0) return undefined;
    this.world.draft.downloads.push(...downloadsOf(needed));
    return this.world.draft.add(null, {
      name: `fetch-addon-${addon.name}`,
      title: `Fetch the add-on ${addon.name}`,
      reason: 'it is to be applied',
      phase: 'download',
      run: (context) => fetchAddon(context, needed),
    });
  }

  private stage(): string | undefined {
    const { name, facts } = this.machine;
    const program = helmFor(this.world, this.machine);
    if (facts.staged.includes(this.helm.program)) return undefined;
    return (this.staged ??= this.world.draft.add(name, {
      name: 'helm',
      title: `Send Helm ${program.artifact.version}`,
      reason: 'it installs the charts',
      phase: 'prepare',
      after: [this.cluster.find((id) => id === `${name}/claim`), ...this.world.draft.fetches(this.machine, [program])],
      run: (context) => stage(context, name, [program]),
    }));
  }
}

/** The add-ons to take out. Any other that the file lacks is only reported. */
function removalsOf({ settings, draft }: World, surplus: AddonRecord[], prune: boolean): AddonRecord[] {
  // Every pod depends on the network, so a line that was lost from the file must not be enough to remove it.
  const removals = surplus.filter(({ name, podNetwork }) => settings.addons?.[name] ?? (prune && !podNetwork));
  for (const { name, podNetwork } of surplus.filter((record) => !removals.includes(record))) {
    draft.warnings.push({
      code: 'not-in-file',
      message: `The add-on ${name} is in the cluster and not in the file.`,
      next: `To take it out, ${podNetwork ? '' : 'run apply --prune without a limit, or '}set addons.${name}.enabled to false.`,
    });
  }
  return removals;
}

/** A limit that only goes around nodes that are down is meant for the whole cluster. */
function leavesOutLiveNodes({ limited, settings, inLimit, observed }: World): boolean {
  const others = settings.hosts.filter(({ name }) => !inLimit(name));
  return (
    limited && (others.length === 0 || others.some(({ name }) => observed.cluster?.nodes.get(name)?.ready !== false))
  );
}

/** Comes last in a plan, so that a failed add-on holds up only the add-ons after it. */
export function planAddons(world: World, { prune = false, only, addons }: ApplyIntent, founder?: Machine): void {
  const { draft, observed } = world;
  const { wanted, surplus, problems } = reviewAddons(world);
  const machine = founder ?? helmHost(world);
  draft.problems.push(...problems);
  const known = [...wanted.map(({ addon }) => addon.name), ...surplus.map(({ name }) => name)];
  for (const name of addons?.filter((each) => !known.includes(each)) ?? []) {
    const next = known.length > 0 ? `Name some of ${known.join(', ')}.` : 'Add it to addons in the file.';
    draft.problems.push({ code: 'usage', message: `There is no add-on ${name}.`, next });
  }
  if (!machine || draft.problems.length > 0) return;
  draft.warnings.push(...wanted.flatMap((review) => remarksOn(world, review)));

  const steps = new AddonSteps(
    world,
    machine,
    draft.steps.map(({ id }) => id),
  );
  const early = networkAddons(wanted.map(({ addon }) => addon));
  // A limit names hosts, and an add-on runs on any of them. A new cluster still needs its network.
  const narrow = leavesOutLiveNodes(world) || only === 'scale';
  const isNamed = (name: string): boolean => !addons?.length || addons.includes(name);
  const chosen = wanted.filter(
    ({ addon }) => isNamed(addon.name) && (!narrow || (!observed.cluster && early.includes(addon))),
  );
  const skipped = wanted.filter(
    (review) => review.reasons.length > 0 && isNamed(review.addon.name) && !chosen.includes(review),
  );
  if (skipped.length > 0) {
    const message = `This run is for some hosts only, so it leaves out the add-ons ${skipped.map(({ addon }) => addon.name).join(', ')}.`;
    draft.warnings.push({ code: 'addon-skipped', message, next: 'Run apply --addons, or apply without a limit.' });
  }
  const removals = removalsOf(world, surplus, prune).filter(({ name }) => isNamed(name));
  const removed = steps.remove(
    narrow ? [] : removals,
    chosen.filter(({ state }) => !state),
  );
  // A renamed add-on takes over the ports and objects of the one that leaves, and so does a new pod network.
  const cleared = ({ state, description }: Review): After =>
    removals
      .filter(
        ({ chart, podNetwork }) =>
          (podNetwork && description.podNetwork) || (!state && chart?.name === description.chart?.name),
      )
      .map(({ name }) => removed.get(name));
  const installed = chosen
    .filter(({ addon }) => early.includes(addon))
    .flatMap((review) => steps.deploy(review, cleared(review)));
  const network = early.find(({ podNetwork }) => podNetwork);
  const ready = network && steps.network(network.name, installed);
  for (const review of chosen.filter(({ addon }) => !early.includes(addon)))
    steps.deploy(review, [ready, ...cleared(review)]);
}
