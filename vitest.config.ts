import { defineConfig } from 'vitest/config';

const MINUTE = 60_000;
// One lab at a time, and its scenarios build on each other.
const lab = { fileParallelism: false, testTimeout: 10 * MINUTE, hookTimeout: 15 * MINUTE };

export default defineConfig({
  test: {
    projects: [
      { test: { name: 'unit', include: ['test/unit/**/*.test.ts'], testTimeout: MINUTE, maxWorkers: '100%' } },
      { test: { name: 'cluster', include: ['test/cluster/**/*.test.ts'], ...lab } },
      { test: { name: 'upstream', include: ['test/upstream/**/*.test.ts'], ...lab, testTimeout: 30 * MINUTE } },
      { test: { name: 'soak', include: ['test/soak/**/*.test.ts'], ...lab, testTimeout: 120 * MINUTE } },
    ],
  },
});
