import type { Problem } from '../base/errors.js';
import { remarksOn, reviewAddons, type Review } from '../plan/addon-review.js';
import type { World } from '../plan/world.js';
import type { AddonRecord } from '../observe/addons.js';
import type { AddonStatus } from './types.js';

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

function problemsOf(world: World, review: Review): Problem[] {
  const { addon, state, reasons } = review;
  if (state?.record?.finished && state.missing.length === 0) return remarksOn(world, { ...review, reasons: [] });
  const message = `The add-on ${addon.name} is not ready: ${reasons[0] ?? 'its record cannot be read'}.`;
  return [{ code: 'addon-not-ready', message, evidence: state?.unready, next: 'Run kubewright apply.' }];
}

/** The add-ons of the file and of the cluster. Nothing is known of them while the API is down. */
export function addonStatus(world: World): { addons: AddonStatus[]; problems: Problem[] } {
  if (!world.observed.cluster) return { addons: [], problems: [] };
  const { wanted, surplus, problems } = reviewAddons(world);
  return {
    addons: [
      ...wanted.map((review) => rowOf(review.state?.record ?? review.description, stateOf(review))),
      ...surplus.map((record) => rowOf(record, world.settings.addons?.[record.name] ? 'disabled' : 'not in the file')),
    ],
    problems: [...problems, ...wanted.flatMap((review) => problemsOf(world, review))],
  };
}
