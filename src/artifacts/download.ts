import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { Failure, hasCode, messageOf } from '../base/errors.js';
import type { Settings } from '../cluster/settings.js';
import type { Fetchable } from './catalog.js';
import { publishedHash } from './checksum.js';
import { downloadFailed } from './failures.js';
import type { Http } from './http.js';
import { fileName, shown, type Source } from './sources.js';

export interface Download {
  artifact: Fetchable;
  source: Source;
  sources: Settings['artifacts'];
  signal: AbortSignal;
  onProgress: (done: number, total: number) => void;
}

const MAX_CHECKSUM_BYTES = 2 ** 20;
const MAX_ARTIFACT_BYTES = 2 ** 30;

async function expectedHash(http: Http, { artifact, source, signal }: Download): Promise<string> {
  if ('sha256' in artifact) return artifact.sha256;
  if (!source.checksumUrl) throw new Error(`${artifact.name} has no checksum`);
  const published = await text(http.read(source.checksumUrl, { signal, maxBytes: MAX_CHECKSUM_BYTES }));
  const hash = publishedHash(published, [fileName(source.url), fileName(artifact.url)]);
  if (hash !== undefined) return hash;
  throw new Failure({
    code: 'checksum-mismatch',
    message: `${shown(source.checksumUrl)} has no checksum for ${fileName(artifact.url)}.`,
    evidence: [`it begins with ${JSON.stringify(published.slice(0, 100))}`],
    next: 'Put the checksum file of the upstream release there.',
  });
}

async function unpack(archive: string, into: string, source: Source): Promise<void> {
  const { unpackExecutables } = await import('./unpack.js');
  try {
    await unpackExecutables(archive, into);
  } catch (error) {
    if (hasCode(error, 'ENOSPC')) throw error;
    const cause = `the archive cannot be used: ${messageOf(error)}`;
    throw downloadFailed(source.url, cause, 'Put the archive of the upstream release there.');
  }
}

/** Fetches an artifact, checks it, and leaves its executables in an empty folder. */
export async function download(http: Http, job: Download, into: string): Promise<void> {
  const { artifact, signal, onProgress } = job;
  const { source, hash: expected } =
    'chart' in artifact && artifact.chart !== undefined
      ? await (await import('./chart-index.js')).locateChart(http, artifact.chart, job)
      : { source: job.source, hash: await expectedHash(http, job) };
  const path = join(into, '.download');
  const hash = createHash('sha256');
  await pipeline(
    async function* () {
      for await (const chunk of http.read(source.url, { signal, onProgress, maxBytes: MAX_ARTIFACT_BYTES })) {
        hash.update(chunk);
        yield chunk;
      }
    },
    createWriteStream(path, { mode: 'sha256' in artifact ? 0o644 : 0o755 }),
  );

  const actual = hash.digest('hex');
  if (actual !== expected) {
    throw new Failure({
      code: 'checksum-mismatch',
      message: `${shown(source.url)} does not match its ${source.checksumUrl ? 'published' : 'pinned'} checksum.`,
      evidence: [
        `expected ${expected}`,
        `received ${actual}`,
        ...(source.checksumUrl ? [`the checksum is from ${shown(source.checksumUrl)}`] : []),
      ],
      next: 'The file was discarded. Fix it on the mirror, or check what lies between this machine and the server.',
    });
  }
  if ('sha256' in artifact || !artifact.archive) return rename(path, join(into, artifact.name));
  await unpack(path, into, source);
  await rm(path);
}
