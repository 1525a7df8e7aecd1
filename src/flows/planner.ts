import type { Cluster } from '../cluster/cluster.js';
import type { LocalFiles } from '../components/local-files.js';
import { imageSourceOf } from '../features/images/index.js';
import type { Observed } from '../observe/observed.js';
import { PlanBuilder, type Planning } from '../planning/builder.js';
import { finishedPlan } from '../planning/finish.js';
import type { Intent } from '../planning/intent.js';
import type { Plan } from '../planning/plan.js';
import { lockedProblem } from '../ssh/lock.js';
import { narrowed, planApply } from './apply/apply.js';
import { planBackup } from './backup/backup.js';
import { planCheck } from './phases/checks.js';
import { planInputs } from './plan-inputs.js';
import { planRecover } from './recover/recover.js';
import { planRemove } from './remove/remove.js';
import { planRenewal } from './renew-certs/renew-certs.js';
import { planReset } from './reset/reset.js';
import { planRestore } from './restore/restore.js';

function planIntent(planning: Planning, intent: Intent): void {
  if (intent.action === 'apply') planApply(planning, intent);
  else if (intent.action === 'remove') planRemove(planning, intent);
  else if (intent.action === 'reset') planReset(planning, intent);
  else if (intent.action === 'backup') planBackup(planning, intent);
  else if (intent.action === 'restore') planRestore(planning);
  else if (intent.action === 'recover') planRecover(planning, intent);
  else planRenewal(planning);
  if (intent.action === 'restore' || intent.action === 'recover') planCheck(planning);
  imageSourceOf(planning.localFiles).complete?.(planning);
}

export interface Request {
  intent: Intent;
  /** The hosts that `--limit` selects. */
  limit?: Set<string>;
  localFiles: LocalFiles;
}

/** What it takes to do as asked. A pure function: it reads no file and opens no connection. */
export function plan(cluster: Cluster, observed: Observed, { intent, limit, localFiles }: Request): Plan {
  const inputs = planInputs(cluster, observed, localFiles, limit);
  const builder = new PlanBuilder();
  builder.warnings.push(...inputs.warnings);
  const whole = { ...inputs, builder, mayLoseData: 'allowDataLoss' in intent && intent.allowDataLoss };
  const planning = intent.action === 'apply' ? narrowed(whole, intent) : whole;
  const held = inputs.machines.find(({ facts }) => facts.lockHolder !== undefined);
  if (held) builder.problems.push(lockedProblem(held.name, held.facts.lockHolder ?? ''));
  else planIntent(planning, intent);
  return finishedPlan(planning, intent);
}
