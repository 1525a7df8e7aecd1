import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join, posix } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gunzipSync, gzipSync } from 'node:zlib';
import { Parser } from 'tar';
import { tarOf } from '../../bundle/tar.js';

/** A chart's files, by their paths from its Chart.yaml. */
export type ChartFiles = Map<string, Buffer>;

/** Helm's own limit for an unpacked chart. */
const MAX_CHART_BYTES = 100 * 2 ** 20;

/** Helm's rules: a pattern without a slash is for any base name, and one that ends in a slash is for folders. */
function ignoreRule(line: string): (path: string, isFolder: boolean) => boolean {
  const glob = line.replace(/^\/|\/$/g, '');
  const source = glob
    .replace(/[.+${}()|\\]/g, '\\$&')
    .replaceAll('*', '[^/]*')
    .replaceAll('?', '[^/]');
  const pattern = new RegExp(`^${source}$`);
  const anchored = line.slice(0, -1).includes('/');
  return (path, isFolder) => (isFolder || !line.endsWith('/')) && pattern.test(anchored ? path : posix.basename(path));
}

export function readChartFolder(root: string): ChartFiles {
  const ignoreFile = join(root, '.helmignore');
  const written = statSync(ignoreFile, { throwIfNoEntry: false }) ? readFileSync(ignoreFile, 'utf8').split('\n') : [];
  const rules = ['.git/', 'templates/.?*', ...written.map((line) => line.trim())]
    .filter((line) => /^[^#!]/.test(line))
    .map(ignoreRule);
  const walk = (folder: string): [string, Buffer][] =>
    readdirSync(join(root, folder))
      .sort()
      .flatMap((name): [string, Buffer][] => {
        const path = posix.join(folder, name);
        const isFolder = statSync(join(root, path)).isDirectory();
        if (rules.some((ignores) => ignores(path, isFolder))) return [];
        return isFolder ? walk(path) : [[path, readFileSync(join(root, path))]];
      });
  return new Map(walk('.'));
}

/** Reads into memory only, so no path in the archive can reach the disk. */
export function unpackChart(archive: Buffer): ChartFiles {
  const chunks = new Map<string, Buffer[]>();
  const parser = new Parser({
    strict: true,
    onReadEntry(entry) {
      const parts: Buffer[] = [];
      if (entry.type === 'File') chunks.set(entry.path.replace(/^(\.\/)?[^/]+\//, ''), parts);
      entry.on('data', (chunk: Buffer) => parts.push(chunk));
    },
  });
  // The parser is synchronous, so this comes out of `end`.
  parser.on('error', (error: Error) => {
    throw error;
  });
  parser.end(gunzipSync(archive, { maxOutputLength: MAX_CHART_BYTES }));
  return new Map([...chunks].map(([path, parts]) => [path, Buffer.concat(parts)]));
}

/** An archive that Helm loads. The same files always give the same bytes. */
export async function packChart(files: ChartFiles): Promise<Buffer> {
  const entries = [...files].map(([name, bytes]) => ({
    path: `chart/${name}`,
    size: bytes.length,
    content: () => [bytes],
  }));
  return gzipSync(await buffer(tarOf(entries)));
}
