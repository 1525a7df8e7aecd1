import type { Arch, Artifact, Fetchable, PinnedFile } from '../../artifacts/catalog.js';
import type { Addon, Chart, Kept } from '../../cluster/addons/addon.js';
import { addonsOf } from '../../cluster/addons/resolve.js';
import type { RemoteManifest } from '../../cluster/addons/schema.js';
import type { Settings } from '../../cluster/settings.js';
import { minorOf, releaseOf } from '../../cluster/versions.js';
import { BIN, type Program } from '../../components/component.js';

/** Each Helm supports the Kubernetes that it was built for and the three before. */
export function helmVersionFor(kubernetes: string): string {
  return releaseOf(minorOf(kubernetes)).helm;
}

/** Charts are the same for every architecture, so they are all filed under one. */
const ANY_ARCH: Arch = 'amd64';

export function helmArtifact(arch: Arch, version: string): Artifact {
  const url = `https://get.helm.sh/helm-v${version}-linux-${arch}.tar.gz`;
  return { name: 'helm', version, arch, url, checksumUrl: `${url}.sha256sum`, archive: { directory: `linux-${arch}` } };
}

/** Helm stays in the store, so that it never replaces one that the host's users have. */
export function helmProgram(arch: Arch, version: string): Program {
  return { artifact: helmArtifact(arch, version), file: 'helm', directory: BIN };
}

export function manifestArtifact({ url, sha256 }: RemoteManifest): PinnedFile {
  return { name: 'manifest', version: sha256.slice(0, 16), url, sha256 };
}

/** A chart's downloads: one archive under the key `''`, or each source file under its path. */
export function chartArtifacts(chart: Chart | undefined): Map<string, Fetchable> {
  if (!chart || chart.from === 'path') return new Map();
  if (chart.from === 'source') {
    const { base = '', files = {} } = chart.tree ?? {};
    const named = { name: `source-${chart.name}`, version: chart.version };
    return new Map(Object.entries(files).map(([path, sha256]) => [path, { ...named, url: `${base}/${path}`, sha256 }]));
  }
  const url = `${chart.repo.replace(/\/+$/, '')}/index.yaml`;
  const version = chart.version.replace(/^v/, '');
  return new Map([
    ['', { name: `chart-${chart.name}`, version, arch: ANY_ARCH, url, checksumUrl: url, chart: chart.name }],
  ]);
}

/** The charts and manifests that one add-on downloads. */
export function downloadsOf({ chart, manifests }: Addon): Fetchable[] {
  const remote = manifests.filter((each) => typeof each !== 'string');
  return [...chartArtifacts(chart).values(), ...remote.map(manifestArtifact)];
}

/** The charts that the settings install. `kept` is what a running cluster has, if that is known. */
function addonCharts(settings: Settings, kept?: ReadonlyMap<string, Kept>): (Addon & { chart: Chart })[] {
  return addonsOf(settings, kept).flatMap(({ chart, ...addon }) => (chart ? { ...addon, chart } : []));
}

/** Every file that the add-ons ask the ArtifactStore for; `arches` are those of the control planes. */
export function addonArtifacts(settings: Settings, arches: Arch[], kept?: ReadonlyMap<string, Kept>): Fetchable[] {
  const version = helmVersionFor(settings.kubernetes.version);
  const helm = addonCharts(settings, kept).length > 0 ? arches.map((arch) => helmArtifact(arch, version)) : [];
  const all = [...helm, ...addonsOf(settings, kept).flatMap(downloadsOf)];
  return [...new Map(all.map((each) => [`${each.name} ${each.version} ${each.url}`, each])).values()];
}
