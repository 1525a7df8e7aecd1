import { packageFile } from '../dist/base/paths.js';
import type { Side, Suite } from './cases.js';
import { measure, type Measurement } from './measure.js';
import { KUBEWRIGHT } from './paths.js';
import { median } from './results.js';

const STARTS = 15;

const COMMANDS = [
  ['help', [...KUBEWRIGHT, '--help']],
  ['validate', [...KUBEWRIGHT, 'validate', '-f', packageFile('test/fixtures/cluster.yaml')]],
] as const;

/** One start is too short to time, so a run is the median of several, which the sides take in turn. */
export const startUp: Suite = {
  cases: ['help', 'validate'],
  async run({ wants, sides, record }) {
    for (const [name, command] of COMMANDS.filter(([each]) => wants(each))) {
      const commands = { kubewright: [...command], baseline: [process.execPath, '-e', '0'] };
      const starts: Record<Side, Measurement[]> = { kubewright: [], baseline: [] };
      for (let turn = 0; turn < STARTS; turn += 1) {
        for (const side of sides) starts[side].push(await measure(commands[side]));
      }
      for (const side of sides) {
        const seconds = median(starts[side].map((start) => start.seconds));
        record(name, side, { seconds, cpuSeconds: median(starts[side].map((start) => start.cpuSeconds)) });
      }
    }
  },
};
