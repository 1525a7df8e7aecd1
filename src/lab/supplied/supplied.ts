import type { Stats } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { artifact, type Artifact, type ArtifactName } from '../../artifacts/catalog.js';
import { parseReference } from '../../bundle/reference.js';
import { helmArtifact } from '../../features/addons/artifacts.js';
import type { BuildCache } from '../build/cache.js';
import { copy, fileDigest, merge, share } from '../build/files.js';
import { pathIn, type LabRecord } from '../record.js';
import { put, unlessGone } from '../system.js';
import { readImageArchive, type ImageArchive } from './image-archive.js';
import { badArtifacts } from './refusal.js';

/** What the folder of `lab up --artifacts` holds. */
export interface Supplied {
  /** The source of each file, by its path on the mirror. */
  files: Map<string, string>;
  archives: ImageArchive[];
}

export const NOTHING_SUPPLIED: Supplied = { files: new Map(), archives: [] };

const LAYOUT = 'Put programs in files/HOST/PATH, as in their upstream URLs, and OCI archives in images/NAME.tar.';

/** Reads and checks the whole folder, so that a fault in it is found before anything starts. */
export async function readSupplied(cache: BuildCache, directory: string): Promise<Supplied> {
  const folder = resolve(directory);
  if (!(await unlessGone(stat(folder)))?.isDirectory()) throw badArtifacts(folder, 'is not a folder', LAYOUT);
  const files = new Map<string, string>();
  for (const path of await filesBelow(join(folder, 'files'))) {
    const file = join(folder, 'files', path);
    if (!/^[^/]+\.[^/]+\//.test(path)) throw badArtifacts(file, "is not below an upstream host's folder", LAYOUT);
    files.set(path, file);
  }
  const archives: ImageArchive[] = [];
  for (const path of await filesBelow(join(folder, 'images'))) {
    const file = join(folder, 'images', path);
    if (!path.endsWith('.tar')) throw badArtifacts(file, 'is not a .tar archive', LAYOUT);
    archives.push(await readImageArchive(cache, file));
  }
  if (files.size + archives.length === 0) throw badArtifacts(folder, 'has nothing in files/ or images/', LAYOUT);
  refuseClashes(archives);
  return { files, archives };
}

/** Follows links and leaves out hidden files. */
async function filesBelow(folder: string, ancestors: Stats[] = []): Promise<string[]> {
  const own = await unlessGone(stat(folder));
  if (!own) return [];
  if (!own.isDirectory()) throw badArtifacts(folder, 'is not a folder', LAYOUT);
  if (ancestors.some(({ dev, ino }) => dev === own.dev && ino === own.ino)) {
    throw badArtifacts(folder, 'is a link to a folder above itself', 'Remove the link.');
  }
  const paths: string[] = [];
  for (const name of (await readdir(folder)).filter((entry) => !entry.startsWith('.')).sort()) {
    const path = join(folder, name);
    const found = await unlessGone(stat(path));
    if (found?.isFile()) paths.push(name);
    else if (!found?.isDirectory()) throw badArtifacts(path, 'is neither a file nor a link to one', 'Remove it.');
    else paths.push(...(await filesBelow(path, [...ancestors, own])).map((below) => join(name, below)));
  }
  return paths;
}

/** The one registry stands in for all, so names that differ only in their registry are the same name. */
function refuseClashes(archives: ImageArchive[]): void {
  const seen = new Map<string, { file: string; name: string; digest: string }>();
  for (const image of archives.flatMap(({ file, images }) => images.map((each) => ({ file, ...each })))) {
    const { repository, version } = parseReference(image.name);
    const other = seen.get(`${repository} ${version}`) ?? image;
    seen.set(`${repository} ${version}`, other);
    if (other.digest === image.digest) continue;
    const fault = `has an image ${image.name} that differs from ${other.name} in ${basename(other.file)}`;
    throw badArtifacts(image.file, fault, 'Keep one of the two, or give one another tag.');
  }
}

export function registriesOf({ archives }: Supplied): string[] {
  return [...new Set(archives.flatMap(({ images }) => images.map(({ name }) => parseReference(name).registry)))];
}

/** Puts what was supplied in the place of whatever the lab has under the same names. */
export async function stockSupplied(lab: LabRecord, { files, archives }: Supplied): Promise<void> {
  for (const { storage } of archives) await merge(storage, pathIn(lab, 'services', 'registry'), share, 'replace');
  const checksums = new Map<string, string>();
  for (const [path, source] of files) {
    await copy(source, pathIn(lab, 'mirror', path));
    // The lab's or upstream's checksum file would not fit a program that came without its own.
    const list = releaseAt(path)?.checksumUrl.replace('https://', '');
    if (list === undefined || files.has(list)) continue;
    checksums.set(list, `${checksums.get(list) ?? ''}${await fileDigest(source)}  ${basename(path)}\n`);
  }
  for (const [path, text] of checksums) await put(pathIn(lab, 'mirror', path), text);
}

const RELEASES: ArtifactName[] = ['kubeadm', 'kubelet', 'kubectl', 'containerd', 'runc', 'cni-plugins', 'etcd'];

function releaseAt(path: string): Artifact | undefined {
  const version = /[/-]v(\d+\.\d+\.\d+(?:-(?:alpha|beta|rc)\.\d+)?)/.exec(path)?.[1];
  if (version === undefined) return undefined;
  return (['amd64', 'arm64'] as const)
    .flatMap((arch) => [...RELEASES.map((name) => artifact(name, version, arch)), helmArtifact(arch, version)])
    .find(({ url }) => url === `https://${path}`);
}
