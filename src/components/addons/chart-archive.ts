import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join, posix } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { Header, Parser, Pax } from 'tar';

/** A chart's files, by their paths from its Chart.yaml. */
export type ChartFiles = Map<string, Buffer>;

const BLOCK = 512;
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
export function packChart(files: ChartFiles): Buffer {
  const blocks = [...files].flatMap(([name, content]) => {
    const path = `chart/${name}`;
    const block = Buffer.alloc(BLOCK);
    const tooLong = new Header({ path, type: 'File', mode: 0o644, size: content.length, mtime: new Date(0) }).encode(
      block,
    );
    const padding = Buffer.alloc((BLOCK - (content.length % BLOCK)) % BLOCK);
    return [...(tooLong ? [new Pax({ path }).encode()] : []), block, content, padding];
  });
  return gzipSync(Buffer.concat([...blocks, Buffer.alloc(2 * BLOCK)]));
}
