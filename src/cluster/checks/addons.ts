import { nearest } from '../../base/suggest.js';
import type { Addon } from '../addons/addon.js';
import { PRESETS } from '../addons/presets.js';
import { addonsOf, isPreset } from '../addons/resolve.js';
import type { AddonSpec } from '../addons/schema.js';
import { installsPodNetwork, type Settings } from '../settings.js';
import type { Finding } from './finding.js';

function unknownPreset(name: string): Finding {
  const guess = nearest(name, PRESETS.keys());
  return {
    code: 'unknown-preset',
    message: `The add-on ${name} is not a preset, and has neither a chart nor manifests.`,
    path: ['addons', name],
    next: guess ? `Did you mean "${guess}"?` : `Give it one, or choose among ${[...PRESETS.keys()].join(', ')}.`,
  };
}

function* checkSource({ name, chart, manifests }: Addon, spec: AddonSpec): Generator<Finding> {
  const wrong = (key: keyof AddonSpec, what: string, next: string): Finding => ({
    code: 'addon-settings',
    message: `addons.${name}.${key} ${what}.`,
    path: ['addons', name, key],
    next,
  });
  if (!chart && manifests.length === 0) {
    yield unknownPreset(name);
    return;
  }
  if (manifests.some((each) => typeof each === 'string' && each.includes('://')))
    yield wrong('manifests', 'has a URL without a checksum', 'Write it as { url: ..., sha256: ... }.');
  if (!chart) {
    for (const key of (['repo', 'version', 'values', 'valuesFiles'] as const).filter((each) => each in spec))
      yield wrong(key, 'is for a chart, and the add-on has none', 'Set chart, or remove it.');
  } else if (spec.chart?.includes('://')) {
    const next = 'Set repo, chart and version; for an OCI registry, name the archive that helm pull gives.';
    yield wrong('chart', 'is a URL', next);
  } else if (chart.from === 'path') {
    if (spec.version) yield wrong('version', 'is for a chart from a repository', 'Set repo, or remove it.');
  } else if (chart.from === 'source') {
    const next = 'Remove it, or set chart to a copy of your own.';
    if (spec.repo) yield wrong('repo', `is set, and ${chart.name} has no chart repository`, next);
    if (!chart.tree) yield wrong('version', `is not a version of ${chart.name} whose checksums are known`, next);
  } else if (!isPreset(name, spec)) {
    if (!/^\w[\w.-]*$/.test(chart.name))
      yield wrong('chart', "must be the chart's name in the repository", 'Write the name alone, such as cilium.');
    if (!spec.version) yield wrong('repo', 'needs a version', `Set addons.${name}.version.`);
  }
}

function* checkOrder(addons: Addon[], { addons: specs = {} }: Settings): Generator<Finding> {
  const byName = new Map(addons.map((addon) => [addon.name, addon]));
  const seen = new Set<string>();
  function* visit({ name, after }: Addon, trail: string[]): Generator<Finding> {
    if (seen.has(name)) return;
    seen.add(name);
    const chain = [...trail, name];
    for (const [index, other] of after.entries()) {
      const path = ['addons', name, 'after', index];
      const target = byName.get(other);
      if (chain.includes(other)) {
        const message = `Add-ons wait for each other: ${[...chain.slice(chain.indexOf(other)), other].join(' → ')}.`;
        yield { code: 'addon-cycle', message, path, next: 'Take one of them out of after.' };
      } else if (target) {
        yield* visit(target, chain);
      } else {
        const message = `${name} comes after ${other}, which is ${Object.hasOwn(specs, other) ? 'not enabled' : 'not an add-on of the file'}.`;
        const guess = nearest(other, byName.keys());
        const next = guess ? `Did you mean "${guess}"?` : `Add or enable ${other}, or take it out of after.`;
        yield { code: 'unknown-addon', message, path, next };
      }
    }
  }
  // In the file's order, so that a cycle is reported at the line that closes it.
  for (const addon of Object.keys(specs).flatMap((name) => byName.get(name) ?? [])) yield* visit(addon, []);
}

function* checkPodNetwork(addons: Addon[], { network }: Settings): Generator<Finding> {
  const [first, second] = addons.filter(({ podNetwork }) => podNetwork);
  const code = 'addon-settings';
  if (first && installsPodNetwork({ network })) {
    const message = `${first.name} is the pod network, but network.plugin is ${network.plugin}.`;
    yield { code, message, path: ['addons', first.name, 'podNetwork'], next: 'Set network.plugin to none.' };
  }
  if (first && second) {
    const message = `Both ${first.name} and ${second.name} are the pod network.`;
    yield {
      code,
      message,
      path: ['addons', second.name, 'podNetwork'],
      next: 'Mark one, and list the other in its after.',
    };
  }
}

export function* checkAddons(settings: Settings): Generator<Finding> {
  const addons = addonsOf(settings);
  for (const addon of addons) yield* checkSource(addon, settings.addons?.[addon.name] ?? {});
  yield* checkOrder(addons, settings);
  yield* checkPodNetwork(addons, settings);
}
