import type { Arch } from '../../artifacts/catalog.js';
import { networkAddons } from '../../cluster/addons/resolve.js';
import { ADMIN_KUBECONFIG } from '../../cluster/layout.js';
import { hasRole } from '../../cluster/settings.js';
import { storePath, type Program } from '../../components/component.js';
import type { Machine } from '../../components/machine.js';
import { summarise, type After, type Planning, type StepRef } from '../../planning/builder.js';
import type { PlanInputs } from '../../planning/inputs.js';
import type { ApplyIntent } from '../../planning/intent.js';
import { upload } from '../../procedures/upload.js';
import { downloadsOf, helmProgram, helmVersionFor } from './artifacts.js';
import { addonLosses } from './losses.js';
import type { AddonRecord } from './observe.js';
import { remarksOn, reviewAddons, type Review } from './review.js';
import { deployAddon } from './run/deploy.js';
import type { HelmHost } from './run/helm.js';
import { awaitPodNetwork } from './run/network.js';
import { removeAddon, type Heir } from './run/remove.js';
import { fetchAddon } from './run/sources.js';

const PHASE = 'add-ons';

function helmFor({ settings, stock }: PlanInputs, { facts }: Machine): Program {
  const { version } = settings.kubernetes;
  const wanted = helmVersionFor(version);
  return helmProgram(facts.arch as Arch, stock?.standIn(version, 'helm', wanted) ?? wanted);
}

/** A control plane that stays; best one that works now, and has Helm already. */
function helmHost(inputs: PlanInputs): Machine | undefined {
  const { machines, observed } = inputs;
  const merit = (machine: Machine): number =>
    (observed.hosts.get(machine.name)?.api?.health === 'healthy' ? 2 : 0) +
    Number(machine.facts.storedPrograms.includes(storePath(helmFor(inputs, machine))));
  return machines
    .filter((machine) => hasRole(machine, 'control-plane') && !observed.hosts.get(machine.name)?.unlisted)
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
  private readonly helm: HelmHost;
  private helmUpload: StepRef | undefined;

  constructor(
    private readonly planning: Planning,
    private readonly machine: Machine,
    /** Every other step of the plan: add-ons need the nodes and their labels, and nothing else needs an add-on. */
    private readonly cluster: StepRef[],
  ) {
    const program = storePath(helmFor(planning, machine));
    this.helm = { host: machine.name, program, kubeconfig: ADMIN_KUBECONFIG, scratch: '/run/kubewright' };
  }

  deploy(review: Review, network: After): After {
    const { addon, contents, description, difference, reasons } = review;
    const after = [...network, ...addon.after.flatMap((name) => this.done.get(name) ?? [])];
    const step = (): StepRef =>
      this.planning.builder.add(null, {
        name: `addon-${addon.name}`,
        title: titleOf(review),
        reason: summarise(reasons),
        phase: PHASE,
        after: [
          ...this.cluster,
          ...after,
          this.fetch(review),
          difference.chart.length > 0 ? this.uploadHelm() : undefined,
        ],
        run: (context) => deployAddon(context, { addon, contents, description, helm: this.helm }),
      });
    const done = reasons.length > 0 ? [step()] : after;
    if (reasons.length > 0) this.planning.builder.addons.add(addon.name);
    if (difference.chart.length > 0) this.planning.builder.charts.push(addon.name);
    this.done.set(addon.name, done);
    return done;
  }

  network(name: string, after: After): StepRef | undefined {
    const { builder, observed } = this.planning;
    const { dns, nodes } = observed.cluster ?? {};
    const works = (dns?.available ?? 0) > 0 && ![...(nodes?.values() ?? [])].some((node) => node.awaitsNetwork);
    const changes = after.length > 0 || [...builder.reaching('dnsUp'), ...builder.reaching('ready')].length > 0;
    if (works && !changes) return undefined;
    return builder.add(null, {
      name: 'pod-network-ready',
      title: 'Wait until nodes are Ready and DNS answers',
      reason: `they need the add-on ${name}`,
      phase: PHASE,
      after: [...this.cluster, ...after],
      run: (context) => awaitPodNetwork(context, name, this.helm.host),
    });
  }

  /** Removes add-ons, each after those that waited for it. Gives the steps by the add-on's name. */
  remove(records: AddonRecord[], heirs: Heir[]): Map<string, StepRef> {
    const steps = new Map<string, StepRef>();
    const waiting = new Set(records);
    const place = (record: AddonRecord): void => {
      if (!waiting.delete(record)) return;
      const { name, chart, podNetwork } = record;
      const dependants = records.filter(({ after }) => podNetwork || after.includes(name));
      dependants.forEach(place);
      const id = this.planning.builder.add(null, {
        name: `remove-addon-${name}`,
        title: `Remove the add-on ${name}, except its CRDs, namespaces and volumes`,
        reason: this.planning.settings.addons?.[name] ? 'it is not enabled' : 'it is not in the file',
        phase: PHASE,
        after: [...this.cluster, ...dependants.map((each) => steps.get(each.name)), chart && this.uploadHelm()],
        run: (context) => removeAddon(context, this.helm, record, heirs),
      });
      this.planning.builder.losses.push(...addonLosses(this.planning, record, heirs));
      steps.set(name, id);
    };
    records.forEach(place);
    return steps;
  }

  private fetch({ addon, difference }: Review): StepRef | undefined {
    const needed = {
      ...addon,
      chart: difference.chart.length > 0 ? addon.chart : undefined,
      manifests: difference.manifests.length > 0 ? addon.manifests : [],
    };
    if (downloadsOf(needed).length === 0) return undefined;
    this.planning.builder.downloads.push(...downloadsOf(needed));
    return this.planning.builder.add(null, {
      name: `fetch-addon-${addon.name}`,
      title: `Fetch the add-on ${addon.name}`,
      reason: 'it is to be applied',
      phase: 'download',
      run: (context) => fetchAddon(context, needed),
    });
  }

  private uploadHelm(): StepRef | undefined {
    const { name, facts } = this.machine;
    const program = helmFor(this.planning, this.machine);
    if (facts.storedPrograms.includes(this.helm.program)) return undefined;
    return (this.helmUpload ??= this.planning.builder.add(name, {
      name: 'helm',
      title: `Send Helm ${program.artifact.version}`,
      reason: 'it installs the charts',
      phase: 'prepare',
      after: [
        ...this.planning.builder.reaching('claimed', name),
        ...this.planning.builder.fetches(this.machine, [program]),
      ],
      run: (context) => upload(context, name, [program]),
    }));
  }
}

/** The add-ons to take out. Any other that the file lacks is only reported. */
function removalsOf({ settings, builder }: Planning, surplus: AddonRecord[], prune: boolean): AddonRecord[] {
  // Every pod depends on the network, so a line that was lost from the file must not be enough to remove it.
  const removals = surplus.filter(({ name, podNetwork }) => settings.addons?.[name] ?? (prune && !podNetwork));
  for (const { name, podNetwork } of surplus.filter((record) => !removals.includes(record))) {
    builder.warnings.push({
      code: 'not-in-file',
      message: `The add-on ${name} is in the cluster and not in the file.`,
      next: `To take it out, ${podNetwork ? '' : 'run apply --prune without a limit, or '}set addons.${name}.enabled to false.`,
    });
  }
  return removals;
}

/** A limit that only goes around nodes that are down is meant for the whole cluster. */
function leavesOutLiveNodes({ limited, settings, inLimit, observed }: PlanInputs): boolean {
  const others = settings.hosts.filter(({ name }) => !inLimit(name));
  return (
    limited && (others.length === 0 || others.some(({ name }) => observed.cluster?.nodes.get(name)?.ready !== false))
  );
}

/** Comes last in a plan, so that a failed add-on holds up only the add-ons after it. */
export function planAddons(
  planning: Planning,
  { prune = false, only, addons }: ApplyIntent,
  firstControlPlane?: Machine,
): void {
  const { builder, observed } = planning;
  const { wanted, surplus, problems } = reviewAddons(planning);
  const machine = firstControlPlane ?? helmHost(planning);
  builder.problems.push(...problems);
  const known = [...wanted.map(({ addon }) => addon.name), ...surplus.map(({ name }) => name)];
  for (const name of addons?.filter((each) => !known.includes(each)) ?? []) {
    const next = known.length > 0 ? `Name some of ${known.join(', ')}.` : 'Add it to addons in the file.';
    builder.problems.push({ code: 'usage', message: `There is no add-on ${name}.`, next });
  }
  if (!machine || builder.problems.length > 0) return;
  builder.warnings.push(...wanted.flatMap((review) => remarksOn(planning, review)));

  const steps = new AddonSteps(planning, machine, builder.planned());
  const early = networkAddons(wanted.map(({ addon }) => addon));
  // A limit names hosts, and an add-on runs on any of them. A new cluster still needs its network.
  const narrow = leavesOutLiveNodes(planning) || only === 'scale';
  const isNamed = (name: string): boolean => !addons?.length || addons.includes(name);
  const chosen = wanted.filter(
    ({ addon }) => isNamed(addon.name) && (!narrow || (!observed.cluster && early.includes(addon))),
  );
  const skipped = wanted.filter(
    (review) => review.reasons.length > 0 && isNamed(review.addon.name) && !chosen.includes(review),
  );
  if (skipped.length > 0) {
    const message = `This run is for some hosts only, so it leaves out the add-ons ${skipped.map(({ addon }) => addon.name).join(', ')}.`;
    builder.warnings.push({ code: 'addon-skipped', message, next: 'Run apply --addons, or apply without a limit.' });
  }
  const removals = removalsOf(planning, surplus, prune).filter(({ name }) => isNamed(name));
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
