import type { Problem } from '../../base/errors.js';
import type { PlanInputs } from '../../planning/inputs.js';
import type { AddonRecord } from './observe.js';
import { remarksOn, reviewAddons, type Review } from './review.js';

export interface AddonStatus {
  name: string;
  namespace: string;
  /** Ready, NotReady, differs from the file, half installed, not installed, disabled or not in the file. */
  state: string;
  chart: string | null;
  version: string | null;
}

function rowOf(
  { name, namespace, chart }: Pick<AddonRecord, 'name' | 'namespace' | 'chart'>,
  state: string,
): AddonStatus {
  return { name, namespace, state, chart: chart?.name ?? null, version: chart?.version ?? null };
}

function stateOf({ state, reasons }: Review): string {
  if (!state) return 'not installed';
  if (!state.record?.finished) return 'half installed';
  if (state.missing.length + state.unready.length > 0) return 'NotReady';
  return reasons.length > 0 ? 'differs from the file' : 'Ready';
}

function problemsOf(inputs: PlanInputs, review: Review): Problem[] {
  const { addon, state, reasons } = review;
  if (state?.record?.finished && state.missing.length === 0) return remarksOn(inputs, { ...review, reasons: [] });
  const message = `The add-on ${addon.name} is not ready: ${reasons[0] ?? 'its record cannot be read'}.`;
  return [{ code: 'addon-not-ready', message, evidence: state?.unready, next: 'Run kubewright apply.' }];
}

/** The add-ons of the file and of the cluster. Nothing is known of them while the API is down. */
export function addonStatus(inputs: PlanInputs): { addons: AddonStatus[]; problems: Problem[] } {
  if (!inputs.observed.cluster) return { addons: [], problems: [] };
  const { wanted, surplus, problems } = reviewAddons(inputs);
  return {
    addons: [
      ...wanted.map((review) => rowOf(review.state?.record ?? review.description, stateOf(review))),
      ...surplus.map((record) => rowOf(record, inputs.settings.addons?.[record.name] ? 'disabled' : 'not in the file')),
    ],
    problems: [...problems, ...wanted.flatMap((review) => problemsOf(inputs, review))],
  };
}
