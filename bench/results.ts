import { writeFileSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';
import { table } from '../dist/cli/format.js';
import { CASE_NAMES, CASES, type CaseName, type Side } from './cases.js';
import type { Measurement } from './measure.js';

interface Summary {
  name: CaseName;
  seconds: number;
  baselineSeconds: number;
  ratio: number;
  target: number;
  peakMb?: number;
  runs: Measurement[];
  baselineRuns: Measurement[];
}

export function median(values: number[]): number {
  const sorted = values.toSorted((left, right) => left - right);
  const middle = sorted.slice((sorted.length - 1) >> 1, (sorted.length >> 1) + 1);
  return middle.reduce((sum, value) => sum + value, 0) / middle.length;
}

const figure = (value: number): string => (Number.isNaN(value) ? '-' : value.toPrecision(3));

/** The measurements so far. The file is written after each, so an interrupted benchmark keeps them. */
export class Results {
  private readonly taken: { name: CaseName; side: Side; measurement: Measurement }[] = [];

  constructor(private readonly file: string) {}

  add(name: CaseName, side: Side, { seconds, cpuSeconds, peakMb }: Measurement): void {
    this.taken.push({ name, side, measurement: { seconds, cpuSeconds, peakMb } });
    const machine = { cpu: cpus()[0]?.model, cores: cpus().length, memoryMb: Math.round(totalmem() / 2 ** 20) };
    const report = { machine, node: process.version, cases: this.summaries() };
    writeFileSync(this.file, `${JSON.stringify(report, null, 2)}\n`);
  }

  table(): string[] {
    const rows = this.summaries().map(({ name, seconds, baselineSeconds, ratio, target, peakMb, runs }) => [
      name,
      String(runs.length),
      figure(seconds),
      `${figure(baselineSeconds)} (${CASES[name].baseline})`,
      figure(ratio),
      `${target}${ratio > target ? ', missed' : ''}`,
      peakMb?.toFixed(0) ?? '-',
    ]);
    return table([['CASE', 'RUNS', 'SECONDS', 'BASELINE', 'RATIO', 'TARGET', 'PEAK MB'], ...rows]);
  }

  /** A side that has not run yet has the median NaN, which JSON shows as null. */
  private summaries(): Summary[] {
    return CASE_NAMES.flatMap((name) => {
      const of = (side: Side): Measurement[] =>
        this.taken.filter((each) => each.name === name && each.side === side).map((each) => each.measurement);
      const [runs, baselineRuns] = [of('kubewright'), of('baseline')];
      if (runs.length + baselineRuns.length === 0) return [];
      const seconds = median(runs.map((run) => run.seconds));
      const baselineSeconds = median(baselineRuns.map((run) => run.seconds));
      const peakMb = Math.max(0, ...runs.map((run) => run.peakMb ?? 0)) || undefined;
      const { target } = CASES[name];
      return { name, seconds, baselineSeconds, ratio: seconds / baselineSeconds, target, peakMb, runs, baselineRuns };
    });
  }
}
