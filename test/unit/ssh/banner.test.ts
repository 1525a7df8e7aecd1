import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { skipTo } from '../../../src/ssh/process.js';

const MARKER = 'the-frame\n';

function childPrinting(output, chunkSize) {
  const stdout = new PassThrough({ highWaterMark: 1 });
  for (let at = 0; at < output.length; at += chunkSize) stdout.write(output.slice(at, at + chunkSize));
  return { stdout: stdout.end(), exited: Promise.resolve(0) };
}

describe('what a login prints before a command starts', () => {
  it('is dropped, however the output is cut into pieces', async () => {
    const banners = fc.string({ unit: fc.constantFrom('Welcome!\n', 'the-', 'the-fram', '\0') });
    await fc.assert(
      fc.asyncProperty(banners, fc.string(), fc.integer({ min: 1, max: 40 }), async (banner, output, size) => {
        const child = childPrinting(banner + MARKER + output + MARKER, size);
        expect(await skipTo(child, MARKER)).toBe(true);
        expect(await text(child.stdout)).toBe(output + MARKER);
      }),
      { seed: 1, numRuns: 200 },
    );
  });

  it('is not taken for the output of a command that never started', async () => {
    expect(await skipTo(childPrinting('Please log in as ops.\n', 5), MARKER)).toBe(false);
  });
});
