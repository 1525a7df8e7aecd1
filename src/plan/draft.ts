import type { Fetchable } from '../artifacts/catalog.js';
import type { Problem } from '../base/errors.js';
import { storePath, type Component, type Program } from '../components/component.js';
import type { Machine } from '../components/machine.js';
import { assumeInstalled, changeFor, type Change } from '../components/reconcile.js';
import type { Taint } from '../kube/objects.js';
import type { Installed } from '../observe/facts.js';
import type { Context } from '../procedures/context.js';
import { fetchArtifact } from '../procedures/stage.js';
import type { Step } from '../runner/step.js';
import type { Loss } from './losses.js';

/** Step ids to wait for. */
export type After = (string | undefined)[];

export interface StepDraft extends Omit<Step<Context>, 'id' | 'host' | 'after'> {
  /** Unique among the host's steps. */
  name: string;
  after?: After;
}

export function summarise(reasons: string[]): string {
  const shown = [...new Set(reasons)];
  return shown.length > 4 ? `${shown.slice(0, 3).join('; ')}; and ${shown.length - 3} more` : shown.join('; ');
}

/** A plan in the making, with what each host will look like after the steps so far. */
export class Draft {
  readonly steps: Step<Context>[] = [];
  readonly problems: Problem[] = [];
  readonly warnings: Problem[] = [];
  /** What the steps will ask the store for. */
  readonly downloads: Fetchable[] = [];
  /** The add-ons whose charts the steps install. */
  readonly charts: string[] = [];
  /** With a bundle: Kubernetes' images for each host that is installed or upgraded. */
  readonly images = new Map<string, string[]>();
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
  continues = false;
  together = 0;
  /** The last restart outside a rollout, for the next such one to wait for. */
  lastRestart: string | undefined;
  private readonly byId = new Map<string, Step<Context>>();
  private readonly states = new Map<string, { installed: Installed; staged: string[] }>();
  private readonly latest = new Map<string, string[]>();

  /** Adds a step for a host, or for the whole cluster, and gives its id. */
  add(host: string | null, { name, after = [], ...step }: StepDraft): string {
    // A slash cannot be part of a host's name, so no host's step can be taken for one of the cluster.
    const id = host === null ? name : `${host}/${name}`;
    const added = {
      ...step,
      id,
      host,
      diff: step.diff || undefined,
      after: [...new Set(after.filter((other) => other !== undefined))],
    };
    this.byId.set(id, added);
    this.steps.push(added);
    return id;
  }

  /** The step and all that it waits for, directly or not. */
  ancestorsOf(id: string | undefined): Set<string> {
    const found = new Set(id === undefined ? [] : [id]);
    for (const each of found) for (const other of this.byId.get(each)?.after ?? []) found.add(other);
    return found;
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

  /** Adds a step at the end of the host's own chain. */
  chain(host: string, step: StepDraft): string {
    const id = this.add(host, { ...step, after: [...this.tail(host), ...(step.after ?? [])] });
    this.latest.set(host, [id]);
    return id;
  }

  tail(host: string): string[] {
    return this.latest.get(host) ?? [];
  }

  /** Makes the host's next chained step wait for these as well. */
  gather(host: string, ids: After): void {
    this.latest.set(host, [...this.tail(host), ...ids.filter((id) => id !== undefined)]);
  }

  /** The download steps for programs that the host lacks; one for each artifact, whatever the number of hosts. */
  fetches(machine: Machine, programs: Program[]): string[] {
    return programs
      .filter((program) => !machine.facts.staged.includes(storePath(program)))
      .map(({ artifact }) => {
        const name = `fetch-${artifact.name}-${artifact.version}-${artifact.arch}`;
        if (this.byId.has(name)) return name;
        this.downloads.push(artifact);
        const title = `Fetch ${artifact.name} ${artifact.version}`;
        return this.add(null, {
          name,
          title,
          reason: 'a host lacks it',
          phase: 'download',
          run: (context) => fetchArtifact(context, artifact),
        });
      });
  }

  installedOn(machine: Machine): Installed {
    return (this.states.get(machine.name) ?? machine.facts).installed;
  }

  /** What it takes to put a component in place; from here on the plan counts on it being there. */
  change(machine: Machine, component: Component, rest?: 'keep the rest'): Change | undefined {
    const { installed, staged } = this.states.get(machine.name) ?? machine.facts;
    const change = changeFor(component, installed, staged, rest !== undefined);
    if (change)
      this.states.set(machine.name, {
        installed: assumeInstalled(installed, component),
        staged: [...staged, ...component.programs.map(storePath)],
      });
    return change;
  }
}
