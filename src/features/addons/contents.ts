import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { isNode, isScalar, parseAllDocuments, visit } from 'yaml';
import { z } from 'zod';
import { fingerprint } from '../../base/digest.js';
import { Failure, messageOf, type Problem } from '../../base/errors.js';
import type { Addon } from '../../cluster/addons/addon.js';
import { addonsOf } from '../../cluster/addons/resolve.js';
import type { Settings } from '../../cluster/settings.js';
import { documentsIn, objectsIn, type Manifest } from '../../kube/manifests.js';
import { readChartFolder, unpackChart, type ChartFiles } from './chart-archive.js';
import type { Inputs } from './observe.js';

/** What an add-on's local files hold. */
export interface Contents {
  chart?: { name: string; version: string; files: ChartFiles };
  valuesFiles: { text: string; data: unknown }[];
  /** By the path that the cluster file gives. */
  manifests: Record<string, Manifest[]>;
}

/** A file that cannot be read stops an apply, but no other command, so it is kept as a problem. */
export type AddonFiles = Map<string, Contents | Problem>;

const VAULT_ADVICE = "Decrypt it, or move it to the add-on's values in an inventory's variable kubewright.";

const chartFile = z.object({ name: z.string(), version: z.coerce.string() });

function reading<T>(path: string, setting: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (error instanceof Failure) throw error;
    const message = `${path}, which ${setting} names, cannot be read.`;
    throw new Failure({ code: 'file-unreadable', message, evidence: [messageOf(error)], next: `Correct ${setting}.` });
  }
}

/** The text of a YAML file. A tag such as `!vault` means nothing to Helm or Kubernetes, which would take what follows. */
function readPlainYaml(file: string): string {
  const text = new TextDecoder().decode(readFileSync(file));
  const fault = (offset: number, what: string, next: string): Failure => {
    const line = text.slice(0, offset).split('\n').length;
    return new Failure({ code: 'addon-invalid', message: `${file} ${what}.`, file, line, next });
  };
  if (text.trimStart().startsWith('$ANSIBLE_VAULT;')) throw fault(0, 'is encrypted with Ansible Vault', VAULT_ADVICE);
  if (!/[!\uFFFD]/.test(text)) return text;
  for (const document of parseAllDocuments(text, { uniqueKeys: false, logLevel: 'silent' })) {
    visit(document, (_, node) => {
      if (!isNode(node)) return;
      const [start = 0, end] = node.range ?? [];
      if (node.tag === '!vault') throw fault(start, 'has a value that is encrypted with Ansible Vault', VAULT_ADVICE);
      if (node.tag?.startsWith('!') && node.tag !== '!')
        throw fault(start, 'has a value that starts with "!", which marks a tag', 'Put text in single quotes.');
      const undecoded = isScalar(node) ? text.slice(start, end).indexOf('\uFFFD') : -1;
      if (undecoded >= 0) throw fault(start + undecoded, 'has bytes that are not UTF-8', 'Save it as UTF-8.');
    });
  }
  return text;
}

function readChart(path: string): Contents['chart'] {
  const isFolder = statSync(path).isDirectory();
  // Asked first, so that a wrong folder is not read whole.
  if (isFolder) statSync(join(path, 'Chart.yaml'));
  const files = isFolder ? readChartFolder(path) : unpackChart(readFileSync(path));
  const [document] = documentsIn(files.get('Chart.yaml')?.toString() ?? '', join(path, 'Chart.yaml'));
  const described = chartFile.safeParse(document?.data);
  if (!described.success) throw new Error('it has no Chart.yaml with a name and a version');
  return { ...described.data, files };
}

function readManifests(path: string): Manifest[] {
  const names = statSync(path).isDirectory()
    ? readdirSync(path).filter((name) => /^[^.].*\.(ya?ml|json)$/.test(name))
    : [''];
  const files = names.sort().map((name) => join(path, name));
  const objects = files.flatMap((file) => objectsIn(readPlainYaml(file), file));
  // An empty folder is more likely a slip than a wish to delete every object.
  if (objects.length === 0) throw new Error('it holds no object');
  return objects;
}

function readValues(path: string): Contents['valuesFiles'][number] {
  const text = readPlainYaml(path);
  return { text, data: documentsIn(text, path).map(({ data }) => data) };
}

function contentsOf({ name, chart, valuesFiles, manifests }: Addon): Contents | Problem {
  const read = <T>(path: string, key: string, reader: (path: string) => T): T =>
    reading(path, `addons.${name}.${key}`, () => reader(path));
  const local = manifests.filter((each) => typeof each === 'string');
  try {
    return {
      chart: chart?.from === 'path' ? read(chart.path, 'chart', readChart) : undefined,
      valuesFiles: valuesFiles.map((path) => read(path, 'valuesFiles', readValues)),
      manifests: Object.fromEntries(local.map((path) => [path, read(path, 'manifests', readManifests)])),
    };
  } catch (error) {
    if (error instanceof Failure) return error.problem;
    throw error;
  }
}

export function readAddons(settings: Settings): AddonFiles {
  return new Map(addonsOf(settings).map((addon) => [addon.name, contentsOf(addon)]));
}

/** The name and version of an add-on's chart, wherever it comes from. */
export function chartOf({ chart }: Addon, contents: Contents): { name: string; version: string } | undefined {
  const named = chart?.from === 'path' ? contents.chart : chart;
  return named && { name: named.name, version: named.version };
}

/** Digests of content alone, so that another workstation, folder or mirror plans the same. */
export function inputsOf(addon: Addon, contents: Contents): Inputs {
  const files = [...(contents.chart?.files ?? [])].map(([path, content]) => [
    path,
    createHash('sha256').update(content).digest('hex'),
  ]);
  const manifests = addon.manifests.map((each) => (typeof each === 'string' ? contents.manifests[each] : each.sha256));
  return {
    chart: fingerprint([chartOf(addon, contents), Object.fromEntries(files)]),
    values: fingerprint([addon.presetValues, contents.valuesFiles.map(({ data }) => data), addon.values]),
    manifests: fingerprint([manifests, addon.namespace]),
  };
}

declare module '../../components/local-files.js' {
  interface LocalFiles {
    addons?: AddonFiles;
  }
}
