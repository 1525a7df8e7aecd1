import { createReadStream, readFileSync, statSync, type Stats } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { hasCode, messageOf, Refusal, type Problem } from '../base/errors.js';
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

function encodingOf(bytes: Buffer): string {
  const [first, second] = bytes;
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return 'utf-16be';
  return 'utf-8';
}

function decodeBytes(bytes: Buffer): string {
  try {
    return new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
  } catch (error) {
    if (!hasCode(error, 'ERR_ENCODING_INVALID_ENCODED_DATA')) throw error;
    // Older Windows editors save in a code page; what is not ASCII is nearly always in a comment.
    return bytes.toString('latin1');
  }
}

/** Text with Unix line ends and no byte order mark, from UTF-8, UTF-16 or a legacy code page. */
export function decode(file: string, bytes: Buffer): Source {
  const lines = decodeBytes(bytes)
    .replace(/\r+\n|\r/g, '\n')
    .replace(/^\uFEFF+/gm, '');
  // Non-breaking spaces pasted from a web page, in the indentation and after a key.
  const text = lines.includes('\u00A0')
    ? lines.replace(/^[ \u00A0-]*(?:[\w.-]+:\u00A0+)?/gm, (start) => start.replaceAll('\u00A0', ' '))
    : lines;
  if (!text.includes('\0')) return { file, text };
  throw refusal({ code: 'file-not-text', message: 'This is not a text file.', file, next: 'Save it as UTF-8.' });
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
