import { readFile } from 'node:fs/promises';
import pLimit from 'p-limit';
import type { Fetchable } from '../../../artifacts/catalog.js';
import { shown } from '../../../artifacts/sources.js';
import { Failure, messageOf } from '../../../base/errors.js';
import type { Addon, Chart } from '../../../cluster/addons/addon.js';
import { objectsIn, type Manifest } from '../../../kube/manifests.js';
import type { Context } from '../../../procedures/context.js';
import { chartArtifacts, downloadsOf, manifestArtifact } from '../artifacts.js';
import { unpackChart, type ChartFiles } from '../chart-archive.js';
import type { Contents } from '../contents.js';

type Fetching = Pick<Context, 'store' | 'signal' | 'progress'>;

const DOWNLOADS_AT_ONCE = 6;

async function bytesOf({ store, signal, progress }: Fetching, artifact: Fetchable): Promise<Buffer> {
  const [file] = await store.files(artifact, { signal, onProgress: progress });
  if (!file) throw new Error(`The store has no file for ${artifact.name}`);
  return readFile(file.path);
}

export async function fetchAddon({ store, signal, progress }: Fetching, addon: Addon): Promise<void> {
  await pLimit(DOWNLOADS_AT_ONCE).map(downloadsOf(addon), (artifact) =>
    store.files(artifact, { signal, onProgress: progress }),
  );
}

/** A chart's files, from wherever it comes. */
export async function chartFilesOf(context: Fetching, chart: Chart, contents: Contents): Promise<ChartFiles> {
  if (chart.from === 'path') return contents.chart?.files ?? new Map();
  const { name, version } = chart;
  const files: ChartFiles = new Map();
  for (const [path, artifact] of chartArtifacts(chart)) files.set(path, await bytesOf(context, artifact));
  const archive = files.get('');
  // In the source, Chart.yaml may have a placeholder where upstream's release puts the version.
  const description = { apiVersion: 'v2', name, version, appVersion: `v${version}` };
  if (!archive) return files.set('Chart.yaml', Buffer.from(JSON.stringify(description)));
  try {
    return unpackChart(archive);
  } catch (error) {
    const message = `The archive of the chart ${name} ${version} cannot be read: ${messageOf(error)}.`;
    throw new Failure({ code: 'addon-invalid', message, next: 'Choose another version.' }, { cause: error });
  }
}

export function crdsIn(files: ChartFiles): Manifest[] {
  return [...files]
    .filter(([path]) => /^crds\/.*\.(ya?ml|json)$/.test(path))
    .flatMap(([path, content]) => objectsIn(content.toString(), path));
}

export async function manifestsOf(context: Fetching, addon: Addon, contents: Contents): Promise<Manifest[]> {
  const objects = addon.manifests.map(async (each) =>
    typeof each === 'string'
      ? (contents.manifests[each] ?? [])
      : objectsIn((await bytesOf(context, manifestArtifact(each))).toString(), shown(new URL(each.url))),
  );
  return (await Promise.all(objects)).flat();
}

/** The texts that Helm merges, the weakest first. */
export function valuesOf(addon: Addon, contents: Contents): string[] {
  return [
    JSON.stringify(addon.presetValues),
    ...contents.valuesFiles.map(({ text }) => text),
    JSON.stringify(addon.values),
  ];
}
