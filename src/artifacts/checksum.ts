import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import { forEachChunk } from '../base/chunks.js';

export async function sha256Of(path: string): Promise<string> {
  const hash = createHash('sha256');
  await forEachChunk(path, (chunk) => hash.update(chunk));
  return hash.digest('hex');
}

/** Finds a file's hash in a bare hash or in `hash  name` lines, by the first of its names that is listed. */
export function publishedHash(text: string, names: string[]): string | undefined {
  const lines = [...text.matchAll(/^[ \t]*([0-9a-f]{64})(?:[ \t]+\*?(\S+))?[ \t]*\r?$/gim)].map(([, hash, name]) => ({
    hash: hash?.toLowerCase(),
    name: name === undefined || name === '-' ? undefined : posix.basename(name),
  }));
  const named = names.flatMap((name) => lines.filter((line) => line.name === name))[0];
  return (named ?? lines.find((line) => line.name === undefined && lines.length === 1))?.hash;
}
