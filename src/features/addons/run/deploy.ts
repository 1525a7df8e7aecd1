import { attempt, Failure, hasCode } from '../../../base/errors.js';
import { base64 } from '../../../base/shell.js';
import type { Addon, Chart } from '../../../cluster/addons/addon.js';
import { NODES, SYSTEM } from '../../../kube/objects.js';
import { identityOf, type Reference } from '../../../kube/resources.js';
import { isWorkload } from '../../../kube/workloads.js';
import type { Context } from '../../../procedures/context.js';
import { packChart } from '../chart-archive.js';
import { inputsOf, type Contents } from '../contents.js';
import { differenceOf } from '../difference.js';
import { ADDON_FORMAT, ADDON_KEY, observeAddon, type AddonRecord } from '../observe.js';
import { helmUpgrade, type HelmHost } from './helm.js';
import { applyChartCrds, applyObjects, deleteObjects } from './objects.js';
import { checkRelease, deployedRelease, settleRelease } from './release.js';
import { awaitRollout, hookFailure } from './rollout.js';
import { scrubberFor, withScrubbedEvidence, type Scrub } from './scrub.js';
import { chartFilesOf, crdsIn, manifestsOf, valuesOf } from './sources.js';

/** What a record says of an add-on besides its progress. */
export type Description = Pick<AddonRecord, 'name' | 'namespace' | 'chart' | 'preset' | 'podNetwork' | 'after'>;

export interface Deployment {
  addon: Addon;
  contents: Contents;
  description: Description;
  helm: HelmHost;
}

export async function saveRecord({ kube }: Context, record: AddonRecord): Promise<void> {
  const metadata = { name: `kubewright-addon-${record.name}`, labels: { [ADDON_KEY]: record.name } };
  const data = { record: base64(JSON.stringify(record)) };
  await kube.apply(`${SYSTEM}/secrets`, { apiVersion: 'v1', kind: 'Secret', type: ADDON_KEY, metadata, data });
}

/** One try at an add-on. Its record says, before and after each part, what is known to be in place. */
class Installer {
  private readonly scrub: Scrub;

  constructor(
    private readonly context: Context,
    private readonly deployment: Deployment,
    public record: AddonRecord,
  ) {
    const { addon, contents } = deployment;
    const secrets = Object.values(contents.manifests)
      .flat()
      .filter(({ kind }) => kind === 'Secret')
      .map(({ data, stringData }) => [data, stringData]);
    this.scrub = scrubberFor([addon.values, contents.valuesFiles.map(({ data }) => data), secrets]);
  }

  async note(changes: Partial<AddonRecord>): Promise<void> {
    this.record = { ...this.record, ...changes };
    await saveRecord(this.context, this.record);
  }

  async applyChart(chart: Chart): Promise<void> {
    const { context, scrub } = this;
    const { addon, contents, helm } = this.deployment;
    const files = await chartFilesOf(context, chart, contents);
    const { manifests } = this.record.inputs;
    await this.note({ inputs: { manifests } });
    await settleRelease(context, helm, addon);
    await applyChartCrds(context, addon, crdsIn(files));
    const upgrade = { ...addon, archive: await packChart(files), values: valuesOf(addon, contents), scrub };
    const failure = await attempt(helmUpgrade(context, helm, upgrade));
    if (failure instanceof Failure) {
      if (!hasCode(failure, 'addon-hook-failed') || failure.transient) throw failure;
      throw withScrubbedEvidence(await hookFailure(context, addon.namespace, failure), scrub);
    }
    await this.note({
      inputs: { ...inputsOf(addon, contents), manifests },
      ...(await deployedRelease(context, addon)),
    });
  }

  async applyManifests(resumed: boolean): Promise<void> {
    const { context } = this;
    const { addon, contents } = this.deployment;
    const others = { ...this.record.inputs, manifests: undefined };
    const objects = await applyObjects(context, addon, await manifestsOf(context, addon, contents), {
      note: (wave) => {
        const known = new Map([...this.record.objects, ...wave].map((each) => [identityOf(each), each]));
        return this.note({ inputs: others, objects: [...known.values()] });
      },
      settle: () => this.awaitWorkloads(this.record.workloads, resumed),
    });
    const wanted = new Set(objects.map(identityOf));
    const surplus = this.record.objects.filter((each) => !wanted.has(identityOf(each)));
    await deleteObjects(context, addon.name, surplus);
    await this.note({ inputs: { ...others, manifests: inputsOf(addon, contents).manifests }, objects });
  }

  async awaitWorkloads(references: Reference[], resumed: boolean): Promise<void> {
    if (!this.deployment.addon.wait) return;
    const failure = await attempt(awaitRollout(this.context, references.filter(isWorkload), resumed));
    // A container's last lines may repeat its settings.
    if (failure instanceof Failure)
      throw hasCode(failure, 'workload-not-ready') ? withScrubbedEvidence(failure, this.scrub) : failure;
  }
}

/** Installs or upgrades an add-on and waits for it. It does only the parts that are not in place. */
export async function deployAddon(context: Context, deployment: Deployment): Promise<void> {
  const { addon, contents, description } = deployment;
  const state = await observeAddon(context.kube, addon.name);
  const before = state?.record;
  const difference = differenceOf(state, inputsOf(addon, contents), addon.chart !== undefined);
  const leftByUs = before?.chart !== undefined && before.inputs.chart === undefined;
  if (difference.chart.length > 0 && !leftByUs)
    await checkRelease(context, addon, before?.chart ? undefined : description.chart?.name);

  const blank = { format: ADDON_FORMAT, inputs: {}, workloads: [], objects: [] } satisfies Partial<AddonRecord>;
  const installer = new Installer(context, deployment, { ...blank, ...before, ...description, finished: false });
  const resumed = before?.finished === false;
  for (const [node, labels] of Object.entries(addon.nodeLabels))
    await context.kube.patch(`${NODES}/${node}`, { metadata: { labels } });
  if (addon.chart && difference.chart.length > 0) await installer.applyChart(addon.chart);
  if (difference.manifests.length > 0) await installer.applyManifests(resumed);
  await installer.awaitWorkloads([...installer.record.workloads, ...installer.record.objects], resumed);
  await installer.note({ finished: true });
}
