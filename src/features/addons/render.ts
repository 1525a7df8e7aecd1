import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import type { Artifact } from '../../artifacts/catalog.js';
import type { ArtifactStore } from '../../artifacts/store.js';
import { Failure } from '../../base/errors.js';
import { lastLines } from '../../base/shell.js';
import type { Addon, Chart } from '../../cluster/addons/addon.js';
import { addonsOf } from '../../cluster/addons/resolve.js';
import type { Settings } from '../../cluster/settings.js';
import { namedObjectsIn, type Manifest } from '../../kube/manifests.js';
import { helmArtifact, helmVersionFor } from './artifacts.js';
import { packChart } from './chart-archive.js';
import { readAddons, type Contents } from './contents.js';
import { scrubberFor } from './run/scrub.js';
import { chartFilesOf, manifestsOf, valuesOf } from './run/sources.js';
import { imageUsesIn, type ImageUse } from './workload-images.js';

export interface LocalAddon {
  addon: Addon;
  contents: Contents;
}

export interface Renderer {
  store: ArtifactStore;
  signal: AbortSignal;
  progress: () => void;
  kubernetes: string;
}

/** The enabled add-ons, with what their local files hold. */
export function localAddons(settings: Settings): LocalAddon[] {
  const localFiles = readAddons(settings);
  return addonsOf(settings).map((addon) => {
    const contents = localFiles.get(addon.name);
    if (!contents) throw new Error(`The add-on ${addon.name} was not read`);
    if ('code' in contents) throw new Failure(contents);
    return { addon, contents };
  });
}

/** The release that hosts get, built for this machine. */
function helmForHere(kubernetes: string): Artifact {
  const helm = helmArtifact(process.arch === 'arm64' ? 'arm64' : 'amd64', helmVersionFor(kubernetes));
  const here = (url: string): string => url.replace('-linux-', `-${process.platform}-`);
  return { ...helm, url: here(helm.url), checksumUrl: here(helm.checksumUrl) };
}

export async function render(renderer: Renderer, chart: Chart, { addon, contents }: LocalAddon): Promise<Manifest[]> {
  const { store, signal, progress, kubernetes } = renderer;
  const helm = (await store.files(helmForHere(kubernetes), { signal, onProgress: progress })).find(
    ({ name }) => name === 'helm',
  );
  if (!helm) throw new Failure({ code: 'artifact-not-found', message: "Helm's archive holds no program named helm." });
  // Only its owner can enter this folder, which matters because values may be secrets.
  const cwd = await mkdtemp(join(tmpdir(), 'kubewright-render-'));
  try {
    await writeFile(join(cwd, 'chart.tgz'), await packChart(await chartFilesOf(renderer, chart, contents)));
    const values = valuesOf(addon, contents);
    for (const [index, text] of values.entries()) await writeFile(join(cwd, `${index}.yaml`), text);
    const args = [
      ...['template', addon.name, './chart.tgz', '--skip-tests'],
      ...['--namespace', addon.namespace, '--kube-version', kubernetes],
      ...values.flatMap((_text, index) => ['--values', `${index}.yaml`]),
    ];
    const options = { cwd, env: { HOME: cwd }, extendEnv: false, cancelSignal: signal, reject: false } as const;
    const { failed, stdout, stderr, code = '' } = await execa(helm.path, args, options);
    signal.throwIfAborted();
    if (!failed) return namedObjectsIn(stdout, `The chart of ${addon.name}`);
    const scrub = scrubberFor([addon.values, contents.valuesFiles.map(({ data }) => data)]);
    throw new Failure({
      code: 'helm-failed',
      message: `Helm cannot render the chart of ${addon.name}.`,
      evidence: lastLines(`${code}\n${scrub(stderr)}`),
      next: `Fix addons.${addon.name}, then run the same command.`,
    });
  } finally {
    await rm(cwd, { recursive: true, force: true });
  }
}

/** The images that an add-on's chart and manifests name. No cluster is asked. */
export async function addonImageUses(renderer: Renderer, local: LocalAddon): Promise<ImageUse[]> {
  const { addon, contents } = local;
  const rendered = addon.chart ? await render(renderer, addon.chart, local) : [];
  return imageUsesIn([rendered, await manifestsOf(renderer, addon, contents)]);
}
