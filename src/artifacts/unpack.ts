import { closeSync, createReadStream, openSync, writeFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { Parser, type ReadEntry } from 'tar';

export interface UnpackLimits {
  bytes: number;
  entries: number;
}

/** Far above any real release. */
const LIMITS: UnpackLimits = { bytes: 2 ** 31, entries: 10_000 };

function isExecutable(entry: ReadEntry): boolean {
  return ['File', 'OldFile', 'ContiguousFile'].includes(entry.type) && ((entry.mode ?? 0) & 0o111) !== 0;
}

function safeName(path: string): string {
  const name = posix.basename(path);
  if (path.startsWith('/') || path.split('/').includes('..') || !/^\w[\w.+-]*$/.test(name)) {
    throw new Error(`it has an entry with the unsafe path ${JSON.stringify(path)}`);
  }
  return name;
}

/** Writes the regular executable files of a gzipped tar archive into one flat folder. No link is ever made. */
export async function unpackExecutables(archive: string, into: string, limits = LIMITS): Promise<void> {
  const names = new Set<string>();
  const seen = { entries: 0, declared: 0, inflated: 0 };
  let file: number | undefined;

  const finishFile = (): void => {
    if (file !== undefined) closeSync(file);
    file = undefined;
  };
  const checkLimits = (): void => {
    if (seen.entries > limits.entries) throw new Error(`it has more than ${limits.entries} entries`);
    if (Math.max(seen.declared, seen.inflated) > limits.bytes) {
      throw new Error(`it unpacks to more than ${limits.bytes} bytes`);
    }
  };
  const take = (entry: ReadEntry): void => {
    seen.entries += 1;
    seen.declared += entry.size;
    checkLimits();
    if (isExecutable(entry)) {
      const name = safeName(entry.path);
      if (names.has(name)) throw new Error(`it has two executables named ${name}`);
      names.add(name);
      finishFile();
      const descriptor = (file = openSync(join(into, name), 'wx', 0o755));
      entry.on('data', (chunk: Buffer) => writeFileSync(descriptor, chunk));
    }
    entry.resume();
  };

  // The parser and its handlers are synchronous, so whatever they throw comes out of `write` and `end`.
  const parser = new Parser({ strict: true, onReadEntry: take });
  parser.on('error', (error: Error) => {
    throw error;
  });
  try {
    // An error of either stream comes out of the loop, so the callback has nothing to do.
    const chunks = pipeline(createReadStream(archive), createGunzip({ chunkSize: 1 << 18 }), () => undefined);
    for await (const chunk of chunks as AsyncIterable<Buffer>) {
      seen.inflated += chunk.length;
      checkLimits();
      parser.write(chunk);
    }
    parser.end();
  } finally {
    finishFile();
  }
  if (names.size === 0) throw new Error('it holds no executable');
}
