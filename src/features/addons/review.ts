import { isSame } from '../../base/digest.js';
import type { Problem } from '../../base/errors.js';
import type { Addon, Kept } from '../../cluster/addons/addon.js';
import { REPLICATED } from '../../cluster/addons/presets.js';
import { addonsOf, isPreset } from '../../cluster/addons/resolve.js';
import type { PlanInputs } from '../../planning/inputs.js';
import { chartOf, inputsOf, type Contents } from './contents.js';
import { differenceOf, type Difference } from './difference.js';
import type { AddonRecord, AddonState } from './observe.js';
import type { Description } from './run/deploy.js';

/** An enabled add-on, set against what the cluster has. */
export interface Review {
  addon: Addon;
  contents: Contents;
  description: Description;
  state?: AddonState;
  difference: Difference;
  /** Why it needs a step; none when it is as the file says. */
  reasons: string[];
}

export interface Reviews {
  wanted: Review[];
  /** Installed, and disabled or missing in the file. */
  surplus: AddonRecord[];
  problems: Problem[];
}

/** A preset stays in the form and at the version that runs, so that a new Kubewright upgrades nothing by itself. */
function keptPresets(states: ReadonlyMap<string, AddonState>): Map<string, Kept> {
  return new Map(
    [...states].flatMap(([name, { record }]): [string, Kept][] =>
      record?.preset ? [[name, { variant: record.preset.variant, version: record.chart?.version }]] : [],
    ),
  );
}

function unreadable(name: string): Problem {
  return {
    code: 'addon-record',
    message: `The record of the add-on ${name} is damaged, or from a newer Kubewright.`,
    next: `Use the newer Kubewright, or delete the Secret kube-system/kubewright-addon-${name}.`,
  };
}

/** Either would leave a release behind that nothing records. */
function moved({ name, namespace, chart }: Addon, record: AddonRecord | undefined): Problem | undefined {
  if (!record?.chart || (chart && namespace === record.namespace)) return undefined;
  return {
    code: 'addon-conflict',
    message: `${name} is a Helm release in ${record.namespace}, and the file ${chart ? `puts it in ${namespace}` : 'gives it no chart'}.`,
    next: `Remove it first with apply --set addons.${name}.enabled=false, then run the same command.`,
  };
}

function review({ settings, observed }: PlanInputs, addon: Addon, contents: Contents, state?: AddonState): Review {
  const { name, namespace, podNetwork, after, variant } = addon;
  const preset = isPreset(name, settings.addons?.[name] ?? {}) ? { variant } : undefined;
  const description = { name, namespace, podNetwork, after, preset, chart: chartOf(addon, contents) };
  const difference = differenceOf(state, inputsOf(addon, contents), addon.chart !== undefined);
  const unlabelled = Object.entries(addon.nodeLabels).filter(([node, labels]) =>
    Object.entries(labels).some(([key, value]) => observed.cluster?.nodes.get(node)?.labels[key] !== value),
  );
  const reasons = [...difference.chart, ...difference.manifests];
  if (state) reasons.push(...unlabelled.map(([node]) => `${node} lacks its label`));
  if (reasons.length === 0 && !state?.record?.finished) reasons.push('it is applied, and has not rolled out');
  if (reasons.length === 0 && !isSame({ ...state?.record, ...description }, state?.record))
    reasons.push('its record is out of date');
  return { addon, contents, description, state, difference, reasons };
}

export function reviewAddons(inputs: PlanInputs): Reviews {
  const { settings, localFiles, observed, cluster } = inputs;
  const states = observed.cluster?.addons ?? new Map<string, AddonState>();
  const addons = addonsOf(settings, keptPresets(states));
  const problems = [...states].filter(([, { record }]) => !record).map(([name]) => unreadable(name));
  const wanted = addons.flatMap((addon) => {
    const contents = localFiles.addons?.get(addon.name) ?? { valuesFiles: [], manifests: {} };
    const state = states.get(addon.name);
    const problem = 'code' in contents ? contents : moved(addon, state?.record);
    if (problem) problems.push({ ...cluster.locate(['addons', addon.name]), ...problem });
    return 'code' in contents ? [] : review(inputs, addon, contents, state);
  });
  const surplus = [...states].flatMap(([name, { record }]) =>
    addons.some((addon) => addon.name === name) ? [] : (record ?? []),
  );
  return { wanted, surplus, problems };
}

/** What the user should know of an add-on, although no step follows from it. */
export function remarksOn({ settings }: PlanInputs, { addon, state, reasons }: Review): Problem[] {
  const [first, ...evidence] = reasons.length === 0 && addon.wait ? (state?.unready ?? []) : [];
  const needsIscsi =
    addon.variant === REPLICATED && !state && !settings.os.packages?.some((name) => name.includes('iscsi'));
  const unready = {
    code: 'workload-not-ready',
    message: `The add-on ${addon.name} is not ready: ${first ?? ''}.`,
    evidence,
    next: 'Look at its pods with kubectl describe.',
  };
  const iscsi = {
    code: 'addon-needs-package',
    message: 'Replicated storage needs iSCSI on every worker, and os.packages does not list it.',
    next: 'Add open-iscsi (Debian, Ubuntu) or iscsi-initiator-utils (RHEL) to os.packages.',
  };
  return [...(first === undefined ? [] : [unready]), ...(needsIscsi ? [iscsi] : [])];
}
