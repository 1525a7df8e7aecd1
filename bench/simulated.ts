import assert from 'node:assert/strict';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Suite } from './cases.js';
import { fleetFile } from './fleet.js';
import { measure } from './measure.js';
import { inScratchFolder } from './paths.js';

const HOSTS = { kubewright: 5000, baseline: 500 };
const APPLY = fileURLToPath(new URL('simulated-apply.js', import.meta.url));

export const simulatedHosts: Suite = {
  cases: ['simulated-5000'],
  run: ({ sides, record }) =>
    inScratchFolder(async (folder) => {
      const file = join(folder, 'cluster.yaml');
      for (const side of sides) {
        await writeFile(file, fleetFile(HOSTS[side], '198.18'));
        const applied = await measure(['env', `KUBEWRIGHT_STATE_DIR=${folder}`, process.execPath, APPLY, file]);
        assert.match(applied.output, /\d+ more hosts at work[^]*Done: \d+ steps/);
        record('simulated-5000', side, applied);
      }
    }),
};
