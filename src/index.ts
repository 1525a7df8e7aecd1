// The library API. Everything here is kept working in later releases; nothing else is.
export { Failure, Refusal, type Problem } from './base/errors.js';
export type { Cluster } from './cluster/cluster.js';
export type { LoadOptions } from './formats/load-options.js';
export { load, type Loaded } from './formats/load.js';
export {
  change as run,
  check,
  kubeconfig,
  preview as plan,
  status as observe,
  type Outcome,
} from './operations/index.js';
export type {
  ChangeOptions,
  CheckOptions,
  CheckReport,
  ConnectOptions,
  Intent,
  Preview,
  Status,
} from './operations/types.js';
export type { RunEvent, StepInfo } from './runner/events.js';
