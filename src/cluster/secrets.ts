import { readFileSync } from 'node:fs';
import { Failure, messageOf } from '../base/errors.js';
import type { Secret } from './schema.js';

/** A local file that the cluster file names. */
export function readNamedFile(path: string, setting: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    throw new Failure(
      {
        code: 'file-unreadable',
        message: `The file for ${setting} cannot be read.`,
        evidence: [messageOf(error)],
        next: `Correct ${setting}.`,
      },
      { cause: error },
    );
  }
}

export function revealSecret(secret: Secret | undefined, setting: string): string | undefined {
  if (secret === undefined || typeof secret === 'string') return secret;
  if ('file' in secret) return readNamedFile(secret.file, setting).replace(/\r?\n$/, '');
  const value = process.env[secret.env];
  if (value) return value;
  throw new Failure({
    code: 'secret-missing',
    message: `${setting} names the environment variable ${secret.env}, which is not set.`,
    next: `Set ${secret.env} and run the same command.`,
  });
}
