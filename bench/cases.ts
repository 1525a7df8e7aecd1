import type { Measurement } from './measure.js';

/** Each case's time is divided by that of its baseline, and the ratio should not exceed the target. */
export const CASES = {
  'install-3': { baseline: 'script', target: 0.8 },
  'noop-3': { baseline: "script's install-3", target: 0.05 },
  'add-worker': { baseline: 'script', target: 1 },
  'reset-3': { baseline: "script's install-3", target: 0.15 },
  'install-5': { baseline: 'script', target: 0.7 },
  'upgrade-5': { baseline: 'script', target: 0.6 },
  help: { baseline: 'node -e 0', target: 3 },
  validate: { baseline: 'node -e 0', target: 6 },
  'plan-200': { baseline: '20 hosts', target: 12 },
  'plan-200-bastion': { baseline: '20 hosts', target: 12 },
  'simulated-5000': { baseline: '500 hosts', target: 12 },
} as const;

export type CaseName = keyof typeof CASES;

export const CASE_NAMES = Object.keys(CASES) as CaseName[];

export type Side = 'kubewright' | 'baseline';

export interface Round {
  wants: (name: CaseName) => boolean;
  /** The order in which the two take their turns. */
  sides: Side[];
  record: (name: CaseName, side: Side, measurement: Measurement) => void;
}

/** Cases that share their set-up, and so are measured together. */
export interface Suite {
  cases: CaseName[];
  /** Measures each wanted case once. */
  run: (round: Round) => Promise<void>;
}
