import type { Settings } from '../settings.js';
import type { Addon, Chart, Kept } from './addon.js';
import { PRESETS } from './presets.js';
import type { AddonSpec } from './schema.js';

/** A preset's name means the preset, unless the entry brings a chart of its own. */
export function isPreset(name: string, { chart }: AddonSpec): boolean {
  return PRESETS.has(name) && chart === undefined;
}

function ownChart({ chart, repo, version = '' }: AddonSpec): Chart | undefined {
  if (chart === undefined) return undefined;
  return repo === undefined ? { from: 'path', path: chart } : { from: 'repo', name: chart, version, repo };
}

function resolveAddon(name: string, settings: Settings, kept: Kept = {}): Addon {
  const spec = settings.addons?.[name] ?? {};
  const preset = isPreset(name, spec)
    ? PRESETS.get(name)?.(settings, { variant: kept.variant, version: spec.version ?? kept.version })
    : undefined;
  const chart = preset?.chart ?? ownChart(spec);
  const { valuesFiles = [], values = {}, manifests = [], podNetwork = false, wait = true } = spec;
  return {
    ...{ name, valuesFiles, values, manifests, podNetwork, wait },
    namespace: spec.namespace ?? preset?.namespace ?? (chart ? name : 'default'),
    chart: chart?.from === 'repo' ? { ...chart, repo: spec.repo ?? chart.repo } : chart,
    variant: preset?.variant,
    presetValues: preset?.presetValues ?? {},
    nodeLabels: preset?.nodeLabels ?? {},
    after: [...new Set([...(preset?.after ?? []), ...(spec.after ?? [])])],
  };
}

/** The enabled add-ons, each after those that it waits for. `kept` is what runs, by name. */
export function addonsOf(settings: Settings, kept: ReadonlyMap<string, Kept> = new Map()): Addon[] {
  const waiting = new Map(
    Object.entries(settings.addons ?? {})
      .filter(([, { enabled }]) => enabled !== false)
      .map(([name]) => [name, resolveAddon(name, settings, kept.get(name))]),
  );
  const ordered: Addon[] = [];
  const place = (name: string): void => {
    const addon = waiting.get(name);
    if (!addon) return;
    waiting.delete(name);
    addon.after.forEach(place);
    ordered.push(addon);
  };
  [...waiting.keys()].forEach(place);
  return ordered;
}

/** The add-on that is the pod network, with all that it waits for: these install before nodes are Ready. */
export function networkAddons(ordered: Addon[]): Addon[] {
  const names = new Set<string>();
  for (const { name, podNetwork, after } of ordered.toReversed()) {
    if (podNetwork || names.has(name)) for (const each of [name, ...after]) names.add(each);
  }
  return ordered.filter(({ name }) => names.has(name));
}
