import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { afterAll, describe, expect, it } from 'vitest';
import { forEachChunk } from '../../../src/base/chunks.js';

const folder = mkdtempSync(join(tmpdir(), 'chunks-'));
afterAll(() => rmSync(folder, { recursive: true }));

describe('reading in chunks', () => {
  it.each([0, 1, 2 ** 20, 2 ** 21 + 1])('gives all of %i bytes to a slow reader', async (size) => {
    const [path, content, copies] = [join(folder, 'file'), randomBytes(size), []];
    writeFileSync(path, content);
    await forEachChunk(path, async (chunk) => {
      await setImmediate();
      copies.push(Buffer.from(chunk));
    });
    expect(Buffer.concat(copies).equals(content)).toBe(true);
  });
});
