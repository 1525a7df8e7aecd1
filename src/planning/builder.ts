import type { Fetchable } from '../artifacts/catalog.js';
import type { Problem } from '../base/errors.js';
import { storePath, type Component, type Program } from '../components/component.js';
import type { Machine } from '../components/machine.js';
import { assumeInstalled, changeFor, type Change } from '../components/reconcile.js';
import type { Taint } from '../kube/objects.js';
import type { Installed } from '../observe/facts.js';
import type { Context } from '../procedures/context.js';
import { fetchArtifact } from '../procedures/upload.js';
import type { StepInfo } from '../runner/events.js';
import type { Step } from '../runner/step.js';
import type { PlanInputs } from './inputs.js';
import type { Loss } from './loss.js';

/** Stands for a step. It has no text, so nothing can read a meaning into a step's id. */
export type StepRef = symbol;

/** The steps to wait for. */
export type After = (StepRef | undefined)[];

/** What holds once a step has run, where another part of the plan must know. */
export type Milestone = 'claimed' | 'runtimeUp' | 'apiUp' | 'kubeProxyUp' | 'dnsUp' | 'ready' | 'uncordoned' | 'reset';

export interface NewStep extends Omit<Step<Context>, 'id' | 'host' | 'after'> {
  /** Unique among the host's steps. */
  name: string;
  after?: After;
  reaches?: Milestone;
}

/** What a phase works with: the inputs, and the plan so far. */
export interface Planning extends PlanInputs {
  builder: PlanBuilder;
}

export function summarise(reasons: string[]): string {
  const shown = [...new Set(reasons)];
  return shown.length > 4 ? `${shown.slice(0, 3).join('; ')}; and ${shown.length - 3} more` : shown.join('; ');
}

/** A plan in the making, with what each host will look like after the steps so far. */
export class PlanBuilder {
  readonly steps: Step<Context>[] = [];
  readonly problems: Problem[] = [];
  readonly warnings: Problem[] = [];
  /** What the steps will ask the store for. */
  readonly downloads: Fetchable[] = [];
  /** The add-ons whose charts the steps install. */
  readonly charts: string[] = [];
  /** With a bundle: Kubernetes' images for each host that is installed or upgraded. */
  readonly images = new Map<string, string[]>();
  /** The add-ons that the steps install or update. */
  readonly addons = new Set<string>();
  /** The images that steps roll out on every node at once, whatever the limit. */
  readonly daemonImages: string[] = [];
  /** The nodes whose pods go. */
  readonly vacated = new Map<string, 'drained' | 'removed'>();
  /** The new taints of each node that evict the pods which do not tolerate them. */
  readonly evictingTaints = new Map<string, Taint[]>();
  /** What steps delete that `lossesOf` cannot tell from the nodes. */
  readonly losses: Loss[] = [];
  /** The nodes that steps change, and that no later step proves yet. */
  readonly touched = new Set<string>();
  /** The nodes that some step proves. */
  readonly proved = new Set<string>();
  /** Steps give some kubelet another resolver file, which only new pods get. */
  changesResolver = false;
  /** See `Plan`. */
  continues = false;
  together = 0;
  /** The last restart outside a rollout, for the next such one to wait for. */
  lastRestart: StepRef | undefined;
  private readonly byRef = new Map<StepRef, Step<Context>>();
  private readonly byId = new Map<string, Step<Context>>();
  private readonly milestones = new Map<Milestone, Map<string | null, StepRef[]>>();
  private readonly fetched = new Map<string, StepRef>();
  private readonly states = new Map<string, { installed: Installed; storedPrograms: string[] }>();
  private readonly latest = new Map<string, StepRef[]>();

  /** Adds a step for a host, or for the whole cluster. */
  add(host: string | null, { name, after = [], reaches, ...step }: NewStep): StepRef {
    // A slash cannot be part of a host's name, so no host's step can be taken for one of the cluster.
    const id = host === null ? name : `${host}/${name}`;
    const ref = Symbol(id);
    const earlier = after.flatMap((other) => (other ? this.stepOf(other).id : []));
    const added = { ...step, id, host, diff: step.diff || undefined, after: [...new Set(earlier)] };
    this.byRef.set(ref, added);
    this.byId.set(id, added);
    this.steps.push(added);
    if (reaches) {
      const byHost = this.milestones.get(reaches) ?? new Map<string | null, StepRef[]>();
      this.milestones.set(reaches, byHost.set(host, [...(byHost.get(host) ?? []), ref]));
    }
    return ref;
  }

  /** Adds a step at the end of the host's own chain. */
  chain(host: string, step: NewStep): StepRef {
    const ref = this.add(host, { ...step, after: [...this.tail(host), ...(step.after ?? [])] });
    this.latest.set(host, [ref]);
    return ref;
  }

  tail(host: string): StepRef[] {
    return this.latest.get(host) ?? [];
  }

  /** Makes the host's next chained step wait for these as well. */
  gather(host: string, steps: After): void {
    this.latest.set(host, [...this.tail(host), ...steps.filter((ref) => ref !== undefined)]);
  }

  stepOf(ref: StepRef): Step<Context> {
    const step = this.byRef.get(ref);
    if (!step) throw new Error(`${ref.toString()} is no step of this plan`);
    return step;
  }

  /** The steps so far, or those of them that match. */
  planned(matches: (step: StepInfo) => boolean = () => true): StepRef[] {
    return [...this.byRef].flatMap(([ref, step]) => (matches(step) ? ref : []));
  }

  /** The steps so far that reach a milestone on the host, or anywhere if none is named. */
  reaching(milestone: Milestone, host?: string): StepRef[] {
    const byHost = this.milestones.get(milestone);
    return host === undefined ? [...(byHost?.values() ?? [])].flat() : (byHost?.get(host) ?? []);
  }

  /** Makes the matching steps wait for one that was added after them, unless it waits for them itself. */
  holdBack(matches: (step: StepInfo) => boolean, until: StepRef): void {
    const { id } = this.stepOf(until);
    const ancestors = new Set([id]);
    for (const each of ancestors) for (const other of this.byId.get(each)?.after ?? []) ancestors.add(other);
    for (const step of this.steps) if (!ancestors.has(step.id) && matches(step)) step.after.push(id);
  }

  /** Moves steps up to just before the first that waits for them. A plan is shown and run in the order of its steps. */
  putInOrder(): void {
    const placed = new Set<Step<Context>>();
    const place = (step: Step<Context> | undefined): void => {
      if (!step || placed.has(step)) return;
      for (const other of step.after) place(this.byId.get(other));
      placed.add(step);
    };
    this.steps.forEach(place);
    this.steps.length = 0;
    for (const step of placed) this.steps.push(step);
  }

  /** Ends the plan at the steps so far, if there are any: the rest can be seen only once they have run. */
  continueLater(message: string): boolean {
    this.continues = this.steps.length > 0;
    if (this.continues) this.warnings.push({ code: 'plan-continues', message });
    return this.continues;
  }

  /** The download steps for programs that the host lacks; one for each artifact, whatever the number of hosts. */
  fetches(machine: Machine, programs: Program[]): StepRef[] {
    return programs
      .filter((program) => !machine.facts.storedPrograms.includes(storePath(program)))
      .map(({ artifact }) => {
        const name = `fetch-${artifact.name}-${artifact.version}-${artifact.arch}`;
        const known = this.fetched.get(name);
        if (known) return known;
        this.downloads.push(artifact);
        const ref = this.add(null, {
          name,
          title: `Fetch ${artifact.name} ${artifact.version}`,
          reason: 'a host lacks it',
          phase: 'download',
          run: (context) => fetchArtifact(context, artifact),
        });
        this.fetched.set(name, ref);
        return ref;
      });
  }

  installedOn(machine: Machine): Installed {
    return (this.states.get(machine.name) ?? machine.facts).installed;
  }

  /** Gives what it takes to put a component in place. From here on, the plan counts on it being there. */
  recordChange(machine: Machine, component: Component, rest?: 'keep the rest'): Change | undefined {
    const { installed, storedPrograms } = this.states.get(machine.name) ?? machine.facts;
    const change = changeFor(component, installed, storedPrograms, rest !== undefined);
    if (change)
      this.states.set(machine.name, {
        installed: assumeInstalled(installed, component),
        storedPrograms: [...storedPrograms, ...component.programs.map(storePath)],
      });
    return change;
  }
}
