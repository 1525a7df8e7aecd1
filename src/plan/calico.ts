import { stringify } from 'yaml';
import { isSame } from '../base/digest.js';
import { hasRole } from '../cluster/settings.js';
import { compareVersions } from '../cluster/versions.js';
import { differingFelixOptions } from '../components/calico/felix.js';
import { differingPools, missingPools } from '../components/calico/pools.js';
import { calicoRecordOf, imageOf, manifestOf, suggestedCalico } from '../components/calico/release.js';
import { textDiff } from '../components/reconcile.js';
import type { CalicoRecord, CalicoState } from '../observe/calico.js';
import { awaitControllers } from '../procedures/calico-health.js';
import { deployCalico, fetchManifest, noteCalico } from '../procedures/calico.js';
import type { After, StepDraft } from './draft.js';
import type { Stage } from './stages.js';
import type { World } from './world.js';

const shown = ({ version, options }: CalicoRecord): string =>
  stringify({ version, ...options }, { sortMapEntries: true });

/** Felix follows its configuration and the number of Typhas while it runs. */
function restartsPods(before: CalicoRecord, after: CalicoRecord): boolean {
  const inputs = ({ version, options: { felix, typhaReplicas, ...options } }: CalicoRecord): unknown => [
    ...[version, options],
    ...[typhaReplicas !== undefined, felix?.defaultEndpointToHostAction ?? null],
  ];
  return !isSame(inputs(before), inputs(after));
}

/** Why what runs is not what its own record says. */
function driftOf({ record, finished, nodeImage, controllers, pools, typha, felix }: CalicoState): string | undefined {
  if (!finished) return 'an earlier run stopped half-way';
  if (controllers === undefined) return 'calico-kube-controllers is missing';
  if (nodeImage !== imageOf(record, 'node')) return `calico-node runs ${nodeImage ?? 'nothing'}`;
  if (typha?.replicas !== record.options.typhaReplicas && record.options.typhaReplicas)
    return `calico-typha ${typha ? `has ${typha.replicas} replicas` : 'is missing'}`;
  const [option] = differingFelixOptions(record, felix);
  if (option !== undefined) return `the Felix option ${option} differs`;
  const [pool] = [...missingPools(record, pools), ...differingPools(record, pools)];
  return pool && `the pool ${pool.name} differs`;
}

/** Whether a run speaks for the whole cluster, as it must to change something on every node. */
export function speaksForCluster({ machines, inLimit }: World): boolean {
  return machines.some((machine) => hasRole(machine, 'control-plane') && inLimit(machine.name));
}

/** Plans Calico's own version and settings, and keeps track of what it runs with by then. */
export class CalicoRollout {
  /** Undefined while there is no Calico. */
  planned: CalicoRecord | undefined;
  private drift: string | undefined;
  private readonly downloads = new Map<string, string>();

  constructor(private readonly world: World) {
    const state = world.observed.cluster?.calico;
    this.planned = state?.nodeImage === undefined ? undefined : state.record;
    this.drift = state && driftOf(state);
  }

  /** Comes first, because no node is Ready without it. */
  installStep(after: After): string | undefined {
    const { observed, running, settings } = this.world;
    if (this.planned && !this.isUnborn()) return undefined;
    const record = observed.cluster?.calico?.finished ? observed.cluster.calico.record : calicoRecordOf(settings);
    const reason = this.planned
      ? 'an earlier run stopped half-way'
      : running
        ? 'its DaemonSet is missing'
        : 'not installed';
    return this.deploy(record, { name: 'calico-install', title: `Install Calico ${record.version}`, reason, after });
  }

  /** The downloads of an upgrade, so that nothing is stopped while one is still missing. */
  fetches(stages: Stage[]): After {
    const { planned, world } = this;
    if (!planned || !speaksForCluster(world)) return [];
    return stages
      .map((stage) => this.recordAt(planned, stage === stages.at(-1) ? undefined : stage.kubernetes))
      .filter(({ version }) => version !== planned.version)
      .map((record) => this.fetch(record));
  }

  /** Follows the control planes of each stage: a Calico release is tested with their version and the one before. */
  stageStep(stopover: string | undefined, after: After, suffix: string): string | undefined {
    const before = this.planned;
    if (!before) return undefined;
    const record = this.recordAt(before, stopover);
    const changed = shown(before) !== shown(record);
    if (!changed && this.drift === undefined) return stopover === undefined ? this.note(record, after) : undefined;
    const [from, to] = [before.options.encapsulation, record.options.encapsulation];
    if (from !== to) {
      this.world.draft.warnings.push({
        code: 'calico-disruption',
        message: `Calico's encapsulation changes from ${from} to ${to}, which can break open connections between pods.`,
        next: to === 'ipip' ? 'Check that the network passes IP-in-IP; Azure does not.' : undefined,
      });
    }
    return this.deploy(record, {
      name: `calico${suffix}`,
      title: `Roll out Calico ${record.version}`,
      reason: this.drift ?? 'its version or settings differ',
      diff: changed ? textDiff('calico', shown(before), shown(record)) : '',
      ...((this.drift !== undefined || restartsPods(before, record)) && { restarts: ['calico-node'] }),
      after,
    });
  }

  controllersStep(after: After): void {
    const { observed, draft } = this.world;
    if (!this.planned || observed.cluster?.calico?.controllers || !speaksForCluster(this.world)) return;
    draft.add(null, {
      name: 'calico-ready',
      title: "Wait until Calico's controllers run",
      reason: 'none is ready',
      phase: 'ready',
      after,
      run: awaitControllers,
    });
  }

  /** An install that stopped before any pod was ready. */
  private isUnborn(): boolean {
    const state = this.world.observed.cluster?.calico;
    return state !== undefined && !state.finished && state.readyOn.size === 0 && speaksForCluster(this.world);
  }

  /** On the way to the target only the version moves, never back and never past the target. */
  private recordAt(before: CalicoRecord, stopover: string | undefined): CalicoRecord {
    const target = calicoRecordOf(this.world.settings);
    if (stopover === undefined) return target;
    const version = suggestedCalico(stopover);
    if (compareVersions(version, before.version) <= 0 || compareVersions(version, target.version) > 0) return before;
    const manifestChecksum = version === target.version ? target.options.manifestChecksum : undefined;
    return { ...before, version, options: { ...before.options, manifestChecksum } };
  }

  private fetch(record: CalicoRecord): string {
    // Preflight reports a version that has no checksum.
    if (this.world.draft.problems.length === 0) this.world.draft.downloads.push(manifestOf(record));
    const id =
      this.downloads.get(record.version) ??
      this.world.draft.add(null, {
        name: `fetch-calico-${record.version}`,
        title: `Fetch Calico ${record.version}`,
        reason: 'its manifest is needed',
        phase: 'download',
        async run(context) {
          await fetchManifest(context, record);
        },
      });
    this.downloads.set(record.version, id);
    return id;
  }

  private deploy(record: CalicoRecord, step: Omit<StepDraft, 'phase' | 'run'>): string {
    this.planned = record;
    this.drift = undefined;
    return this.world.draft.add(null, {
      ...step,
      phase: 'cluster',
      after: [...(step.after ?? []), this.fetch(record)],
      run: (context) => deployCalico(context, record),
    });
  }

  private note(record: CalicoRecord, after: After): string | undefined {
    if (isSame(record, this.planned)) return undefined;
    this.planned = record;
    return this.world.draft.add(null, {
      name: 'calico-version',
      title: `Keep Calico ${record.version} for Kubernetes ${record.kubernetes}`,
      reason: 'only an upgrade may move it',
      phase: 'cluster',
      after,
      run: (context) => noteCalico(context, record, true),
    });
  }
}
