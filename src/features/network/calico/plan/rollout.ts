import { stringify } from 'yaml';
import { isSame } from '../../../../base/digest.js';
import { compareVersions } from '../../../../cluster/versions.js';
import { textDiff } from '../../../../components/reconcile.js';
import type { After, NewStep, Planning, StepRef } from '../../../../planning/builder.js';
import { reachesControlPlane } from '../../../../planning/members.js';
import type { Stage } from '../../../../planning/upgrade-path.js';
import type { NetworkSteps } from '../../pod-network.js';
import { differingFelixOptions } from '../felix.js';
import type { CalicoRecord, CalicoState } from '../observe.js';
import { differingPools, missingPools } from '../pools.js';
import { calicoImages, calicoRecordOf, imageOf, manifestOf, suggestedCalico } from '../release.js';
import { deployCalico, fetchManifest, noteCalico } from '../run/deploy.js';
import { awaitControllers } from '../run/health.js';
import { planRouting } from './routing.js';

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

/** Plans Calico's own version and settings, and keeps track of what it runs with by then. */
export class CalicoRollout implements NetworkSteps {
  /** Undefined while there is no Calico. */
  private planned: CalicoRecord | undefined;
  private drift: string | undefined;
  private readonly downloads = new Map<string, StepRef>();

  constructor(private readonly planning: Planning) {
    const state = planning.observed.cluster?.calico;
    this.planned = state?.nodeImage === undefined ? undefined : state.record;
    this.drift = state && driftOf(state);
  }

  install(after: After): StepRef | undefined {
    const { observed, running, settings } = this.planning;
    if (this.planned && !this.isUnborn()) return undefined;
    const record = observed.cluster?.calico?.finished ? observed.cluster.calico.record : calicoRecordOf(settings);
    const reason = this.planned
      ? 'an earlier run stopped half-way'
      : running
        ? 'its DaemonSet is missing'
        : 'not installed';
    return this.deploy(record, { name: 'calico-install', title: `Install Calico ${record.version}`, reason, after });
  }

  fetch(stages: Stage[]): After {
    const { planned, planning } = this;
    if (!planned || !reachesControlPlane(planning)) return [];
    return stages
      .map((stage) => this.recordAt(planned, stage === stages.at(-1) ? undefined : stage.kubernetes))
      .filter(({ version }) => version !== planned.version)
      .map((record) => this.manifestStep(record));
  }

  /** A Calico release is tested with the control planes' version and the one before. */
  upgrade(intermediate: string | undefined, after: After, suffix: string): StepRef | undefined {
    const before = this.planned;
    if (!before) return undefined;
    const record = this.recordAt(before, intermediate);
    const changed = shown(before) !== shown(record);
    if (!changed && this.drift === undefined) return intermediate === undefined ? this.note(record, after) : undefined;
    const [from, to] = [before.options.encapsulation, record.options.encapsulation];
    if (from !== to) {
      this.planning.builder.warnings.push({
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

  route(leaving: ReadonlySet<string>, after: After): After {
    return planRouting(this.planning, this.planned, leaving, after);
  }

  settle(after: After): void {
    const { observed, builder } = this.planning;
    if (!this.planned || observed.cluster?.calico?.controllers || !reachesControlPlane(this.planning)) return;
    builder.add(null, {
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
    const state = this.planning.observed.cluster?.calico;
    return state !== undefined && !state.finished && state.readyOn.size === 0 && reachesControlPlane(this.planning);
  }

  /** On the way to the target only the version moves, never back and never past the target. */
  private recordAt(before: CalicoRecord, intermediate: string | undefined): CalicoRecord {
    const target = calicoRecordOf(this.planning.settings);
    if (intermediate === undefined) return target;
    const version = suggestedCalico(intermediate);
    if (compareVersions(version, before.version) <= 0 || compareVersions(version, target.version) > 0) return before;
    const manifestChecksum = version === target.version ? target.options.manifestChecksum : undefined;
    return { ...before, version, options: { ...before.options, manifestChecksum } };
  }

  private manifestStep(record: CalicoRecord): StepRef {
    const { builder, settings } = this.planning;
    // Preflight reports a version that has no checksum.
    if (builder.problems.length === 0) builder.downloads.push(manifestOf(record));
    builder.daemonImages.push(
      ...calicoImages({ ...settings, versions: { ...settings.versions, calico: record.version } }),
    );
    const id =
      this.downloads.get(record.version) ??
      this.planning.builder.add(null, {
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

  private deploy(record: CalicoRecord, step: Omit<NewStep, 'phase' | 'run'>): StepRef {
    this.planned = record;
    this.drift = undefined;
    return this.planning.builder.add(null, {
      ...step,
      phase: 'cluster',
      after: [...(step.after ?? []), this.manifestStep(record)],
      run: (context) => deployCalico(context, record),
    });
  }

  private note(record: CalicoRecord, after: After): StepRef | undefined {
    if (isSame(record, this.planned)) return undefined;
    this.planned = record;
    return this.planning.builder.add(null, {
      name: 'calico-version',
      title: `Keep Calico ${record.version} for Kubernetes ${record.kubernetes}`,
      reason: 'only an upgrade may move it',
      phase: 'cluster',
      after,
      run: (context) => noteCalico(context, record, true),
    });
  }
}
