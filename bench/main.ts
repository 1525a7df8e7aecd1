import { resolve } from 'node:path';
import { Command, Option } from 'commander';
import { Refusal } from '../dist/base/errors.js';
import { packageFile } from '../dist/base/paths.js';
import { reportError } from '../dist/cli/exit.js';
import { positiveInteger } from '../dist/cli/options.js';
import { CASE_NAMES, type CaseName, type Round, type Side } from './cases.js';
import { fiveHosts, threeHosts } from './clusters.js';
import { interruption } from './measure.js';
import { Results } from './results.js';
import { simulatedHosts } from './simulated.js';
import { sshdHosts } from './sshd.js';
import { startUp } from './start-up.js';

interface Flags {
  case?: CaseName[];
  runs: number;
  only?: Side;
  json?: string;
}

const SIDES: Side[] = ['kubewright', 'baseline'];

const flags = new Command('npm run bench --')
  .description('Measures Kubewright against its baselines; see docs/performance.md.')
  .addOption(new Option('--case <name...>', 'the cases to run (default: all)').choices(CASE_NAMES))
  .option('--runs <count>', 'how often to run each', positiveInteger, 3)
  .addOption(new Option('--only <side>', 'leave out the other side').choices(SIDES))
  .option('--json <file>', 'where to write the results (default: .bench/results.json)')
  .parse()
  .opts<Flags>();

// npm runs scripts in the package's folder, wherever it was called from.
const file = resolve(process.env.INIT_CWD ?? '.', flags.json ?? packageFile('.bench/results.json'));
const results = new Results(file);
const wants = (name: CaseName): boolean => flags.case?.includes(name) ?? true;
const sides = flags.only ? [flags.only] : SIDES;
const record: Round['record'] = (name, side, measurement) => {
  if (!wants(name)) return;
  console.error(`${name}, ${side}: ${measurement.seconds.toFixed(3)} s`);
  results.add(name, side, measurement);
};

for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => interruption.abort());

try {
  for (const suite of [startUp, simulatedHosts, sshdHosts, threeHosts, fiveHosts]) {
    for (let run = 0; run < flags.runs && suite.cases.some(wants); run += 1) {
      // Neither side is always the one that finds the machine rested.
      await suite.run({ wants, record, sides: run % 2 === 0 ? sides : sides.toReversed() });
    }
  }
} catch (error) {
  if (interruption.signal.aborted) process.exitCode = 130;
  else if (error instanceof Refusal) reportError(error, 'text');
  else throw error;
} finally {
  console.log(results.table().join('\n'));
}
