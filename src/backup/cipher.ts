import { createCipheriv, createDecipheriv, pbkdf2, randomBytes } from 'node:crypto';
import { promisify } from 'node:util';
import { hasCode } from '../base/errors.js';

// The form of `openssl enc -aes-256-cbc -pbkdf2`, which a host's timer can write and a person can open without
// Kubewright. The checksum lies inside, so a changed byte is noticed.

export const SALTED = 'Salted__';
export const HEADER_BYTES = 16;
const ALGORITHM = 'aes-256-cbc';
const ITERATIONS = 600_000;

async function keyAndVector(password: string, salt: Buffer): Promise<[Buffer, Buffer]> {
  const bytes = await promisify(pbkdf2)(password, salt, ITERATIONS, 48, 'sha256');
  return [bytes.subarray(0, 32), bytes.subarray(32)];
}

/** Without a password, the chunks pass as they are. */
export async function* encrypted(
  chunks: AsyncIterable<Buffer> | Iterable<Buffer>,
  password: string | undefined,
): AsyncGenerator<Buffer> {
  if (password === undefined) {
    yield* chunks;
    return;
  }
  const salt = randomBytes(HEADER_BYTES - SALTED.length);
  const cipher = createCipheriv(ALGORITHM, ...(await keyAndVector(password, salt)));
  yield Buffer.concat([Buffer.from(SALTED), salt]);
  for await (const chunk of chunks) yield cipher.update(chunk);
  yield cipher.final();
}

/** `chunks` follow the header. A file is read several times, so the key, which is slow to derive, is derived once. */
export async function decrypter(
  header: Buffer,
  chunks: () => AsyncIterable<Buffer>,
  password: string,
): Promise<() => AsyncIterable<Buffer>> {
  const [key, vector] = await keyAndVector(password, header.subarray(SALTED.length, HEADER_BYTES));
  return () => decrypted(createDecipheriv(ALGORITHM, key, vector), chunks());
}

/** A broken last block is left out, which the checksum then shows. */
async function* decrypted(
  decipher: ReturnType<typeof createDecipheriv>,
  chunks: AsyncIterable<Buffer>,
): AsyncGenerator<Buffer> {
  for await (const chunk of chunks) yield decipher.update(chunk);
  try {
    yield decipher.final();
  } catch (error) {
    const isBrokenEnd = ['BAD_DECRYPT', 'WRONG_FINAL_BLOCK_LENGTH'].some(
      (name) => hasCode(error, `ERR_OSSL_${name}`) || hasCode(error, `ERR_OSSL_EVP_${name}`),
    );
    if (!isBrokenEnd) throw error;
  }
}
