import { packageFile } from '../dist/base/paths.js';
import type { Suite } from './cases.js';
import { measure, type Measurement } from './measure.js';
import { KUBEWRIGHT } from './paths.js';
import { median } from './results.js';

const STARTS = 15;

const COMMANDS = [
  ['help', [...KUBEWRIGHT, '--help']],
  ['validate', [...KUBEWRIGHT, 'validate', '-f', packageFile('test/fixtures/cluster.yaml')]],
] as const;

/** One start is too short to time, so a run is the median of several. */
async function typicalStart(command: string[]): Promise<Measurement> {
  const starts: Measurement[] = [];
  while (starts.length < STARTS) starts.push(await measure(command));
  return {
    seconds: median(starts.map(({ seconds }) => seconds)),
    cpuSeconds: median(starts.map(({ cpuSeconds }) => cpuSeconds)),
  };
}

export const startUp: Suite = {
  cases: ['help', 'validate'],
  async run({ wants, sides, record }) {
    for (const [name, command] of COMMANDS.filter(([each]) => wants(each))) {
      for (const side of sides)
        record(name, side, await typicalStart(side === 'baseline' ? [process.execPath, '-e', '0'] : [...command]));
    }
  },
};
