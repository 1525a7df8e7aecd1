import { ArtifactStore } from '../../artifacts/store.js';
import { attempt, Failure } from '../../base/errors.js';
import type { Plan } from '../../planning/plan.js';
import { waivable } from '../../planning/preflight/waivers.js';
import { localAddons, render } from './render.js';
import { chartFilesOf } from './run/sources.js';

/** A chart that asks the cluster may fail here and render there. */
const ASKS_THE_CLUSTER = /\.Capabilities\.APIVersions|\blookup\s+["$(.]/;

/** Renders the plan's charts on this machine, and closes the store. What cannot be fetched is left to the run, which says why. */
export async function trialRender(
  { settings, charts }: Plan,
  store: ArtifactStore,
  signal: AbortSignal = new AbortController().signal,
): Promise<Pick<Plan, 'problems' | 'warnings'>> {
  const renderer = { store, signal, progress: (): void => undefined, kubernetes: settings.kubernetes.version };
  const found: Pick<Plan, 'problems' | 'warnings'> = { problems: [], warnings: [] };
  try {
    for (const local of localAddons(settings).filter(({ addon }) => charts.includes(addon.name))) {
      const { chart } = local.addon;
      const result = chart && (await attempt(render(renderer, chart, local)));
      if (!(result instanceof Failure) || result.problem.code !== 'helm-failed' || !chart) continue;
      const files = [...(await chartFilesOf(renderer, chart, local.contents)).values()];
      const isSyntax = result.problem.evidence?.some((line) => line.includes('parse error'));
      if (!isSyntax && files.some((file) => ASKS_THE_CLUSTER.test(file.toString())))
        found.warnings.push(result.problem);
      else found.problems.push(...waivable([result.problem], settings));
    }
  } finally {
    await store.close();
  }
  return found;
}
