import { createReadStream, readFileSync, statSync, type Stats } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { hasCode, messageOf, Refusal, type Problem } from '../base/errors.js';
import type { Position } from '../cluster/cluster.js';
import { LIMITS } from './limits.js';

export interface Source {
  file: string;
  text: string;
}

export function refusal(problem: Problem): Refusal {
  return new Refusal([problem]);
}

/** Runs `read`; if it refuses, its problems join the others and the result is undefined. */
export function collecting<T>(problems: Problem[], read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    problems.push(...error.problems);
    return undefined;
  }
}

/** As in the WHATWG decode, a byte order mark names the encoding, and text without one is UTF-8. */
const MARKS: Record<string, string> = { fffe: 'utf-16le', feff: 'utf-16be' };

/** What the decoder puts in place of bytes that it cannot read. In a comment it does no harm. */
export const UNDECODED = '\uFFFD';

export function undecodedValue(at: Position): Problem {
  const message = 'A name or value here holds bytes that are not UTF-8.';
  return { code: 'file-not-text', message, ...at, next: 'Type it again, and save the file as UTF-8.' };
}

/** Text with Unix line ends and no byte order mark. */
export function decode(file: string, bytes: Buffer): Source {
  const lines = new TextDecoder(MARKS[bytes.toString('hex', 0, 2)])
    .decode(bytes)
    .replace(/\r+\n|\r/g, '\n')
    .replace(/^\uFEFF+/gm, '');
  // Non-breaking spaces pasted from a web page, in the indentation and after a key.
  const text = lines.includes('\u00A0')
    ? lines.replace(/^[ \u00A0-]*(?:[\w.-]+:\u00A0+)?/gm, (start) => start.replaceAll('\u00A0', ' '))
    : lines;
  if (!text.includes('\0')) return { file, text };
  throw refusal({ code: 'file-not-text', message: 'This is not a text file.', file, next: 'Save it as UTF-8.' });
}

export function tooManyValues(at: Position): Refusal {
  const message = `There are more keys and list items here than the limit of ${LIMITS.writtenValues}.`;
  return refusal({ code: 'input-too-large', message, ...at, next: 'Check that this is the right file.' });
}

export function unreadable(file: string, error: unknown): Refusal {
  if (hasCode(error, 'ENOENT') || hasCode(error, 'ENOTDIR')) {
    const next = 'Check the path. `kubewright init` writes a new cluster file.';
    return refusal({ code: 'file-missing', message: `${file} does not exist.`, file, next });
  }
  const message = `${file} cannot be read: ${messageOf(error)}.`;
  return refusal({ code: 'file-unreadable', message, file, next: 'Check the path and its permissions.' });
}

// Files are read synchronously: with host_vars for thousands of hosts, that nearly halves the time to load.
export function statOf(path: string): Stats {
  try {
    return statSync(path);
  } catch (error) {
    throw unreadable(path, error);
  }
}

async function readBytes(file: string, stats: Stats): Promise<Buffer> {
  if (stats.isFile() && stats.size <= LIMITS.fileBytes) return readFileSync(file);
  // A pipe has no size to check beforehand.
  return buffer(createReadStream(file, { end: LIMITS.fileBytes }));
}

export async function readSource(file: string): Promise<Source> {
  const bytes = await readBytes(file, statOf(file)).catch((error: unknown) => {
    throw unreadable(file, error);
  });
  if (bytes.length <= LIMITS.fileBytes) return decode(file, bytes);
  const message = `The file is larger than the limit of ${LIMITS.fileBytes / 2 ** 20} MiB.`;
  throw refusal({ code: 'input-too-large', message, file, next: 'Check that this is the right file.' });
}
