import { open } from 'node:fs/promises';

const CHUNK_BYTES = 1 << 20;

/** Reads a file through one buffer, which costs far less than a stream. A chunk is valid only until `use` ends. */
export async function forEachChunk(path: string, use: (chunk: Buffer) => unknown): Promise<void> {
  const file = await open(path);
  try {
    const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
    for (let read = await file.read(buffer); read.bytesRead > 0; read = await file.read(buffer))
      await use(buffer.subarray(0, read.bytesRead));
  } finally {
    await file.close();
  }
}
